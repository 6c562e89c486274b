"""Recognises files by their content and reads the calls in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adkprof.errors import AdkprofError
from adkprof.files import MB, read_json
from adkprof.importers.saved import is_saved, read_saved
from adkprof.records.call_set import CallSet
from adkprof.records.words import listed

SIZE_LIMIT = 1000 * MB


def read_calls(paths: Sequence[Path]) -> CallSet:
    sets = []
    for path in paths:
        document = read_json(path, limit=SIZE_LIMIT)
        if not (isinstance(document, dict) and is_saved(document)):
            raise AdkprofError(f"{path}: not a saved report")
        sets.append(read_saved(path, document))
    title = listed(path.name for path in paths)
    if len(sets) == 1:
        return replace(sets[0], title=title)
    calls = {call.id: call for found in sets for call in found.calls}
    return CallSet.of(calls.values(), notes=[n for found in sets for n in found.notes], title=title)
