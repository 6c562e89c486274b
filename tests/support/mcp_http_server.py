"""The MCP SDK's own server on loopback, at /mcp or /sse. It prints its port, and wants a token."""

import socket
import sys

import uvicorn
from starlette.responses import PlainTextResponse

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # MCP 1
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("weather")


@server.tool()
def forecast(city: str, days: int = 3) -> str:
    """Tells the weather of the coming days."""
    return "rain"


@server.tool()
def alerts(region: str) -> list[str]:
    """Lists the storm warnings in force."""
    return []


def guarded(app):
    async def check(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        allowed = scope["type"] != "http" or headers.get(b"authorization") == b"Bearer open-sesame"
        await (app if allowed else PlainTextResponse("no", 401))(scope, receive, send)

    return check


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.sse_app() if "sse" in sys.argv else server.streamable_http_app()
    config = uvicorn.Config(guarded(app), log_level="critical")
    uvicorn.Server(config).run(sockets=[listener])
