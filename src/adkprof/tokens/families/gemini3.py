"""Gemini 3 and later: `declaration:name{description:"…",parameters:{…},response:{…}}`."""

import json
from typing import Any

from adkprof.tokens.families.rule import Rule
from adkprof.tokens.request import Function, Message, Request, Thought, ToolCall, ToolReply
from adkprof.tokens.schema import Schema, normalise
from adkprof.tokens.values import parsed
from adkprof.tokens.vocabulary import GEMMA_WORDS, count_tokens

# Gemini's quote mark is one token that never merges with its neighbours, and so is a digit.
_QUOTE = "0"


class Gemini3(Rule):
    name = "gemini-3"

    def text(self, text: str) -> int:
        return count_tokens(text, GEMMA_WORDS)

    def tool(self, function: Function) -> int:
        declaration = {
            "description": function.description,
            "parameters": _schema(normalise(function.parameters)),
            "response": _schema(normalise(function.response)),
        }
        declaration = {key: value for key, value in declaration.items() if value}
        return 2 + self.text(f"declaration:{function.name}{_render(declaration)}")

    def call(self, call: ToolCall) -> int:
        return 3 + self.text(f"call:{call.name}{_render(parsed(call.arguments))}")

    def reply(self, reply: ToolReply) -> int:
        return 3 + self.text(f"response:{reply.name}{_render(parsed(reply.value))}")

    def thought(self, thought: Thought, *, this_turn: bool) -> int:
        return max(0, round(0.2 * thought.signature - 24))

    def framing(self, message: Message) -> int:
        return 1

    def overhead(self, request: Request, *, has_tools: bool) -> int:
        return 1 if request.instruction else 0


def _schema(node: Schema) -> Schema:
    shown = {key: value for key, value in node.items() if value not in ("", [], {})}
    if "type" in shown:
        shown["type"] = shown["type"].upper()
    if "properties" in shown:
        shown["properties"] = {name: _schema(child) for name, child in node["properties"].items()}
    if "items" in shown:
        shown["items"] = _schema(node["items"])
    if "anyOf" in shown:
        shown["anyOf"] = [_schema(option) for option in node["anyOf"]]
    return shown


def _render(value: Any) -> str:
    if isinstance(value, str):
        return f"{_QUOTE}{value}{_QUOTE}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_render(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_render, value)) + "]"
    return json.dumps(value)
