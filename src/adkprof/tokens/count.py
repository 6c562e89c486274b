"""Counts request bodies, tool declarations and text, offline and without ADK."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from adkprof.records.prompt import PromptCount, Tool
from adkprof.tokens.families import rule_for
from adkprof.tokens.formats import gemini
from adkprof.tokens.pieces import count_request, text_tokens
from adkprof.tokens.values import plain


def count_body(
    body: Mapping[str, Any],
    *,
    model: str,
    vertex: bool = False,
    tools: tuple[Tool, ...] | None = None,
) -> PromptCount:
    """Counts a provider's request body. `tools` stand in for the body's own declarations."""
    request = gemini.read(body)
    if tools is None:
        tools = count_tools(request.declarations, model=model, vertex=vertex)
    return count_request(request, rule_for(model, vertex, request.api), tools)


def count_tools(
    declarations: Iterable[Mapping[str, Any]], *, model: str, vertex: bool = False
) -> tuple[Tool, ...]:
    """Counts function declarations in Gemini's form."""
    rule = rule_for(model, vertex, "gemini")
    tools = []
    for declaration in map(plain, declarations):
        function = gemini.function(declaration)
        tokens = rule.tool(function)
        output = tokens - rule.tool(function._replace(response=None)) if function.response else 0
        sent = json.dumps(declaration, separators=(",", ":"))
        tools.append(Tool(function.name, tokens, output, sent))
    return tuple(tools)


def count_text(text: str, *, model: str) -> int:
    return text_tokens(text, rule_for(model, False, "gemini"))
