"""The JSON values in a text: one, one a line, or the console exporter's among other output."""

import json
import re
from collections.abc import Iterator
from typing import Any

_VALUE = re.compile(r"[^\s\ufeff]")
# A program's own output may stand before a span, even on the same line.
_CONSOLE_SPAN = re.compile(r'\{\s{0,20}"name": "[^\r\n]{0,500}?",\s{0,20}"context": \{')
_CUT_OFF_SPAN = re.compile(r'^\{\s*("n[^{}]*)?\Z', re.MULTILINE)
_CUT_OFF_WITHIN = 600  # characters from the end: any longer start is a _CONSOLE_SPAN

_decode = json.JSONDecoder().raw_decode


def json_values(text: str) -> list[Any]:
    """Raises ValueError, with the line, on anything else."""
    try:
        return list(_one_after_another(text))
    except json.JSONDecodeError:
        if text.lstrip().startswith(("[\n", "[\r", "[{")) or not _CONSOLE_SPAN.search(text):
            raise
    return list(_console_spans(text))


def _one_after_another(text: str) -> Iterator[Any]:
    position = 0
    while start := _VALUE.search(text, position):
        value, position = _decode(text, start.start())
        # Some versions of ADK saved a result as JSON inside a JSON string.
        yield json.loads(value) if isinstance(value, str) else value


def _console_spans(text: str) -> Iterator[Any]:
    position = 0
    while start := _CONSOLE_SPAN.search(text, position):
        value, position = _decode(text, start.start())
        yield value
    if cut := _CUT_OFF_SPAN.search(text, max(position, len(text) - _CUT_OFF_WITHIN)):
        raise json.JSONDecodeError("the last span is cut off", text, cut.start())
