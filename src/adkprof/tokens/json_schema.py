"""Turns Gemini's declarations into the plain JSON Schema that other providers are sent."""

from collections.abc import Mapping
from typing import Any

from adkprof.tokens.formats import gemini
from adkprof.tokens.request import Function

_NAMED_CHILDREN = ("properties", "$defs", "defs", "definitions")
_CHILDREN = ("items", "anyOf", "oneOf", "allOf", "prefixItems", "additionalProperties")


def portable_function(declaration: Mapping[str, Any]) -> Function:
    """No other provider has a place for the output schema."""
    name, description, parameters, *_ = gemini.function(declaration)
    return Function(
        name, description, json_schema(parameters) or {"type": "object", "properties": {}}
    )


def json_schema(schema: Any) -> Any:
    """Gemini's own schemas spell their types in capitals."""
    if isinstance(schema, list):
        return [json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    converted = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            value = value.lower()
        elif key in _CHILDREN:
            value = json_schema(value)
        elif key in _NAMED_CHILDREN and isinstance(value, dict):
            value = {name: json_schema(child) for name, child in value.items()}
        converted[key] = value
    return converted
