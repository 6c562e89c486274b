"""`record()`: the library's way to record a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from adkprof.analysis.documents.profile import CapState, Profile
from adkprof.capture.cap.account import Limits
from adkprof.capture.cap.cap import Cap, refusal_in
from adkprof.capture.cap.ledger import SharedLedger, new_ledger
from adkprof.capture.launch.children import exported
from adkprof.capture.launch.session import Hosted
from adkprof.capture.recording import Recording, recording
from adkprof.errors import AdkprofError, BudgetExceeded
from adkprof.jobs.hosted import cap_state, gap_notes, host, unrecorded
from adkprof.jobs.report import profile_of
from adkprof.jobs.workspace import Workspace
from adkprof.records.call import Call
from adkprof.records.call_set import CallSet
from adkprof.records.run import Note, Run
from adkprof.store import Store


class _SharedCap(Cap):
    ledger: SharedLedger


@dataclass
class _Children:
    """What a block's child processes recorded. It is empty until the block ends."""

    calls: list[Call] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def read(self, hosted: Hosted) -> None:
        session = hosted.session
        self.notes = [*session.notes(), *gap_notes(unrecorded(session))]
        try:
            with Store.open_current(session.store) as store:
                own = hosted.own_calls(store)
            self.calls += own.calls
            self.notes += own.notes
        except AdkprofError as error:
            self.notes += gap_notes(str(error))


class RecordedRun:
    def __init__(self, recorded: Recording, cap: Cap | None, children: _Children) -> None:
        self._recorded, self._cap, self._children = recorded, cap, children

    @property
    def id(self) -> str:
        """For `adkprof report ID`."""
        return self._recorded.run.id

    def profile(self, *, by: str | None = None, prices_on: date | None = None) -> Profile:
        """Of the block's calls so far. It has the fields of the JSON report."""
        profile = profile_of(self.calls(), Workspace.here(prices_on), by=by)
        profile.cap = self.cap_state()
        return profile

    def calls(self) -> CallSet:
        calls = {call.id: call for call in (*self._children.calls, *self._recorded.calls())}
        notes = [*self._recorded.notes(), *self._children.notes]
        return CallSet.of(calls.values(), runs=[self._recorded.run], notes=notes)

    def cap_state(self) -> CapState | None:
        return cap_state(self._cap.ledger.read() if self._cap else None)


@contextmanager
def record(
    *, max_usd: float | Decimal | str | None = None, max_tokens: int | None = None
) -> Iterator[RecordedRun]:
    """Records every model call that the process makes inside the block, as one run.

    A call that could pass `max_usd` or `max_tokens` is not sent. It raises `BudgetExceeded`, and
    so does every call after it. The cap holds child processes too.
    """
    limits = Limits.of(max_usd, max_tokens)
    with recorded_run("record", (limits, Workspace.here()) if limits else None) as run:
        yield run


@contextmanager
def recorded_run(command: str, cap: tuple[Limits, Workspace] | None) -> Iterator[RecordedRun]:
    if cap is None:
        with recording(command=command) as recorded:
            yield RecordedRun(recorded, None, _Children())
        return
    limits, workspace = cap
    with (
        capping(limits, workspace) as gate,
        recording(command=command, gate=gate) as recorded,
        _capping_children(recorded.run, gate.ledger, workspace) as children,
    ):
        yield RecordedRun(recorded, gate, children)


@contextmanager
def capping(limits: Limits, workspace: Workspace) -> Iterator[_SharedCap]:
    """ADK wraps a refusal in errors of its own, which the block's caller is spared."""
    book = workspace.book
    with new_ledger(limits, workspace.store_folder) as ledger:
        try:
            yield _SharedCap(ledger, lambda: book)
        except Exception as error:
            if (refusal := refusal_in(error)) and refusal is not error:
                raise BudgetExceeded(str(refusal)) from error
            raise


@contextmanager
def _capping_children(run: Run, ledger: SharedLedger, workspace: Workspace) -> Iterator[_Children]:
    children = _Children()
    with host(workspace, run, None) as hosted:
        session = hosted.session.capped_by(ledger)
        try:
            with exported(session.environment()):
                yield children
        finally:
            if session.saw_python():
                children.read(hosted)
