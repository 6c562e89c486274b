"""Keeps a snapshot free. These change the whole process, so only the child installs them."""

import inspect
import os
import re
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import wrapt

_MODEL_PATH = re.compile(
    r"(:(stream)?(generateContent|rawPredict)|:predict\w*|:(batch)?embedContents?|/completions"
    r"|/responses|/v1/messages|/interactions|/embeddings|/converse(-stream)?|/model/.+/invoke.*"
    r"|/api/(chat|generate)|/images/generations|/cachedContents)$",
    re.IGNORECASE,
)
_LITELLM_CALLS = ("completion", "acompletion", "embedding", "aembedding")


class ModelCallRefused(RuntimeError):
    pass


def refuse_model_calls() -> list[str]:
    """Returns the list to which each refused call is added."""
    refused: list[str] = []

    def refuse(what: str) -> Any:
        refused.append(what)
        raise ModelCallRefused(f"a snapshot calls no model, so {what} was refused")

    def block(owner: Any, name: str) -> None:
        wrapt.wrap_function_wrapper(owner, name, lambda *_: refuse(name))

    def block_genai(models: ModuleType) -> None:
        for owner in (models.Models, models.AsyncModels):
            for name, _ in inspect.getmembers(owner, inspect.isfunction):
                if name.startswith(("generate_", "embed_")):
                    block(owner, name)

    def block_litellm(litellm: ModuleType) -> None:
        for name in _LITELLM_CALLS:
            block(litellm, name)

    def check_url(send: Any, _: Any, args: Any, kwargs: Any) -> Any:
        request = args[0] if args else kwargs["request"]
        found = _MODEL_PATH.search(urlsplit(str(request.url)).path)
        if found and request.method == "POST" and not _is_mcp(request):
            refuse(f"POST …{found[0]}")
        return send(*args, **kwargs)

    def watch_http(library: ModuleType) -> None:
        for client in ("Client", "AsyncClient", "Session"):
            if hasattr(library, client):
                wrapt.wrap_function_wrapper(library, f"{client}.send", check_url)

    wrapt.register_post_import_hook(block_genai, "google.genai.models")
    wrapt.register_post_import_hook(
        lambda live: block(live.AsyncLive, "connect"), "google.genai.live"
    )
    wrapt.register_post_import_hook(block_litellm, "litellm")
    # Every other SDK, and hand-written requests too, go through one of these.
    for library in ("httpx", "httpx2", "requests"):
        wrapt.register_post_import_hook(watch_http, library)
    return refused


def _is_mcp(request: Any) -> bool:
    """An MCP server over SSE may take its messages at /v1/messages, as Anthropic's API does."""
    return "session" in urlsplit(str(request.url)).query.lower()


def use_anonymous_credentials() -> None:
    """Lets code that asks for Google credentials as it is imported go on without any."""
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.oauth2 import id_token

    class StandIn(AnonymousCredentials):
        def refresh(self, request: Any) -> None:
            self.token = "anonymous"

    def default(*_: Any, **__: Any) -> tuple[StandIn, str]:
        credentials = StandIn()  # type: ignore[no-untyped-call]
        credentials.refresh(None)
        return credentials, os.environ.get("GOOGLE_CLOUD_PROJECT") or "anonymous"

    google.auth.default = default
    id_token.fetch_id_token = lambda *_, **__: "anonymous"
