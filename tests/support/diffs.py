"""Compares calls built for a test, and checks what must hold of every diff."""

from pathlib import Path

from adkprof.analysis.diff.compare import compare
from adkprof.prices.book import PriceBook
from adkprof.records.call_set import CallSet
from adkprof.records.snapshot import Declared, Llm, Node, Snapshot
from tests.support.calls import FLASH, WHEN, make_call

_book = PriceBook(on=WHEN.date())

TOOLS = {"search": 2_000, "get_job": 7_000}


def run(invocations=1, calls=2, **fields):
    """Each call has 10,000 tokens of prompt and 100 of output, unless `fields` say otherwise."""
    defaults = {"instruction": 900, "tools": TOOLS, "user": 100, "output": 100}
    return [
        make_call(invocation=f"inv{i}", **defaults | fields)
        for i in range(invocations)
        for _ in range(calls)
    ]


def diff_of(old, new, per="invocation"):
    sides = (
        calls if isinstance(calls, CallSet) else CallSet.of(calls, title=title)
        for calls, title in ((old, "old"), (new, "new"))
    )
    diff = compare(*sides, _book, per=per)
    moved = sum((change.new_usd or 0) - (change.old_usd or 0) for change in diff.changes)
    assert moved == (diff.new_usd or 0) - (diff.old_usd or 0)
    return diff


def causes(diff):
    return {(change.kind, change.name, change.cause): change.change_usd for change in diff.changes}


def save_snapshot(name, tools, *, child=None, **fields):
    """`tools` maps each name to the words in its description, about a token each."""

    def llm(own):
        declared = [
            Declared(name=tool, declaration={"name": tool, "description": "a" + " word" * words})
            for tool, words in own.items()
        ]
        return Llm(**{"model": FLASH, "instruction": "Be kind.", "tools": declared} | fields)

    agents = [Node(path=("shop",), kind="llm", reached_by="root", llm=llm(tools))]
    if child:
        path = ("shop", "helper")
        agents.append(Node(path=path, kind="llm", reached_by="transfer", llm=llm(child)))
    Path(name).write_text(Snapshot(agents=agents).to_json())
    return Path(name)
