"""A tool as OpenAI shows it to a model: a commented TypeScript type."""

import json

from adkprof.tokens.request import Function
from adkprof.tokens.schema import Schema, normalise

CONSTRAINTS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems"),
)


def declare(function: Function, constraints: tuple[str, ...] = ()) -> str:
    """A member's default, and those of its `constraints` that it has, follow it in a comment."""
    notes = ("default", *constraints)
    parameters = normalise(function.parameters, also=notes)
    argument = ""
    if parameters.get("properties") or "anyOf" in parameters:
        argument = f"_: {_about(parameters)}{_type(parameters, notes)}"
    # It opens with the end of the line before, which merges with a `//` into one token.
    return f";\n\n{_comment(function.description)}type {function.name} = ({argument}) => any"


def _comment(text: str) -> str:
    return "".join(f"// {line}\n" for line in map(str.strip, text.split("\n")) if line)


def _about(node: Schema) -> str:
    return _comment(node.get("title", "")) + _comment(node.get("description", ""))


def _type(node: Schema, notes: tuple[str, ...]) -> str:
    if node.get("enum"):
        written = " | ".join(map(_literal, node["enum"]))
    elif "anyOf" in node:
        written = " | ".join(_inner_type(option, notes) for option in node["anyOf"])
    elif node.get("type") == "array":
        written = f"{_inner_type(node.get('items', {}), notes)}[]"
    elif node.get("properties"):
        written = _object(node, notes)
    else:
        written = node.get("type", "any").replace("integer", "number")
    return f"{written} | null" if node.get("nullable") else written


def _inner_type(node: Schema, notes: tuple[str, ...]) -> str:
    return (_about(node) if node.get("properties") else "") + _type(node, notes)


def _object(node: Schema, notes: tuple[str, ...]) -> str:
    required = set(node.get("required", ()))
    members, lines = [], []
    for name, child in node["properties"].items():
        members.append(f"{name}{'' if name in required else '?'}: {_type(child, notes)}")
        noted = ", ".join(f"{key}: {_literal(child[key])}" for key in notes if key in child)
        lines.append(f"{_about(child)}{members[-1]},{noted and f' // {noted}'}\n")
    body = "".join(lines)
    return f"{{\n{body}}}" if "// " in body else f"{{ {', '.join(members)} }}"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
