"""`record()`: the library's way to record a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from adkprof.analysis.documents.profile import Profile
from adkprof.capture.recording import Recording, recording
from adkprof.jobs.report import profile_of
from adkprof.jobs.workspace import Workspace
from adkprof.records.call_set import CallSet


class RecordedRun:
    def __init__(self, recorded: Recording) -> None:
        self._recorded = recorded

    @property
    def id(self) -> str:
        """For `adkprof report ID`."""
        return self._recorded.run.id

    def profile(self, *, by: str | None = None, prices_on: date | None = None) -> Profile:
        """Of the block's calls so far. It has the fields of the JSON report."""
        return profile_of(calls_of(self._recorded), Workspace.here(prices_on), by=by)


@contextmanager
def record() -> Iterator[RecordedRun]:
    """Records every model call that the process makes inside the block, as one run."""
    with recording(command="record") as recorded:
        yield RecordedRun(recorded)


def calls_of(recorded: Recording, title: str = "") -> CallSet:
    return CallSet.of(recorded.calls(), runs=[recorded.run], notes=recorded.notes(), title=title)
