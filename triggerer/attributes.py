"""Keeps what a sensor's code sets on `self`, since each check and each step has a new instance."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

from msgspec.structs import replace

from triggerer import values
from triggerer.connections.masking import mask
from triggerer.errors import UsageError
from triggerer.memory import MAX_STATE_BYTES, Memory

_MOST_WAITS = 1000

#: By wait, the attributes that cannot be stored, such as clients. The least recently used go first.
_unstored: dict[Hashable, dict[str, Any]] = {}


def restore(instance: object, wait: Hashable, memory: str | None) -> None:
    vars(instance).update(values.decode(Memory.read(memory).attributes) or {}, **_unstored.get(wait, {}))


def kept(instance: object, wait: Hashable, as_made: Mapping[str, Any], memory: str | None) -> str | None:
    """`memory`, with the attributes that differ from those that the instance was made with."""
    record = Memory.read(memory)
    stored, unstored = values.decode(record.attributes) or {}, _unstored.pop(wait, {})
    for name, value in vars(instance).items():
        if name in stored or name in unstored or name not in as_made or _differs(value, as_made[name]):
            unstored.pop(name, None)
            stored[name] = value
            if not _can_be_stored(stored):
                unstored[name] = stored.pop(name)
    if unstored:
        _unstored[wait] = unstored
        if len(_unstored) > _MOST_WAITS:
            _unstored.pop(next(iter(_unstored.copy())), None)  # Checks in other threads do this too.
    if news := sorted(unstored.keys() - set(record.unstored)):
        logging.getLogger(type(instance).__name__).warning(
            "%s cannot be stored, and will last only while the process that made a check does",
            ", ".join(f"self.{name}" for name in news),
        )
    text = values.encode(stored, "self") if stored else None
    changed = replace(record, attributes=text, unstored=record.unstored + news)
    return memory if changed == record else changed.text()


def _differs(value: Any, other: Any) -> bool:
    try:
        return value is not other and (type(value) is not type(other) or bool(value != other))
    except Exception:  # Such as an array, which compares item by item.
        return True


def _can_be_stored(attributes: dict[str, Any]) -> bool:
    try:
        text = values.encode(attributes, "self", limit=MAX_STATE_BYTES)
    except UsageError:
        return False
    return mask(text) == text  # A connection's secrets are never stored.
