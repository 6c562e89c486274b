"""The demo's agent: an ordinary ADK agent that takes every tool its MCP server offers."""

import sys

from google.adk.agents import Agent
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from mcp import StdioServerParameters

from adkprof.demo.model import ScriptedModel

INSTRUCTION = """You answer questions about the company's sales from its data warehouse.

Look at the tables and their columns before you write a query, and never guess a name. Prefer one
query that aggregates to many that do not. Give figures with their units, say which period they
cover, and say so plainly when the data cannot answer the question. Never change any data."""


def build_agent(tool_filter: list[str] | None = None) -> Agent:
    server = StdioServerParameters(command=sys.executable, args=["-P", "-m", "adkprof.demo.server"])
    warehouse = McpToolset(
        connection_params=StdioConnectionParams(server_params=server, timeout=60),
        tool_filter=tool_filter,
    )
    return Agent(
        name="warehouse_assistant",
        model=ScriptedModel(),
        instruction=INSTRUCTION,
        tools=[warehouse],
    )


root_agent = build_agent()
