"""The demo's MCP server: a small made-up warehouse in SQLite, served over stdio.

It writes its JSON-RPC by hand because the two major versions of the MCP SDK share no server API.
"""

import json
import sqlite3
import sys
from itertools import product
from typing import Any

from adkprof.demo.catalogue import TOOLS

_PRODUCTS = ("kettle", "toaster", "blender", "grinder", "scales", "whisk", "teapot", "skillet")
_REGIONS = ("north", "south", "east", "west")
_QUERIES = {
    "list_tables": "SELECT name FROM sqlite_master",
    "describe_table": "SELECT name, type FROM pragma_table_info(:table)",
}


def _warehouse() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    db.execute("CREATE TABLE sales (product TEXT, region TEXT, month INTEGER, units INTEGER)")
    sales = enumerate(product(_PRODUCTS, _REGIONS, range(1, 13)))
    db.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", [(*s, i * i % 97) for i, s in sales])
    db.commit()
    db.execute("PRAGMA query_only = ON")
    return db


def _call(db: sqlite3.Connection, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    sql = arguments.get("sql") if name == "execute_sql" else _QUERIES.get(name)
    try:
        if sql is None:
            raise sqlite3.NotSupportedError(f"{name} does nothing in this demo")
        text, failed = json.dumps([dict(row) for row in db.execute(sql, arguments)]), False
    except sqlite3.Error as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _answer(db: sqlite3.Connection, method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            server = {"name": "warehouse", "version": "1"}
            version = params["protocolVersion"]
            return {
                "result": {
                    "protocolVersion": version,
                    "capabilities": {"tools": {}},
                    "serverInfo": server,
                }
            }
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": TOOLS}}
        case "tools/call":
            return {"result": _call(db, params["name"], params.get("arguments") or {})}
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve() -> None:
    db = _warehouse()
    for request in map(json.loads, sys.stdin):
        if "id" in request and "method" in request:
            answer = _answer(db, request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    serve()
