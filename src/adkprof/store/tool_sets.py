"""Keeps each list of tools, and each declaration, once."""

import json
import sqlite3
from functools import lru_cache
from hashlib import blake2b

from adkprof.records.prompt import Tool
from adkprof.store.packing import to_json


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


@lru_cache(maxsize=64)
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
        (tool.name, tool.tokens, tool.output_schema_tokens, _save_declaration(db, tool.declaration))
        for tool in tools
    ]
    insert = "INSERT INTO tool_sets (digest, tools) VALUES (?, ?)"
    return db.execute(insert, (key, to_json(members))).lastrowid


def load_tools(db: sqlite3.Connection, pk: int | None) -> tuple[Tool, ...]:
    if pk is None:
        return ()
    (members,) = db.execute("SELECT tools FROM tool_sets WHERE pk = ?", (pk,)).fetchone()
    select = "SELECT json FROM declarations WHERE pk = ?"
    return tuple(
        Tool(name, tokens, output_tokens, db.execute(select, (declaration,)).fetchone()[0])
        for name, tokens, output_tokens, declaration in json.loads(members)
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


def _save_declaration(db: sqlite3.Connection, declaration: str) -> int:
    key = digest(declaration)
    # SQLite takes no lone surrogates, and JSON reads this escape back as the same character.
    text = declaration.encode(errors="backslashreplace").decode()
    db.execute("INSERT OR IGNORE INTO declarations (digest, json) VALUES (?, ?)", (key, text))
    return int(db.execute("SELECT pk FROM declarations WHERE digest = ?", (key,)).fetchone()[0])
