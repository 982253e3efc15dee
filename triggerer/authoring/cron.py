"""Cron lines: Debian's, and the further spellings that Airflow reads. This knows wall-clock times, and no zones."""

import functools
import re
from collections.abc import Iterator
from datetime import datetime

from cronsim import CronSim, CronSimError

from triggerer.errors import UsageError, nearest

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
ONCE = "@once"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# Each field's values, and the names of some.
_FIELDS: tuple[tuple[range, dict[str, int]], ...] = (
    (range(60), {}),
    (range(24), {}),
    (range(1, 32), {"l": 31}),
    (range(1, 13), {name: number for number, name in enumerate(_MONTHS, 1)}),
    (range(7), {name: number for number, name in enumerate(_WEEKDAYS)}),
)


def cron_line(text: str) -> str:
    """A checked cron line, from one as a user typed it or from a preset."""
    line = " ".join(text.lower().split())
    if line == ONCE:
        return line
    line = PRESETS.get(line, line)
    if len(line.split()) == 6:
        raise UsageError(f"schedule {text!r} must have five fields; for seconds, use a timedelta")
    try:
        first = next(wall_times(line, datetime(2000, 1, 1)), None)
    except CronSimError as error:
        raise UsageError(
            f"schedule {text!r} is neither a cron line nor a preset ({error}){nearest(line, [*PRESETS, ONCE])}"
        ) from None
    if choice := _ambiguity(*line.split()):
        raise UsageError(f"schedule {text!r} is ambiguous, since cron and Airflow read it differently: {choice}")
    if first is None:
        raise UsageError(f"schedule {text!r} never fires; no day fits its day, month and weekday")
    return line


def _ambiguity(minute: str, hour: str, day: str, month: str, weekday: str) -> str | None:
    for start, step in re.findall(r"(?:^|[,+])(\w+)/(\d+)", weekday):
        if (first := _number(start, _FIELDS[4][1])) and first < 7 and (7 - first) % int(step) == 0:
            return f"with Sunday, write '{first}-7/{step}'; without it, write '{first}-6/{step}'"
    if {day, weekday} & {"*", "?"} or weekday.startswith("+"):
        return None
    # Cron wants both fields to match if one starts with a star, and Airflow if the weekday is a numbered one.
    if day.startswith("*") or weekday.startswith("*") or (_is_numbered(weekday) and not weekday.startswith("|")):
        days, weekdays = day.replace("*", "1-31"), weekday.replace("*", "0-6")
        either = f"{minute} {hour} {days} {month} {'|' * _is_numbered(weekday)}{weekdays.lstrip('|')}"
        both = f"{minute} {hour} {day} {month} +{weekday.lstrip('|')}"
        return f"for days that match either field, write {either!r}; for those that match both, write {both!r}"
    return None


def _is_numbered(weekday: str) -> bool:
    return "#" in weekday or "l" in weekday


def wall_times(line: str, origin: datetime, reverse: bool = False) -> Iterator[datetime]:
    """The times that match a line, after `origin` or before it."""
    times = CronSim(_for_cronsim(line), origin, reverse=reverse)
    if "+" in line:
        times.day_and = True
    return times


def has_wildcard_time(line: str) -> bool:
    """Debian's test for a line that keeps its pace when the clocks change, as against one for fixed times of day."""
    return any(field.startswith("*") for field in line.split()[:2])


def has_even_pace(line: str) -> bool:
    """Whether the gaps between a line's firings stay as they are when the clocks change."""
    minute, _, rest = line.partition(" ")
    return minute.startswith("*") or rest.startswith(("* ", "*/1 "))


@functools.lru_cache(maxsize=1024)
def _for_cronsim(line: str) -> str:
    fields = line.split()
    if len(fields) != len(_FIELDS):
        return line
    fields[4] = re.sub(r"\bl(\d)\b", r"\1l", re.sub(r"^[+|]", "", fields[4]))
    fields[2::2] = ["*" if field == "?" else field for field in fields[2::2]]
    return " ".join(
        ",".join(_ascending(term, *kind) for term in field.split(","))
        for field, kind in zip(fields, _FIELDS, strict=True)
    )


def _ascending(term: str, values: range, names: dict[str, int]) -> str:
    """A range that runs past its field's end, such as fri-mon, becomes a list."""
    if not (match := re.fullmatch(r"(\w+)-(\w+)(/[1-9]\d?)?", term, re.ASCII)):
        return term
    first, last, step = _number(match[1], names), _number(match[2], names), match[3] or ""
    if first is None or last is None or match[1] == "l":
        return term
    if first == 7 and last < 7 and "sun" in names:
        first = 0
    if first <= last or first not in values or last not in values:
        return f"{first}-{last}{step}"
    around = [*range(first, values.stop), *range(values.start, last + 1)]
    return ",".join(map(str, around[:: int(step[1:] or 1)]))


def _number(text: str, names: dict[str, int]) -> int | None:
    return int(text) if text.isdecimal() else names.get(text)
