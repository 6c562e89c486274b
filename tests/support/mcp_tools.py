"""MCP tools and servers for tests. Nothing here imports ADK until it is used."""

import itertools
import json
import os
import sys
import time
from pathlib import Path

SERVER = str(Path(__file__).with_name("mcp_server.py"))
HTTP_SERVER = str(Path(__file__).with_name("mcp_http_server.py"))

_files = itertools.count(1)


def mcp_tool(name, *, inputs=1, outputs=0, **annotations):
    def schema(count):
        fields = {
            f"field_{i}": {"type": "string", "description": f"Value number {i} of {name}."}
            for i in range(count)
        }
        return {"type": "object", "properties": fields}

    return {
        "name": name,
        "description": f"Does the work called {name}.",
        "inputSchema": schema(inputs),
        **({"outputSchema": schema(outputs)} if outputs else {}),
        **({"annotations": annotations} if annotations else {}),
    }


TOOLS = [
    mcp_tool("execute_sql", inputs=3),
    mcp_tool("get_job", outputs=60, readOnlyHint=True),
    mcp_tool("drop_table", inputs=20, destructiveHint=True),
    mcp_tool("list_tables", readOnlyHint=True),
]


def server_args(*flags, tools=TOOLS):
    """What to give Python to start a stdio server with these tools."""
    file = Path.cwd() / f"served-{next(_files)}.json"
    file.write_text(json.dumps(tools))
    return [SERVER, str(file), *map(str, flags)]


def toolset(*flags, tools=TOOLS, args=None, timeout=120, **options):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    server = StdioServerParameters(
        command=sys.executable, args=args or server_args(*flags, tools=tools)
    )
    params = StdioConnectionParams(server_params=server, timeout=timeout)
    return McpToolset(connection_params=params, errlog=sys.__stderr__, **options)


def started(log):
    """The process ids in a server's --log."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith("pid ")]


def assert_ended(log):
    """A killed process takes a moment to go."""
    deadline = time.monotonic() + 30
    while any(map(_is_running, started(log))):
        assert time.monotonic() < deadline, "a server was left running"
        time.sleep(0.02)


def _is_running(pid):
    try:
        os.kill(pid, 0)
        # Where nothing reaps orphans, a killed process stays listed as a zombie.
        status = Path(f"/proc/{pid}/status")
        return not (status.exists() and "State:\tZ" in status.read_text())
    except (ProcessLookupError, FileNotFoundError):
        return False
