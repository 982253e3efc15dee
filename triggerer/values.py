"""Stored values: JSON, with a tag around each type that JSON lacks, so that it comes back as it was."""

import base64
import json
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from triggerer.errors import UsageError
from triggerer.portable import Portable, rebuild

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64

_TAG = "$t"
_ONLY_TEXT, _AS_THEY_ARE = {str}, {str, int, bool, type(None)}
_STORABLE = "JSON values, datetime, date, time, timedelta, Decimal, UUID, bytes, tuple and set"


class _Unstorable(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


def _clock_to_json(value: datetime | time) -> list[Any]:
    if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
        return [value.replace(tzinfo=None).isoformat(), value.tzinfo.key, value.fold]
    return [value.isoformat(), None, value.fold]


def _clock_from_json(kind: type[datetime] | type[time], text: str, zone: str | None, fold: int) -> datetime | time:
    value = kind.fromisoformat(text)
    return value.replace(tzinfo=ZoneInfo(zone) if zone else value.tzinfo, fold=fold)


_TO_JSON: dict[type, Callable[[Any], Any]] = {
    float: repr,
    datetime: _clock_to_json,
    time: _clock_to_json,
    date: date.isoformat,
    timedelta: lambda value: [value.days, value.seconds, value.microseconds],
    Decimal: str,
    UUID: str,
    bytes: lambda value: base64.b64encode(value).decode(),
}
_FROM_JSON: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "datetime": lambda parts: _clock_from_json(datetime, *parts),
    "time": lambda parts: _clock_from_json(time, *parts),
    "date": date.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "Decimal": Decimal,
    "UUID": UUID,
    "bytes": base64.b64decode,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "masked": lambda value: value,  # See `client/shown.py`.
    "object": lambda parts: rebuild(*parts),
}


def _tagged(value: Any, depth: int, objects: bool) -> Any:
    # Exact types only: a subclass, such as an enum or a named tuple, would come back as something else.
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
        return value
    if kind in _TO_JSON:
        return {_TAG: kind.__name__, "v": _TO_JSON[kind](value)}
    if depth >= MAX_DEPTH:
        raise _Unstorable(f"is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if kind is dict:
        if _TAG not in value and _ONLY_TEXT.issuperset(map(type, value)):
            if _AS_THEY_ARE.issuperset(map(type, value.values())):
                return value
            return {key: _member(key, item, depth, objects) for key, item in value.items()}
        pairs = [[_member(key, key, depth, objects), _member(key, item, depth, objects)] for key, item in value.items()]
        return {_TAG: "dict", "v": pairs}
    if kind in (list, tuple, set):
        items = [_member(index, item, depth, objects) for index, item in enumerate(value)]
        if kind is set:  # A set's order differs between processes, and equal values must give equal text.
            items.sort(key=_dump)
        return items if kind is list else {_TAG: kind.__name__, "v": items}
    if objects and isinstance(value, Portable):
        return {_TAG: "object", "v": _tagged(list(value.serialize()), depth + 1, objects)}
    raise _Unstorable(f"is of type {kind.__qualname__}, which cannot be stored; convert it to one of: {_STORABLE}")


def _member(key: Any, item: Any, depth: int, objects: bool) -> Any:
    try:
        return _tagged(item, depth + 1, objects)
    except _Unstorable as error:
        error.path = f"[{key!r}]{error.path}"
        raise


def _untagged(members: dict[str, Any]) -> Any:
    return _FROM_JSON[members[_TAG]](members["v"]) if _TAG in members else members


# What `json.dumps` makes anew for each call, which takes longer than a small value does.
_pieces = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, json.JSONEncoder().default, json.encoder.encode_basestring_ascii, None, ":", ",", False, False, True
)
_load = json.JSONDecoder(object_hook=_untagged).decode


def _dump(tagged: Any) -> str:
    return "".join(_pieces(tagged, 0))


def encode(value: Any, what: str, *, objects: bool = False, limit: int = MAX_BYTES) -> str:
    """The text that stores `value`. `what` names it in an error; `objects` admits triggers and their like."""
    if value is None:
        return "null"
    try:
        text = _dump(_tagged(value, 0, objects))
    except _Unstorable as error:
        raise UsageError(f"{what}{error.path[:200]} {error.problem}") from None
    except ValueError:
        raise UsageError(f"{what} holds an integer with too many digits to store; convert it to a Decimal") from None
    if len(text) > limit:
        raise UsageError(
            f"{what} takes {len(text):,} bytes, over the limit of {limit:,}; store it elsewhere and pass its address"
        )
    return text


def decode(text: str | None) -> Any:
    return None if text is None or text == "null" else _load(text)


def as_json(value: Any) -> Any:
    """A stored value as plain JSON, for output: times become ISO text, sets and tuples lists."""
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [as_json(item) for item in value]
    if isinstance(value, datetime | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if type(value) in _TO_JSON and not (isinstance(value, float) and math.isfinite(value)):
        return _TO_JSON[type(value)](value)
    return value
