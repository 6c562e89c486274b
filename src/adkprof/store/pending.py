"""Calls that have ended and are not in the database yet, kept where they outlast a kill.

Counting and committing can be held up for seconds: by a busy agent, by the vocabulary loading, or
by another writer. Appending a line to a file of one's own waits for none of those.
"""

import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from adkprof.records.call import Call, ToolCall
from adkprof.records.run import Run
from adkprof.store.database import FILE_NAME
from adkprof.tokens.reconcile import reconcile

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_PREFIX = f"{FILE_NAME}-pending-"
_PATIENCE_SECONDS = 5


class PendingFile:
    """Locked for as long as its process lives, which tells others to leave it alone."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"{_PREFIX}{secrets.token_hex(6)}"
        self._file = self._path.open("xb", buffering=0)
        try:
            _lock(self._file)
        except OSError:
            self.discard()
            raise

    def add(self, run: Run, call: Call, tools_called: list[str]) -> None:
        self._file.write(_line().dump_json((run, call, tools_called)) + b"\n")

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
            self._path.unlink()


def await_pending(folder: Path) -> bool:
    """Gives live processes time to commit the calls that have ended. True if there were any."""
    paths, deadline = _paths(folder), time.monotonic() + _PATIENCE_SECONDS
    for path in paths:
        with suppress(FileNotFoundError), path.open("rb") as file:
            while path.stat().st_size and not _is_free(file) and time.monotonic() < deadline:
                time.sleep(0.01)
    return bool(paths)


def abandoned(folder: Path) -> Iterator[list[tuple[Run, Call]]]:
    """The calls of each file whose process has died. It is deleted when the next is asked for."""
    for path in _paths(folder):
        with suppress(FileNotFoundError), path.open("rb") as file:
            # An empty one may be about to be locked.
            if not (path.stat().st_size and _is_free(file)):
                continue
            yield list(_calls_in(file))
        path.unlink(missing_ok=True)


def _paths(folder: Path) -> list[Path]:
    return list(folder.glob(f"{_PREFIX}*"))


def _calls_in(file: BinaryIO) -> Iterator[tuple[Run, Call]]:
    for line in file:
        with suppress(ValueError):  # a kill or a full disk cut it short
            run, call, names = _line().validate_json(line)
            asked = tuple(map(ToolCall, names))
            yield run, replace(call, segments=reconcile(None, call.usage), tool_calls=asked)


@cache
def _line() -> "TypeAdapter[tuple[Run, Call, list[str]]]":
    """Part of the store's format: a later release must read these fields."""
    from pydantic import TypeAdapter

    return TypeAdapter(tuple[Run, Call, list[str]])


def _is_free(file: BinaryIO) -> bool:
    try:
        _lock(file)
    except (BlockingIOError, PermissionError):
        return False
    return True


if sys.platform == "win32":
    import msvcrt

    def _lock(file: BinaryIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: BinaryIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
