"""Pages of lists. A cursor is the place of a page's last item, so rows that come and go shift nothing."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from triggerer.authoring.parameters import identifier
from triggerer.client.records import Page
from triggerer.errors import UsageError

DEFAULT_LIMIT, MAX_LIMIT = 50, 1000

T = TypeVar("T")


def one_more(limit: int) -> int:
    """How many rows to ask for: the extra one tells whether another page follows."""
    if not isinstance(limit, int) or not 1 <= limit <= MAX_LIMIT:
        raise UsageError(f"limit must be from 1 to {MAX_LIMIT:,}; got {limit!r}")
    return limit + 1


def page_of(rows: Sequence[Any], limit: int, items: list[T], place: Callable[[Any], object]) -> Page[T]:
    return Page(items[:limit], str(place(rows[limit - 1])) if len(rows) > limit else None)


def read_cursor(after: str | None, *start: int) -> tuple[int, ...]:
    """The numbers in a cursor, or `start` when there is none."""
    if after is None:
        return start
    parts = after.split("_")
    if len(parts) != len(start) or not all(re.fullmatch(r"-?[0-9]{1,18}", part) for part in parts):
        raise UsageError(f"after must be the `next` of an earlier page of this list; got {after!r:.100}")
    return tuple(map(int, parts))


def optional(value: str | None, name: str) -> str | None:
    """A filter's checked value. An empty one filters nothing."""
    return identifier(value, name) if value else None
