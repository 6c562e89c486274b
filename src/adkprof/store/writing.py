"""Adds runs and calls. The caller holds the transaction."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from adkprof.records.call import Call
from adkprof.records.run import Run
from adkprof.records.sums import add_up, likeness
from adkprof.store.packing import (
    pack_call,
    pack_shared,
    pack_sum,
    pack_time,
    to_json,
    unpack_shared,
    unpack_sum,
)
from adkprof.store.tool_sets import digest, save_tools, tools_digest


def save_run(db: sqlite3.Connection, run: Run) -> int:
    if row := db.execute("SELECT pk FROM runs WHERE id = ?", (run.id,)).fetchone():
        return int(row[0])
    return _insert(
        db,
        "INSERT INTO runs (id, started, command, tier) VALUES (?, ?, ?, ?)",
        (run.id, pack_time(run.started), run.command.encode(errors="replace").decode(), run.tier),
    )


def save_calls(db: sqlite3.Connection, calls: Iterable[Call]) -> None:
    runs: dict[str, int] = {}
    groups: dict[tuple[int, bytes], list[Call]] = defaultdict(list)
    invocations: dict[tuple[int, str], list[Call]] = defaultdict(list)
    for call in calls:
        if call.run not in runs:
            # The run is normally there. It is not if it was pruned while still recording.
            runs[call.run] = save_run(db, Run(id=call.run, started=call.at))
        run = runs[call.run]
        groups[run, digest(to_json(likeness(call)) + tools_digest(call.tools).hex())].append(call)
        if call.invocation and call.billed:
            invocations[run, call.invocation].append(call)
    for (run, key), members in groups.items():
        group = _add_to_group(db, run, key, members)
        db.executemany(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(c.id, group, pack_time(c.at), c.invocation, *pack_call(c)) for c in members],
        )
    for (run, _), members in invocations.items():
        _add_to_invocation(db, run, members)


def _add_to_group(db: sqlite3.Connection, run: int, key: bytes, calls: list[Call]) -> int:
    first, (first_at, last_at) = calls[0], _span(calls)
    row = db.execute(
        "SELECT pk, shared, first_at, sum FROM groups WHERE run = ? AND digest = ?", (run, key)
    ).fetchone()
    if row is None:
        shared = (first.root_agent, pack_shared(first), save_tools(db, first.tools))
        return _insert(
            db,
            "INSERT INTO groups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (run, key, *shared, first_at, last_at, len(calls), pack_sum(add_up(calls))),
        )
    pk, shared_text, began, text = row
    so_far = unpack_sum(text, began, unpack_shared(shared_text, first.run, first.tools))
    db.execute(
        "UPDATE groups SET first_at = min(first_at, ?), last_at = max(last_at, ?),"
        " size = size + ?, sum = ? WHERE pk = ?",
        (first_at, last_at, len(calls), pack_sum(add_up([so_far, *calls])), pk),
    )
    return int(pk)


def _add_to_invocation(db: sqlite3.Connection, run: int, calls: list[Call]) -> None:
    key = (run, calls[0].invocation)
    called = {tool.name for call in calls for tool in call.tool_calls}
    select = "SELECT tools_called FROM invocations WHERE run = ? AND id = ?"
    if row := db.execute(select, key).fetchone():
        called.update(json.loads(row[0]))
    db.execute(
        "INSERT INTO invocations VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, id) DO UPDATE"
        " SET first_at = min(first_at, excluded.first_at),"
        " last_at = max(last_at, excluded.last_at), tools_called = excluded.tools_called",
        (*key, calls[0].root_agent, *_span(calls), to_json(sorted(called))),
    )


def _span(calls: list[Call]) -> tuple[int, int]:
    times = [call.at for call in calls]
    return pack_time(min(times)), pack_time(max(times))


def _insert(db: sqlite3.Connection, statement: str, values: tuple[object, ...]) -> int:
    pk = db.execute(statement, values).lastrowid
    assert pk is not None
    return pk
