"""Records every model call that the process makes during a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from adkprof.capture.exchange import in_flight
from adkprof.capture.filing import warm_up
from adkprof.capture.gate import Gate
from adkprof.capture.hooks import install
from adkprof.capture.journal import Guard, Journal, keeper, listening
from adkprof.capture.spool import Spool
from adkprof.capture.writer import writer
from adkprof.records.call import Call
from adkprof.records.run import Note, Run
from adkprof.settings import store_folder
from adkprof.tokens.reconcile import reconcile


class Recording:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @property
    def run(self) -> Run:
        """Inside another recording it is that one's run, since a call is stored only once."""
        return self._journal.run

    def calls(self) -> list[Call]:
        """In the order they were sent. A call still under way counts as cut short."""
        waiting = [each.call() for each in in_flight() if self._journal in each.audience]
        writer.flush()
        calls = self._journal.spool.calls() if self._journal.spool else []
        if waiting:
            filed = {call.id for call in calls}
            calls += [
                replace(call, segments=reconcile(None, call.usage))
                for call in waiting
                if call and call.id not in filed
            ]
        return sorted(calls, key=lambda call: call.at)

    def notes(self) -> list[Note]:
        writer.flush()
        return self._journal.notes


@contextmanager
def recording(*, command: str = "", gate: Gate | None = None) -> Iterator[Recording]:
    journal = Journal(Run(command=command), None, Spool(), gate)
    if listening and (outer := keeper(listening)).folder:
        journal.run, journal.folder = outer.run, outer.folder
    else:
        with Guard([journal]):
            journal.folder = store_folder()
    listening.append(journal)
    install()
    writer.submit(warm_up)
    try:
        yield Recording(journal)
    finally:
        listening.remove(journal)
        writer.flush()
