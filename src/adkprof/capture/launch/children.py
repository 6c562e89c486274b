"""Passes a session on to the processes that this one starts."""

import os
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from adkprof.capture.launch.bootstrap.adkprof_bootstrap import keep_in_children


class _Exports:
    """Blocks in different tasks can end in any order, so each change starts from the original."""

    def __init__(self) -> None:
        self.open: dict[object, Mapping[str, str]] = {}
        self.lock = threading.Lock()
        self._original: dict[str, str | None] = {}
        self._start: Any = None

    def apply(self) -> None:
        wanted = {name: value for each in self.open.values() for name, value in each.items()}
        self._original = {name: os.environ.get(name) for name in wanted} | self._original
        for name, value in (self._original | wanted).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if self.open and self._start is None:
            self._start = subprocess.Popen.__init__
            keep_in_children(subprocess)
        elif not self.open:
            subprocess.Popen.__init__ = self._start  # type: ignore[method-assign]
            self._original, self._start = {}, None


_exports = _Exports()


@contextmanager
def exported(variables: Mapping[str, str]) -> Iterator[None]:
    """Also to children that are given an environment of their own, as MCP servers are."""
    key = object()
    with _exports.lock:
        _exports.open[key] = variables
        _exports.apply()
    try:
        yield
    finally:
        with _exports.lock:
            del _exports.open[key]
            _exports.apply()
