"""Reads what `adkprof diff` was given: calls that ran, or a saved document of another kind."""

import os
import tempfile
from pathlib import Path

from adkprof.errors import AdkprofError
from adkprof.files import MB, read_bytes, read_json
from adkprof.importers.found import ForeignFile
from adkprof.importers.saved_audit import SavedAudit, read_saved_audit
from adkprof.importers.saved_estimate import SavedEstimate, read_saved_estimate
from adkprof.importers.snapshot import is_snapshot, parse_snapshot
from adkprof.jobs.sources import Sources
from adkprof.jobs.workspace import Workspace
from adkprof.records.call_set import CallSet
from adkprof.records.snapshot import Snapshot

LIMIT = 100 * MB

Comparable = CallSet | Snapshot | SavedEstimate | SavedAudit


def read_side(workspace: Workspace, name: str) -> Comparable:
    path = Path(name)
    if not (os.path.lexists(name) and path.is_fifo()):
        return _read(workspace, name)
    # A pipe, as in `<(git show main:shop.snapshot.json)`, can be read only once.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(read_bytes(path, limit=LIMIT))
        try:
            return _read(workspace, str(copy))
        except AdkprofError as error:
            raise AdkprofError(str(error).replace(str(copy), name)) from error


def _read(workspace: Workspace, name: str) -> Comparable:
    path = Path(name)
    try:
        calls = Sources(workspace, [name]).load()
    except ForeignFile as foreign:
        try:
            document = read_json(path, limit=LIMIT)
        except AdkprofError:
            raise foreign from None
        if is_snapshot(document):
            return parse_snapshot(document, path)
        match document:
            case {"kind": "estimate"}:
                return read_saved_estimate(path, document)
            case {"kind": "audit"}:
                return read_saved_audit(path, document, at=workspace.start_of_day)
        raise
    if not any(call.billed for call in calls.calls):
        raise AdkprofError(f"{name} has no model calls to compare")
    return calls
