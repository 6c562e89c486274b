"""Keeps each list of tools, and each declaration, once."""

import json
import sqlite3
from hashlib import blake2b

from adkprof.records.prompt import Tool
from adkprof.store.packing import to_json


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def tools_digest(tools: tuple[Tool, ...]) -> bytes:
    return digest(
        to_json([(t.name, t.tokens, t.output_schema_tokens, t.declaration) for t in tools])
    )


def save_tools(db: sqlite3.Connection, tools: tuple[Tool, ...]) -> int | None:
    if not tools:
        return None
    key = tools_digest(tools)
    if row := db.execute("SELECT pk FROM tool_sets WHERE digest = ?", (key,)).fetchone():
        return int(row[0])
    members = [
        (tool.name, tool.tokens, tool.output_schema_tokens, row)
        for tool, row in zip(tools, _save_declarations(db, tools), strict=True)
    ]
    insert = "INSERT INTO tool_sets (digest, tools) VALUES (?, ?)"
    return db.execute(insert, (key, to_json(members))).lastrowid


def load_tools(
    db: sqlite3.Connection, pk: int | None, *, declarations: bool = True
) -> tuple[Tool, ...]:
    if pk is None:
        return ()
    (members,) = db.execute("SELECT tools FROM tool_sets WHERE pk = ?", (pk,)).fetchone()
    select = "SELECT json FROM declarations WHERE pk = ?"
    return tuple(
        Tool(name, tokens, output, db.execute(select, (row,)).fetchone()[0] if declarations else "")
        for name, tokens, output, row in json.loads(members)
    )


def delete_unused_tools(db: sqlite3.Connection) -> None:
    db.execute(
        "DELETE FROM tool_sets WHERE pk NOT IN"
        " (SELECT tool_set FROM groups WHERE tool_set IS NOT NULL)"
    )
    db.execute(
        "DELETE FROM declarations WHERE pk NOT IN"
        " (SELECT json_extract(value, '$[3]') FROM tool_sets, json_each(tool_sets.tools))"
    )


def _save_declarations(db: sqlite3.Connection, tools: tuple[Tool, ...]) -> list[int]:
    """Many rows to a statement, for the reason given in writing.py."""
    keys = [digest(tool.declaration) for tool in tools]
    # SQLite takes no lone surrogates, and JSON reads this escape back as the same character.
    texts = [tool.declaration.encode(errors="backslashreplace").decode() for tool in tools]
    marks = ", ".join(["(?, ?)"] * len(tools))
    values = [value for pair in zip(keys, texts, strict=True) for value in pair]
    db.execute(f"INSERT OR IGNORE INTO declarations (digest, json) VALUES {marks}", values)
    (found,) = db.execute(
        "SELECT json_group_object(hex(digest), pk) FROM declarations"
        f" WHERE digest IN ({', '.join('?' * len(keys))})",
        keys,
    ).fetchone()
    rows = json.loads(found)
    return [rows[key.hex().upper()] for key in keys]
