"""Puts a view's blocks and a document's charts in the order of the page."""

from collections.abc import Sequence
from dataclasses import dataclass

from adkprof.analysis.documents.common import Document, Finding
from adkprof.render.blocks import Block, Findings, Heading, Headline, NextStep, Notes, Table
from adkprof.render.html.figures import Figure, figures


@dataclass(frozen=True)
class Chapter:
    kind: str
    headline: Headline
    opening: Sequence[Block]
    figures: Sequence[Figure]
    findings: Sequence[Finding]
    notes: Sequence[Notes]
    cards: Sequence[Sequence[Block]]
    closing: Sequence[Block]


def chapters(document: Document, blocks: Sequence[Block]) -> list[Chapter]:
    return [_chapter(document, blocks)]


def _chapter(document: Document, blocks: Sequence[Block]) -> Chapter:
    headline = None
    opening: list[Block] = []
    findings: list[Finding] = []
    notes: list[Notes] = []
    cards: list[list[Block]] = []
    closing: list[Block] = []
    for block in blocks:
        match block:
            case Table(rows=[]) | Notes(notes=[]):
                pass
            case Headline() if headline is None:
                headline = block
            case Findings():
                findings += block.findings
            case Notes():
                notes.append(block)
            case NextStep():
                closing.append(block)
            case Heading() | Headline():
                cards.append([block])
            case Table() if not (cards and isinstance(cards[-1][0], Heading | Headline)):
                cards.append([block])
            case _:
                (cards[-1] if cards else opening).append(block)
    headline = headline or Headline(document.title or document.kind.capitalize())
    return Chapter(
        document.kind, headline, opening, figures(document), findings, notes, cards, closing
    )
