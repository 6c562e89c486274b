"""The run store: one SQLite file per project."""

from adkprof.store.reading import Selection
from adkprof.store.store import Store

__all__ = ["Selection", "Store"]
