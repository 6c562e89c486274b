"""`record()`: the library's way to record a block of code."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal

from adkprof.analysis.documents.profile import CapState, Profile
from adkprof.capture.cap.account import Limits
from adkprof.capture.cap.cap import Cap, refusal_in
from adkprof.capture.cap.ledger import SharedLedger, new_ledger
from adkprof.capture.launch.children import exported
from adkprof.capture.launch.session import Session, hosting
from adkprof.capture.recording import Recording, recording
from adkprof.errors import AdkprofError, BudgetExceeded
from adkprof.jobs.caps import cap_state
from adkprof.jobs.report import profile_of
from adkprof.jobs.run import gap_notes, unrecorded
from adkprof.jobs.workspace import Workspace
from adkprof.records.call_set import CallSet
from adkprof.store import Selection, Store


class RecordedRun:
    def __init__(self, recorded: Recording, cap: Cap | None) -> None:
        self._recorded, self._cap = recorded, cap
        self._elsewhere = CallSet.of([])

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
        calls = {call.id: call for call in (*self._elsewhere.calls, *self._recorded.calls())}
        notes = [*self._recorded.notes(), *self._elsewhere.notes]
        return CallSet.of(calls.values(), runs=[self._recorded.run], notes=notes)

    def cap_state(self) -> CapState | None:
        return cap_state(self._cap.ledger.read() if self._cap else None)

    @contextmanager
    def _capping_children(self, ledger: SharedLedger, workspace: Workspace) -> Iterator[None]:
        """Their calls join the block's when it ends."""
        began, run, rates = datetime.now(UTC), self._recorded.run, workspace.project.prices_file
        store, day = workspace.store_folder, workspace.prices_on
        with hosting(run, store, None, rates_file=rates, prices_on=day) as hosted:
            session = hosted.session.capped_by(ledger)
            try:
                with exported(session.environment()):
                    yield
            finally:
                # Inside `adkprof run` the run has other processes' calls too, and reports them.
                if session.saw_python() and not hosted.began:
                    self._elsewhere = _stored_since(began, session)


def _stored_since(began: datetime, session: Session) -> CallSet:
    notes = [*session.notes(), *gap_notes(unrecorded(session))]
    try:
        with Store.open(session.store) as store:
            calls = store.calls(Selection(runs=(session.run.id,), since=began))
            return CallSet.of(calls, notes=notes)
    except AdkprofError as error:
        return CallSet.of([], notes=[*notes, *gap_notes(str(error))])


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
    with ExitStack() as stack:
        gate = stack.enter_context(capping(*cap)) if cap else None
        run = RecordedRun(stack.enter_context(recording(command=command, gate=gate)), gate)
        if cap and gate and isinstance(gate.ledger, SharedLedger):
            stack.enter_context(run._capping_children(gate.ledger, cap[1]))
        yield run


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
