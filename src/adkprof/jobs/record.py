"""`record()`: the library's way to record a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date
from decimal import Decimal

from adkprof.analysis.documents.profile import Profile
from adkprof.capture.cap.account import Limits
from adkprof.capture.cap.cap import Cap, refusal_in
from adkprof.capture.cap.ledger import new_ledger
from adkprof.capture.recording import Recording, recording
from adkprof.errors import BudgetExceeded
from adkprof.jobs.caps import cap_state
from adkprof.jobs.report import profile_of
from adkprof.jobs.workspace import Workspace
from adkprof.records.call_set import CallSet


class RecordedRun:
    def __init__(self, recorded: Recording, cap: Cap | None = None) -> None:
        self._recorded, self._cap = recorded, cap

    @property
    def id(self) -> str:
        """For `adkprof report ID`."""
        return self._recorded.run.id

    def profile(self, *, by: str | None = None, prices_on: date | None = None) -> Profile:
        """Of the block's calls so far. It has the fields of the JSON report."""
        profile = profile_of(calls_of(self._recorded), Workspace.here(prices_on), by=by)
        profile.cap = cap_state(self._cap.ledger.read() if self._cap else None)
        return profile


@contextmanager
def record(
    *, max_usd: float | Decimal | str | None = None, max_tokens: int | None = None
) -> Iterator[RecordedRun]:
    """Records every model call that the process makes inside the block, as one run.

    A call that could pass `max_usd` or `max_tokens` is not sent. It raises `BudgetExceeded`, and
    so does every call after it.
    """
    limits = Limits.of(max_usd, max_tokens)
    with (
        capping(limits, Workspace.here()) if limits else nullcontext() as cap,
        recording(command="record", gate=cap) as recorded,
    ):
        yield RecordedRun(recorded, cap)


@contextmanager
def capping(limits: Limits, workspace: Workspace) -> Iterator[Cap]:
    """ADK wraps a refusal in errors of its own, which the block's caller is spared."""
    book = workspace.book
    with new_ledger(limits, workspace.store_folder) as ledger:
        try:
            yield Cap(ledger, lambda: book)
        except Exception as error:
            if (refusal := refusal_in(error)) and refusal is not error:
                raise BudgetExceeded(str(refusal)) from error
            raise


def calls_of(recorded: Recording, title: str = "") -> CallSet:
    return CallSet.of(recorded.calls(), runs=[recorded.run], notes=recorded.notes(), title=title)
