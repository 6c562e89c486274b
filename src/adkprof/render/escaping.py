"""Keeps strangers' text from steering a terminal or reordering a line."""

import re

# Control codes, the marks that reverse or hide text, and lone surrogates, which cannot be written.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)


def visible(text: str) -> str:
    """One line, with every character that is not plain text spelled as an escape."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


def visible_lines(text: str) -> list[str]:
    return [visible(line) for line in text.rstrip("\n").split("\n")]
