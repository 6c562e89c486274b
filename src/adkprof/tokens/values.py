"""Checked access to a request body, whose parts may be plain JSON or an SDK's objects."""

import json
from collections.abc import Mapping
from functools import lru_cache
from types import GenericAlias
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_jsonable_python

from adkprof.errors import AdkprofError


def fields(value: Any, what: str) -> Mapping[str, Any]:
    """The fields of an object, without copying them; none for a missing one."""
    if type(value) is dict:
        return value
    if value is None:
        return {}
    if is_model(value):
        return cast("dict[str, Any]", vars(value))
    if isinstance(value, Mapping):
        return value
    raise AdkprofError(f"cannot count the request: {what} is {_kind(value)}, not an object")


def is_model(value: Any) -> bool:
    return hasattr(type(value), "__pydantic_fields__")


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
    return json.loads(json.dumps(value, default=_jsonable, skipkeys=True, check_circular=False))


def as_json(value: Any, *, compact: bool = False) -> str:
    """JSON with sorted keys, so that no count depends on their order."""
    separators = (",", ":") if compact else None
    return json.dumps(plain(value), ensure_ascii=False, sort_keys=True, separators=separators)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def parsed(value: Any) -> Any:
    """The object that a JSON string holds; any other value as plain JSON."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return plain(value)


def _jsonable(value: Any) -> Any:
    if isinstance(value, type | GenericAlias):  # an agent's output schema
        return _schema_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    return to_jsonable_python(
        value, by_alias=True, exclude_none=True, bytes_mode="base64", serialize_unknown=True
    )


@lru_cache(maxsize=64)
def _schema_of(kind: Any) -> Any:
    try:
        return TypeAdapter(kind).json_schema()
    except PydanticUserError:
        return str(kind)


def _kind(value: Any) -> str:
    return f"of type {type(value).__name__}"
