"""Keeps a snapshot free. These change the whole process, and cannot be undone."""

import inspect
import os
import re
from collections.abc import Callable
from itertools import product
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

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

    def watch(library: str, name: str, read: Callable[..., tuple[str, Any]]) -> None:
        def check(send: Any, _: Any, args: Any, kwargs: Any) -> Any:
            if path := _model_path(*read(*args, **kwargs)):
                refuse(f"POST …{path}")
            return send(*args, **kwargs)

        wrapt.register_post_import_hook(
            lambda module: wrapt.wrap_function_wrapper(module, name, check), library
        )

    wrapt.register_post_import_hook(block_genai, "google.genai.models")
    wrapt.register_post_import_hook(
        lambda live: block(live.AsyncLive, "connect"), "google.genai.live"
    )
    wrapt.register_post_import_hook(block_litellm, "litellm")
    for library, client in product(("httpx", "httpx2"), ("Client", "AsyncClient")):
        watch(library, f"{client}.send", lambda request, **_: (request.method, request.url))
    # urllib, requests and boto3 all come down to the first.
    watch("http.client", "HTTPConnection.putrequest", lambda method, url, *_, **__: (method, url))
    watch("aiohttp", "ClientRequest.__init__", lambda method, url, *_, **__: (method, url))
    return refused


def _model_path(method: str, url: Any) -> str:
    """The end of the path, if this request calls a model."""
    parts = urlsplit(str(url))
    # An MCP server over SSE may take its messages at /v1/messages, as Anthropic's API does.
    if method.upper() != "POST" or "session" in parts.query.lower():
        return ""
    return found[0] if (found := _MODEL_PATH.search(unquote(parts.path))) else ""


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
