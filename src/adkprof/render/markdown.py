"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterator, Sequence
from typing import assert_never

from tabulate import tabulate

from adkprof.records.words import dollars
from adkprof.render.blocks import (
    Block,
    Bullets,
    Code,
    Findings,
    Heading,
    Headline,
    NextStep,
    Notes,
    Table,
    Text,
)
from adkprof.render.escaping import visible, visible_lines

# An underscore inside a word is not emphasis, and tool names read better without the backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)]")
# GitHub turns these into links and mentions even when escaped, but not inside code.
_LIVE = re.compile(r"(\S*(?:://|www\.|@\w|#\d)\S*)", re.IGNORECASE)


def render_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(part for block in blocks for part in _draw(block) if part) + "\n"


def _draw(block: Block) -> Iterator[str]:
    match block:
        case Headline():
            yield "## " + " · ".join(map(_text, [block.text, *block.facts]))
            yield " · ".join(map(_text, block.details))
        case Heading():
            yield f"### {_text(block.text)}"
        case Text():
            mark = {"plain": "", "quiet": "*", "bad": "**"}[block.tone]
            yield f"{mark}{_text(block.text)}{mark}"
        case Bullets():
            yield "\n".join(f"- {_text(item)}" for item in block.items)
        case Code():
            yield _fenced(block.text, block.language)
        case Table():
            yield _table(block) if block.rows else ""
        case Findings():
            for finding in block.findings:
                saves = f"Saves {dollars(finding.saving_usd)}." if finding.saving_usd else ""
                parts = [_text(finding.message), _text(finding.fix), _text(saves)]
                parts.append(f"Next: {_code(finding.command)}" if finding.command else "")
                yield f"- **{_text(finding.id)}**: " + " ".join(filter(None, parts))
        case Notes():
            for note in block.notes:
                message, _, code = note.message.partition("\n")
                yield f"> {_text(message)} ({_code(note.id)})"
                yield _fenced(code) if code else ""
        case NextStep():
            yield f"Next: {_code(block.command)}"
        case _:
            assert_never(block)


def _table(table: Table) -> str:
    rows = [
        [("&emsp;" if row.nested else "") + _text(row.cells[0]), *map(_text, row.cells[1:])]
        for row in table.rows
    ]
    return tabulate(
        rows,
        [_text(column.title) for column in table.columns],
        tablefmt="pipe",
        colalign=["right" if column.holds == "number" else "left" for column in table.columns],
        disable_numparse=True,
    )


def _text(text: str) -> str:
    pieces = _LIVE.split(visible(text).strip())
    return "".join(
        _code(piece).replace("|", "\\|") if i % 2 else _escaped(piece)
        for i, piece in enumerate(pieces)
    )


def _escaped(text: str) -> str:
    return (
        _MARKUP.sub(r"\\\g<0>", text)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
    )


def _ticks(text: str, least: int) -> str:
    """A run of backticks that nothing in `text` can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{visible(text)}{pad}{ticks}"


def _fenced(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return "\n".join([ticks + language, *visible_lines(text), ticks])
