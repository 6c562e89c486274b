"""Adds runs and calls.

Each SQL statement gives up the interpreter lock, and a busy agent takes 5 ms to give it back. So
a batch of calls is one statement, and the groups' sums catch up only now and then.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Hashable, Sequence

from adkprof.records.call import Call
from adkprof.records.prompt import ToolSets
from adkprof.records.run import Run
from adkprof.records.sums import add_up, likeness
from adkprof.store.database import transaction
from adkprof.store.packing import (
    CALL_COLUMNS,
    pack_call,
    pack_shared,
    pack_sum,
    pack_time,
    to_json,
    unpack_call,
    unpack_shared,
    unpack_sum,
)
from adkprof.store.tool_sets import digest, load_tools, save_tools, tools_digest

_CALLS_BETWEEN_SUMS = 128
_REMEMBERED_GROUPS = 1024
_INSERT_CALLS = "INSERT INTO calls (grp, {}) SELECT {} FROM json_each(?)".format(
    ", ".join(CALL_COLUMNS),
    ", ".join(f"json_extract(value, '$[{i}]')" for i in range(1 + len(CALL_COLUMNS))),
)


class CallWriter:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._forget()

    def add(self, calls: Sequence[Call]) -> None:
        if len(self._groups) > _REMEMBERED_GROUPS:
            self._forget()
        try:
            last = self._insert(calls)
        except sqlite3.IntegrityError:  # the run was pruned while it was still being recorded
            self._forget()
            last = self._insert(calls)
        if last // _CALLS_BETWEEN_SUMS > (last - len(calls)) // _CALLS_BETWEEN_SUMS:
            with transaction(self._db):
                _update_sums(self._db)

    def _forget(self) -> None:
        self._groups: dict[Hashable, int] = {}
        self._tool_sets = ToolSets()

    def _insert(self, calls: Sequence[Call]) -> int:
        rows = [(self._group_of(call), *pack_call(call)) for call in calls]
        return self._db.execute(_INSERT_CALLS, (to_json(rows),)).lastrowid or 0

    def _group_of(self, call: Call) -> int:
        key = call.run, likeness(call), self._tool_sets.number(call.tools)
        if key not in self._groups:
            with transaction(self._db):
                group = _save_group(self._db, call)
            self._groups[key] = group
        return self._groups[key]


def save_run(db: sqlite3.Connection, run: Run) -> None:
    db.execute(
        "INSERT OR IGNORE INTO runs (id, started, command, tier) VALUES (?, ?, ?, ?)",
        (run.id, pack_time(run.started), run.command.encode(errors="replace").decode(), run.tier),
    )


def _save_group(db: sqlite3.Connection, call: Call) -> int:
    key = digest(to_json(likeness(call)) + tools_digest(call.tools).hex())
    save_run(db, Run(id=call.run, started=call.at))
    (run,) = db.execute("SELECT pk FROM runs WHERE id = ?", (call.run,)).fetchone()
    at, tool_set = pack_time(call.at), save_tools(db, call.tools)
    db.execute(
        "INSERT OR IGNORE INTO groups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, NULL)",
        (run, key, call.root_agent, pack_shared(call), tool_set, at, at),
    )
    select = "SELECT pk FROM groups WHERE run = ? AND digest = ?"
    return int(db.execute(select, (run, key)).fetchone()[0])


def _update_sums(db: sqlite3.Connection) -> None:
    """From the rows, since other processes write them too, and may have died since."""
    (text,) = db.execute(
        f"SELECT json_group_array(json_array(grp, {', '.join(CALL_COLUMNS)})) FROM calls"
        " WHERE pk > (SELECT summed_through FROM store)"
    ).fetchone()
    waiting = defaultdict(list)
    for group, *row in json.loads(text):
        waiting[group].append(row)
    for group, rows in waiting.items():
        select = "SELECT shared, tool_set, first_at, sum FROM groups WHERE pk = ?"
        shared_text, tool_set, first_at, so_far = db.execute(select, (group,)).fetchone()
        shared = unpack_shared(shared_text, "", load_tools(db, tool_set, declarations=False))
        calls = [unpack_sum(so_far, first_at, shared)] if so_far else []
        calls += [unpack_call(row, shared, split=False) for row in rows]
        total = pack_sum(add_up(calls, split=shared["tools"]))
        db.execute("UPDATE groups SET sum = ? WHERE pk = ?", (total, group))
    db.execute("UPDATE store SET summed_through = (SELECT coalesce(max(pk), 0) FROM calls)")


def delete_run(db: sqlite3.Connection, id: str) -> None:
    db.execute("DELETE FROM runs WHERE id = ?", (id,))
    _update_sums(db)  # or new calls could take the numbers of deleted ones, and pass for summed
