"""Splits a judge's prompt into its own text and the tool declarations that ADK pasted into it."""

import json
import re

from adkprof.records.prompt import PromptCount, Segment, Tool
from adkprof.tokens.count import count_body, count_text
from adkprof.tokens.memo import Memo

# ADK indents the JSON by two, and a JSON string holds no line break, so depth can be read off
# the indentation: tool_declarations > agent > tool > function_declarations > one declaration.
_OPENING = '{\n  "tool_declarations": {\n'
_CLOSING = "\n  }\n}"
_DECLARATIONS = re.compile(r'^ {8}"function_declarations": \[\n((?: {10}.*\n)+)', re.MULTILINE)
_DECLARATION = re.compile(r" {10}\{\n(?: {12}.*\n)+ {10}\},?\n")
_NAME = re.compile(r'^ {12}"name": "([\w.:-]{1,128})",?$', re.MULTILINE)
_OUTPUT_SCHEMA = re.compile(
    r'^ {12}"response(?:_json_schema)?": \{\n(?: {14}.*\n)+ {12}\},?\n', re.MULTILINE
)

# The tokens around the declarations, and the declarations.
_blocks: Memo[tuple[int, tuple[Tool, ...]]] = Memo(64)


def count_pasted(text: str, *, model: str, vertex: bool = False) -> PromptCount:
    """Counts a request whose only content is `text`. The same declarations are counted once."""
    before, block, after = _cut(text)
    frame, tools = _count_block(block, model) if block else (0, ())
    body = {"contents": [{"role": "user", "parts": [{"text": before}]}]}
    opening = count_body(body, model=model, vertex=vertex)
    pieces = [
        Segment("template", "", opening.total + frame),
        *(Segment("tool_schema", tool.name, tool.tokens) for tool in tools),
    ]
    if after:
        pieces.append(Segment("template", "", count_text(after, model=model)))
    return PromptCount(tuple(pieces), tools, rule=opening.rule, approximate=opening.approximate)


def _cut(text: str) -> tuple[str, str, str]:
    start = text.find(_OPENING)
    end = text.find(_CLOSING, start) if start >= 0 else -1
    return (text, "", "") if end < 0 else (text[:start], text[start:end], text[end:])


def _count_block(block: str, model: str) -> tuple[int, tuple[Tool, ...]]:
    key = hash((model, block))
    if (known := _blocks.get(key)) is not None:
        return known
    tools: list[Tool] = []

    def take(declaration: re.Match[str]) -> str:
        tool = _tool(declaration[0], model)
        tools.extend([tool] if tool else [])
        return "" if tool else declaration[0]

    frame = _DECLARATIONS.sub(lambda found: _DECLARATION.sub(take, found[0]), block)
    return _blocks.put(key, (count_text(frame, model=model), tuple(tools)))


def _tool(text: str, model: str) -> Tool | None:
    if not (name := _NAME.search(text)):
        return None
    try:
        declaration = json.dumps(json.loads(text.rstrip(",\n")), separators=(",", ":"))
    except (ValueError, RecursionError):
        return None
    output = sum(count_text(schema, model=model) for schema in _OUTPUT_SCHEMA.findall(text))
    return Tool(name[1], count_text(text, model=model), output, declaration)
