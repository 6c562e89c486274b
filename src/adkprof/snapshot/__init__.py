"""An agent or an MCP server, turned into a Snapshot."""
