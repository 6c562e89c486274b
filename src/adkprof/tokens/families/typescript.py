"""A tool as OpenAI shows it to a model: a commented TypeScript type."""

import json

from adkprof.tokens.request import Function
from adkprof.tokens.schema import Schema, normalise


def declare(function: Function) -> str:
    parameters = normalise(function.parameters)
    argument = ""
    if parameters.get("properties") or "anyOf" in parameters:
        argument = f"_: {_about(parameters)}{_type(parameters)}"
    # It opens with the end of the line before, which merges with a `//` into one token.
    return f";\n\n{_comment(function.description)}type {function.name} = ({argument}) => any"


def _comment(text: str) -> str:
    return "".join(f"// {line}\n" for line in map(str.strip, text.split("\n")) if line)


def _about(node: Schema) -> str:
    return _comment(node.get("title", "")) + _comment(node.get("description", ""))


def _type(node: Schema) -> str:
    if node.get("enum"):
        written = " | ".join(json.dumps(value, ensure_ascii=False) for value in node["enum"])
    elif "anyOf" in node:
        written = " | ".join(map(_inner_type, node["anyOf"]))
    elif node.get("type") == "array":
        written = f"{_inner_type(node.get('items', {}))}[]"
    elif node.get("properties"):
        written = _object(node)
    else:
        written = node.get("type", "any").replace("integer", "number")
    return f"{written} | null" if node.get("nullable") else written


def _inner_type(node: Schema) -> str:
    return (_about(node) if node.get("properties") else "") + _type(node)


def _object(node: Schema) -> str:
    required = set(node.get("required", ()))
    members, lines = [], []
    for name, child in node["properties"].items():
        members.append(f"{name}{'' if name in required else '?'}: {_type(child)}")
        default = ""
        if "default" in child:
            default = f" // default: {json.dumps(child['default'], ensure_ascii=False)}"
        lines.append(f"{_about(child)}{members[-1]},{default}\n")
    body = "".join(lines)
    return f"{{\n{body}}}" if "// " in body else f"{{ {', '.join(members)} }}"
