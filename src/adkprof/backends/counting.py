"""Counts an ADK request as the model class that sends it will."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from adkprof.errors import AdkprofError
from adkprof.records.prompt import PromptCount
from adkprof.tokens.count import count_body

if TYPE_CHECKING:
    from google.adk.models import BaseLlm, LlmRequest

_CLIENT_OF_CLASS = {
    "LiteLlm": "litellm",
    "AnthropicLlm": "anthropic",
    "OpenAILlm": "openai",
    "OpenAIResponsesLlm": "openai-responses",
}


def count_prompt(
    request: "LlmRequest | Mapping[str, Any]",
    model: str | None = None,
    vertex: bool = False,
    *,
    client: str | None = None,
) -> PromptCount:
    """Counts a prompt offline, from an ADK request or a provider's JSON request body."""
    body = request if isinstance(request, Mapping) else vars(request)
    model = model or body.get("model")
    if not model:
        raise AdkprofError("the request names no model: pass model=")
    return count_body(body, model=model, vertex=vertex)


def client_of(llm: "BaseLlm") -> str:
    """The `client` that `count_prompt` takes for this model object."""
    for base in type(llm).__mro__:
        if base.__name__ in _CLIENT_OF_CLASS:
            return _CLIENT_OF_CLASS[base.__name__]
    return "interactions" if getattr(llm, "use_interactions_api", False) else "gemini"
