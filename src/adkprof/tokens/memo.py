"""Remembers counts by a hash of what was counted, so that no content is kept in memory."""

import marshal
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from adkprof.tokens.values import plain

V = TypeVar("V")


class Memo(Generic[V]):
    """Holds the `size` entries last used, and at most as many older ones.

    Threads need no lock: the worst that a race does is to forget an entry.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._recent: dict[Hashable, V] = {}
        self._older: dict[Hashable, V] = {}

    def get(self, key: Hashable) -> V | None:
        value = self._recent.get(key)
        if value is None and (value := self._older.get(key)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: V) -> V:
        if len(self._recent) >= self._size:
            self._older, self._recent = self._recent, {}
        self._recent[key] = value
        return value


def fingerprint(value: Any) -> int:
    """A 64-bit hash of a JSON-like value, good within this process."""
    if type(value) is str:
        return hash(value)  # a string keeps its hash, and ADK's copies share their strings
    try:
        # Later versions also record which strings are shared, which differs between equal values.
        return hash(marshal.dumps(value, 2))
    except ValueError:  # it holds something other than built-in types
        return hash(marshal.dumps(plain(value), 2))
