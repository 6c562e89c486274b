"""`LiteLlm`, which writes a Chat Completions request that LiteLLM turns into the provider's."""

import json
from collections.abc import Mapping
from typing import Any

from adkprof.backends.requests.shared import (
    adk_is_at_least,
    end_with_the_user,
    join_text,
    name_the_output_format,
    rewrite,
)
from adkprof.tokens.formats import gemini
from adkprof.tokens.json_schema import json_schema, portable_function
from adkprof.tokens.request import Function, Request, Thought

_LONGEST_DESCRIPTION = 1024  # with the output schema; past this the schema is left out


def as_completion(request: Request, model: str) -> None:
    request.api = "responses" if "responses/" in model else "chat"
    request.read_function = _described_function if adk_is_at_least(2, 10) else portable_function
    end_with_the_user(request)
    if "gemini" not in model and "claude" not in model:  # only these take their thinking back
        rewrite(request, Thought, lambda _: None)
    join_text(request, "model")
    if request.choice in ("any", "named"):
        request.choice = "any" if adk_is_at_least(2, 8) else "auto"
    if not adk_is_at_least(2, 13):
        request.thinking = ""
    name_the_output_format(request)


def _described_function(declaration: Mapping[str, Any]) -> Function:
    """A small output schema is added to the description."""
    function = portable_function(declaration)
    schema = json_schema(gemini.function(declaration).response)
    if not isinstance(schema, dict) or schema.keys() <= {"type"}:
        return function
    kind = schema.get("type", "value")
    kind = f"JSON {kind}" if kind in ("object", "array") else kind
    written = json.dumps(schema, sort_keys=True, separators=(",", ":"))
    returns = f"Returns a {kind} conforming to this schema: {written}"
    description = f"{function.description}\n{returns}" if function.description else returns
    if len(description) > _LONGEST_DESCRIPTION:
        return function
    return function._replace(description=description)
