"""Checked access to a request body, whose parts may be plain JSON or an SDK's objects."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from adkprof.errors import AdkprofError


def fields(value: Any, what: str) -> Mapping[str, Any]:
    """The fields of an object, without copying them; none for a missing one."""
    if type(value) is dict:
        return value
    if value is None:
        return {}
    if hasattr(type(value), "__pydantic_fields__"):
        return value.__dict__  # type: ignore[no-any-return]
    if isinstance(value, Mapping):
        return value
    raise AdkprofError(f"cannot count the request: {what} is {_kind(value)}, not an object")


def listed(value: Any) -> list[Any] | tuple[Any, ...]:
    """Providers take a lone item in place of a list of one."""
    if isinstance(value, list | tuple):
        return value
    return () if value is None else (value,)


def string(value: Any, what: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise AdkprofError(f"cannot count the request: {what} is {_kind(value)}, not text")


def plain(value: Any) -> Any:
    """The value as it reads once sent as JSON."""
    return json.loads(json.dumps(value, default=_jsonable, skipkeys=True))


def as_json(value: Any, *, compact: bool = False) -> str:
    """JSON with sorted keys, so that no count depends on their order."""
    separators = (",", ":") if compact else None
    return json.dumps(plain(value), ensure_ascii=False, sort_keys=True, separators=separators)


def parsed(value: Any) -> Any:
    """The object that a JSON string holds; any other value as plain JSON."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return plain(value)


def _jsonable(value: Any) -> Any:
    return to_jsonable_python(
        value, by_alias=True, exclude_none=True, bytes_mode="base64", serialize_unknown=True
    )


def _kind(value: Any) -> str:
    return f"of type {type(value).__name__}"
