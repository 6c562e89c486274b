"""Keeps strangers' text from steering a terminal, reordering a line or hiding in it."""

import re

# The joiners U+200C and U+200D are left alone: Persian and emoji are spelled with them.
_UNSAFE = re.compile(
    "["
    "\x00-\x1f\x7f-\x9f\u2028\u2029"  # control codes and line breaks
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # marks that change the direction of text
    "\xad\u180e\u200b\u2060-\u2065\u206a-\u206f\ufeff\ufff9-\ufffb"  # characters with no width
    "\U000e0000-\U000e007f"  # tags: an invisible copy of ASCII
    "\ud800-\udfff\ufffe\uffff"  # not characters at all
    "]"
)


def visible(text: str) -> str:
    """One line, with every character that is not plain text spelled as an escape."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


def visible_lines(text: str) -> list[str]:
    return [visible(line) for line in text.rstrip("\n").split("\n")]
