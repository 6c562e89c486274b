"""What may be said about an MCP connection, whose arguments, headers and URL can hold secrets."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from adkprof.records.snapshot import Server

_LAUNCHERS = re.compile(r"env|npx|npm|pnpm|bunx?|deno|node|uvx?|pipx|python|docker|podman|(ba)?sh")
_VERBS = {"run", "exec", "dlx", "tool"}
# Launchers' options that take no value. After any other, the next word is taken for its value.
_SWITCHES = {"-y", "--yes", "-i", "--rm", "--init", "-m", "-u", "-q", "--quiet", "--"}
_PACKAGE = re.compile(r"[\w@][\w@.:+-]*")


@dataclass(frozen=True)
class Connection:
    server: Server  # with no tools yet
    launched: str  # the script or package that a launcher runs: for messages, never for a file
    secrets: tuple[str, ...]

    @property
    def label(self) -> str:
        if self.server.transport != "stdio":
            return f"at {self.server.program}"
        return f"`{f'{self.server.program} {self.launched}'.strip()}`"


def inspect_connection(params: Any) -> Connection:
    """`params` is any of ADK's connection parameters."""
    params = getattr(params, "server_params", params)
    if hasattr(params, "command"):
        program, launched = _program(params.command), _launched(params.command, params.args)
        key = hashlib.sha256(launched.encode()).hexdigest()[:8] if launched else ""
        server = Server(transport="stdio", program=program, key=key)
        hidden = [*params.args, *(params.env or {}).values(), *params.command.split()[1:]]
        return Connection(server, launched, _words(hidden))
    try:
        url = urlsplit(params.url)
        host, parts = url.hostname or "", [url.path, url.query, url.username, url.password]
    except ValueError:
        host, parts = "", [params.url]
    server = Server(transport="sse" if "Sse" in type(params).__name__ else "http", program=host)
    return Connection(server, "", _words([*parts, *(params.headers or {}).values()]))


def _program(command: str) -> str:
    # A whole command line is sometimes put in `command` by mistake.
    name = PureWindowsPath(command.split(" -")[0]).name.split(" ")[0].removesuffix(".exe")
    return re.sub(r"^python[\d.]*$", "python", name)


def _launched(command: str, args: list[str]) -> str:
    if not _LAUNCHERS.fullmatch(_program(command)):
        return ""
    words = iter(args)
    for word in words:
        if word.startswith("-"):
            if word not in _SWITCHES and "=" not in word:
                next(words, None)
        elif word not in _VERBS and "=" not in word and not _LAUNCHERS.fullmatch(_program(word)):
            name = PureWindowsPath(word).name
            return name if "://" not in word and _PACKAGE.fullmatch(name) else ""
    return ""


def _words(values: list[Any]) -> tuple[str, ...]:
    """Each value, and each long piece of it: a message may quote the token without its "Bearer"."""
    whole = [str(value) for value in values if value]
    return (*whole, *(piece for value in whole for piece in re.findall(r"[\w.+-]{8,}", value)))
