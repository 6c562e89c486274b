"""A run that several processes record, as each of them learns of it from the environment."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import TypeAdapter

from adkprof.capture.cap.account import Account, Limits
from adkprof.capture.cap.ledger import SharedLedger, check_writable, new_ledger
from adkprof.errors import AdkprofError
from adkprof.records.call_set import CallSet
from adkprof.records.run import Note, Run
from adkprof.store import Selection, Store

RUN_VARIABLE = "ADKPROF_RUN"
BOOTSTRAP = Path(__file__).resolve().parent / "bootstrap"
INSTALL = "install adkprof in that Python's environment"

_NOTES = TypeAdapter(list[Note])


@dataclass(frozen=True, kw_only=True)
class Session:
    run: Run
    store: Path
    mailbox: Path  # where processes leave word for the one that started them
    # Inside another session, whose run it shares, this begins the ids of its own calls.
    mark: str = ""
    caps: dict[Path, Limits] = field(default_factory=dict)  # by ledger, outermost first
    rates_file: Path | None = None
    prices_on: date | None = None

    @staticmethod
    def parse(text: str) -> "Session":
        return TypeAdapter(Session).validate_json(text)

    @staticmethod
    def inherited() -> "Session | None":
        return Session.parse(text) if (text := os.environ.get(RUN_VARIABLE)) else None

    def capped_by(self, ledger: SharedLedger) -> "Session":
        return replace(self, caps={**self.caps, ledger.folder: ledger.latest.limits})

    def ledgers(self) -> list[SharedLedger]:
        return [SharedLedger(folder, limits) for folder, limits in self.caps.items()]

    def environment(self) -> dict[str, str]:
        """What a child's environment needs, over this process's."""
        paths = filter(None, [str(BOOTSTRAP), os.environ.get("PYTHONPATH")])
        return {
            "PYTHONPATH": os.pathsep.join(paths),
            RUN_VARIABLE: TypeAdapter(Session).dump_json(self).decode(),
            # The bootstrap reads these, having no JSON parser and perhaps no adkprof.
            "ADKPROF_BOOTSTRAP": str(BOOTSTRAP),
            "ADKPROF_MAILBOX": str(self.mailbox),
            **({"ADKPROF_CAPPED": "1"} if self.caps else {}),
        }

    def post(self, notes: list[Note]) -> None:
        """The store has only the notes of a process that could write calls to it."""
        with suppress(OSError):  # the run is over
            (self.mailbox / f"notes-{secrets.token_hex(6)}").write_bytes(_NOTES.dump_json(notes))

    def notes(self) -> list[Note]:
        notes: list[Note] = []
        for path in sorted(self.mailbox.glob("notes-*")):
            with suppress(ValueError):  # its process died while writing it
                notes += _NOTES.validate_json(path.read_bytes())
        return notes

    def saw_python(self) -> bool:
        return (self.mailbox / "started").exists()

    def unrecorded(self) -> list[str]:
        """Why processes that imported ADK could not be recorded."""
        found = self.mailbox.glob("unrecorded-*")
        return sorted({path.read_text(encoding="utf-8", errors="replace") for path in found})


@dataclass(frozen=True)
class Hosted:
    """A session, to the process that began it."""

    session: Session
    ledger: SharedLedger | None
    began: datetime
    kept: bool  # whether the run outlasts the session

    def account(self) -> Account | None:
        return self.ledger.read() if self.ledger else None

    def selection(self) -> Selection:
        return Selection(runs=(self.session.run.id,))

    def own_calls(self, store: Store) -> CallSet:
        """Without those that others made meanwhile in the same run."""
        calls = store.calls(replace(self.selection(), since=self.began))
        own = (call for call in calls if call.id.startswith(self.session.mark))
        return CallSet.of(own, notes=store.recovery_notes(self.session.run.id))

    def calls(self, more_notes: list[Note]) -> CallSet:
        run = self.session.run
        notes = [*self.session.notes(), *more_notes]
        with Store.open_current(self.session.store) as store:
            with suppress(AdkprofError):  # a full disk must not cost the report too
                store.add_run(run)
                for note in notes:
                    store.add_note(run.id, note)
            calls = self.own_calls(store) if self.session.mark else store.load(self.selection())
        return replace(
            calls,
            runs=[run],
            notes=list(dict.fromkeys([*calls.notes, *notes])),
            title=f"run {run.id[:8]}" if self.kept else "",
        )


@contextmanager
def hosting(
    run: Run,
    store: Path | None,
    limits: Limits | None,
    *,
    rates_file: Path | None = None,
    prices_on: date | None = None,
) -> Iterator[Hosted]:
    """Without a store that can be written, the calls go to one that lasts for the block."""
    outer = Session.inherited()
    with ExitStack() as stack:
        ledger = stack.enter_context(new_ledger(limits, store)) if limits else None
        temporary = tempfile.TemporaryDirectory(prefix="adkprof-run-", ignore_cleanup_errors=True)
        mailbox = Path(stack.enter_context(temporary))
        session = Session(
            run=outer.run if outer else run,
            store=outer.store if outer else store or mailbox / "store",
            mailbox=mailbox,
            mark=f"{outer.mark}{secrets.token_hex(3)}." if outer else "",
            caps=outer.caps if outer else {},
            rates_file=rates_file,
            prices_on=prices_on,
        )
        try:
            check_writable(session.store)
        except AdkprofError as error:
            session.post([Note("calls-not-stored", f"Calls were not stored: {error}")])
            session = replace(session, store=mailbox / "store")
        yield Hosted(
            session.capped_by(ledger) if ledger else session,
            ledger,
            began=datetime.now(UTC),
            kept=session.store == store,
        )
