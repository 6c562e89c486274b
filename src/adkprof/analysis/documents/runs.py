"""The `runs` document."""

from datetime import datetime
from typing import Literal

from adkprof.analysis.documents.common import Document, Model, Totals


class RunRow(Model):
    id: str
    started: datetime
    command: str
    tier: str
    agents: list[str]
    totals: Totals


class Runs(Document):
    kind: Literal["runs"] = "runs"
    runs: list[RunRow]
    older: int = 0  # stored, but not listed
    pruned: int | None = None  # None unless pruning was asked for
