"""Recognises a file by its content, and hands it to the reader for its kind."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from adkprof.errors import AdkprofError
from adkprof.files import MB, invalid, parsing, read_bytes
from adkprof.importers.eval_csv import is_eval_csv, read_eval_csv
from adkprof.importers.eval_results import is_case_result, is_result, read_result
from adkprof.importers.found import ForeignFile, Found
from adkprof.importers.json_values import json_values
from adkprof.importers.own_spans import from_attributes, is_own
from adkprof.importers.saved import is_saved, read_saved
from adkprof.importers.sessions import (
    SQLITE_HEADER,
    is_event,
    is_session,
    read_database,
    read_session,
)
from adkprof.importers.span import Span
from adkprof.importers.span_files import spans_in
from adkprof.importers.span_usage import usage_on

SIZE_LIMIT = 1000 * MB

_KINDS = "an eval result, session, trace export or saved report"
# A file with one of these near its start is of a kind that we read, even if it is broken.
_OURS = re.compile(
    rb"""eval_?(set_?result|case_?results) | resource_?spans | "batches" | "traceID"
       | "app_?name":[^{]{0,200}"user_?id.{0,5000}"events" | "context":\s*\{\s*"trace_id"
       | "schema":\s*\d+,\s*"kind":\s*"profile" | metric_name.{0,200}actual_tool_calls""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
# What Jaeger's and Tempo's HTTP interfaces put around a trace.
_WRAPPERS = ("data", "trace", "result")


def read_file(path: Path, found: Found) -> None:
    try:
        if _is_database(path):
            read_database(path, found)
        else:
            _read_text(path, found)
    except ValidationError as error:
        raise invalid(path, error) from error
    except RecursionError as error:
        raise AdkprofError(f"{path}: nested too deeply to be read") from error
    except ValueError as error:
        raise AdkprofError(f"{path}: {error}") from error


def _is_database(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    except OSError as error:
        raise AdkprofError(f"{path}: {error.strerror}") from error


def _read_text(path: Path, found: Found) -> None:
    content = read_bytes(path, limit=SIZE_LIMIT)
    ours = bool(_OURS.search(content[:20_000].replace(b"\0", b"")))
    try:
        with parsing(path, "JSON"):
            text = content.decode(json.detect_encoding(content))
            del content
            documents = [] if is_eval_csv(text) else json_values(text)
    except AdkprofError as error:
        if ours:
            raise
        binary = isinstance(error.__cause__, UnicodeDecodeError)
        cause = f"{path}: not UTF-8 text, perhaps binary or compressed" if binary else error
        raise ForeignFile(f"{cause}; it should be {_KINDS}") from error
    if is_eval_csv(text):
        found.turns += read_eval_csv(text, datetime.fromtimestamp(path.stat().st_mtime, UTC))
    elif not documents:
        raise ForeignFile(f"{path}: the file is empty")
    else:
        del text
        _read_documents(path, documents, found)


def _read_documents(path: Path, documents: list[Any], found: Found) -> None:
    events, cases, known = [], [], False
    for document in _objects(documents):
        if is_saved(document):
            found.reports.append(read_saved(path, document))
        elif is_result(document):
            found.results += read_result(document)
        elif is_case_result(document):
            cases.append(document)
        elif is_session(document):
            found.sessions += read_session(document)
        elif is_event(document):
            events.append(document)
        elif (spans := spans_in(document)) is not None:
            for span in spans:
                found.spans.append(span)
                _check(span)
        elif "eval_cases" in document or "evalCases" in document:
            raise ForeignFile(
                f"{path}: an eval set, not a result; `adkprof estimate` prices it, and `adk eval`"
                " writes results to .adk/eval_history"
            )
        else:
            continue
        known = True
    if not known:
        raise ForeignFile(f"{path}: JSON, but not {_KINDS}")
    found.results += read_result({"eval_case_results": cases})
    found.sessions += read_session({"events": events})


def _check(span: Span) -> None:
    """Reads it now, while a fault can still be put down to its file."""
    if is_own(span.attributes):
        from_attributes(span.attributes)
    else:
        usage_on(span)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)
    elif isinstance(value, dict):
        yield value
        for key in _WRAPPERS:
            yield from _objects(value.get(key))
