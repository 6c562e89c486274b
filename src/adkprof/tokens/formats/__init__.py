"""A reader for each provider's request body, and the choice between them."""

from collections.abc import Mapping
from typing import Any

from adkprof.errors import AdkprofError
from adkprof.tokens.formats import anthropic, gemini, interactions, openai
from adkprof.tokens.request import Request
from adkprof.tokens.values import fields, listed

_ANTHROPIC_BLOCKS = (
    "tool_use",
    "tool_result",
    "thinking",
    "redacted_thinking",
    "compaction",
    "image",
    "document",
)


def read_body(body: Mapping[str, Any], model: str) -> Request:
    if "messages" in body:
        return anthropic.read(body) if _is_anthropic(body, model) else openai.read_chat(body)
    if "input" in body or "instructions" in body:
        is_gemini = "gemini" in model.lower() and "instructions" not in body
        return interactions.read(body) if is_gemini else openai.read_responses(body)
    if body.keys() & {"contents", "config", "tools", "systemInstruction", "system_instruction"}:
        return gemini.read(body)
    raise AdkprofError("not a model request: it has no `contents`, `messages` or `input`")


def _is_anthropic(body: Mapping[str, Any], model: str) -> bool:
    """Two formats have `messages`, and gateways take either for any model, so the shape decides."""
    tools = [fields(tool, "a tool") for tool in listed(body.get("tools"))]
    messages = [fields(message, "a message") for message in listed(body.get("messages"))]
    if "system" in body or any("input_schema" in tool for tool in tools):
        return True
    if (
        body.keys() & {"functions", "response_format"}
        or any("function" in tool for tool in tools)
        or any(message.get("tool_calls") or "tool_call_id" in message for message in messages)
    ):
        return False
    blocks = [
        fields(block, "a content block").get("type")
        for message in messages
        for block in listed(message.get("content"))
        if not isinstance(block, str)
    ]
    if any(block in _ANTHROPIC_BLOCKS for block in blocks):
        return True
    return "claude" in model.lower() and all(block == "text" for block in blocks)
