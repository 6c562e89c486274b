"""For calls that were seen by other means than the hooks, such as spans. Installs no hook."""

from collections.abc import Callable
from dataclasses import replace

from opentelemetry.context import Context

from adkprof.capture.exchange import listeners
from adkprof.capture.filing import Clerk, Finished
from adkprof.capture.journal import Audience, call_id, keeper, plugin_journal, warn
from adkprof.capture.writer import writer
from adkprof.records.call import Call
from adkprof.records.run import Note
from adkprof.settings import store_folder


def add_call(build: Callable[[], Call | None], context: Context | None = None) -> None:
    """`build` runs on the background thread. The call gets its run, and its session is hashed."""
    journals = _current()

    def job(clerk: Clerk) -> None:
        if call := build():
            call = replace(call, id=call_id(journals, call.id), run=keeper(journals).run.id)
            clerk.file([Finished(call, journals, context, session=call.session)])

    writer.submit(job)


def add_note(note: Note) -> None:
    warn(_current(), note)


def flush() -> None:
    writer.flush()


def _current() -> Audience:
    return listeners() or (plugin_journal(store_folder()),)
