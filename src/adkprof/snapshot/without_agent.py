"""MCP servers and saved tool lists, as an ADK agent that took them as they are would send them."""

import asyncio
import inspect
import tempfile
from collections.abc import Sequence
from typing import Any

from google.adk import __version__ as adk_version
from google.adk.agents import LlmAgent
from google.adk.tools.mcp_tool import (
    McpTool,
    McpToolset,
    SseConnectionParams,
    StdioConnectionParams,
    StreamableHTTPConnectionParams,
)
from mcp import StdioServerParameters
from mcp.types import Tool
from pydantic import ValidationError

from adkprof.errors import AdkprofError
from adkprof.files import invalid
from adkprof.importers.mcp_config import ServerConfig
from adkprof.records.run import Note
from adkprof.records.snapshot import Declared, Json, Llm, Node, Snapshot, Toolset
from adkprof.snapshot.context import new_context
from adkprof.snapshot.declarations import declare
from adkprof.snapshot.faults import describe, scrub
from adkprof.snapshot.servers import close, connection_of, list_server

DEFAULT_MODEL = "gemini-3.8-flash"


async def ask_server(config: ServerConfig, timeout: float) -> Toolset:
    """Starts or contacts the server, lists it, and lets it go."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        toolset = McpToolset(connection_params=_params(config, timeout), errlog=log)
        title = f"the MCP server {config.name!r}" if config.name else "the MCP server"
        try:
            name, server = await list_server(toolset, None, title)
        except AdkprofError as error:
            log.seek(max(0, log.seek(0, 2) - 2000))
            last = scrub(log.read().strip().rpartition("\n")[2], connection_of(toolset).secrets)
            raise AdkprofError(f"{error}; it said: {last}" if last else str(error)) from error
        finally:
            await close(toolset)
    return Toolset(
        name=config.name or name or server.program,
        server=server,
        filter_type="" if config.include is None else "list",
        filter=config.include or (),
        excluded=config.exclude,
        written_in="includeTools" if config.has_filters else "python",
    )


def snapshot_of_toolsets(name: str, toolsets: Sequence[Toolset]) -> Snapshot:
    """They are taken as one agent's, as a client takes all the servers of its config."""
    sent: list[Declared] = []
    held_back: list[Declared] = []
    notes: list[Note] = []
    for toolset in toolsets:
        for tool in asyncio.run(_declarations(toolset, notes)):
            allowed = not toolset.filter_type or tool.name in toolset.filter
            (sent if allowed and tool.name not in toolset.excluded else held_back).append(tool)
    switch = {
        "has_output_schema_switch": "include_output_schema" in inspect.signature(McpTool).parameters
    }
    llm = Llm(
        model=DEFAULT_MODEL,
        tools=tuple(sent),
        held_back=tuple(held_back),
        toolsets=tuple(toolset.model_copy(update=switch) for toolset in toolsets),
    )
    node = Node(path=(name,), kind="llm", reached_by="root", llm=llm)
    return Snapshot(adk_version=adk_version, agents=(node,), notes=tuple(notes))


async def _declarations(toolset: Toolset, notes: list[Note]) -> list[Declared]:
    context = await new_context(LlmAgent(name="audit"), {})
    declared: list[Declared] = []
    for listed in toolset.server.tools if toolset.server else ():
        where = f"{toolset.name}: tool {listed['name']!r}"
        try:
            if tool := _adk_tool(listed):
                declared += await declare([tool], context, toolset.name)
            else:
                notes.append(
                    Note(
                        "reserved-tool-name",
                        f"{where} is left out: ADK keeps that name for itself.",
                    )
                )
        except ValidationError as error:
            raise invalid(where, error) from error
        except Exception as error:
            raise AdkprofError(f"{where} cannot be declared by ADK: {describe(error)}") from error
    return declared


def _adk_tool(listed: Json) -> McpTool | None:
    tool = Tool.model_validate(listed)
    no_session: Any = None  # it is never called
    try:
        return McpTool(mcp_tool=tool, mcp_session_manager=no_session)
    except ValueError as error:
        if "reserved" in str(error):
            return None
        raise


def _params(config: ServerConfig, timeout: float) -> Any:
    if config.url:
        kind = SseConnectionParams if config.sse else StreamableHTTPConnectionParams
        return kind(url=config.url, headers=config.headers or None, timeout=timeout)
    server = StdioServerParameters(
        command=config.command, args=list(config.args), env=config.env, cwd=config.cwd or None
    )
    return StdioConnectionParams(server_params=server, timeout=timeout)
