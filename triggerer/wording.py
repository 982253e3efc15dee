"""How users' text and spans of time are put before a person, on a terminal or a page."""

import re
from datetime import UTC, datetime

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def printable(text: str) -> str:
    """Users' text with terminal escapes and other control characters made visible."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def first_line(text: str | None) -> str:
    return (text or "").strip().partition("\n")[0]


def duration(seconds: float, units: int = 2) -> str:
    """Such as 250ms, 42s or 3h 5m."""
    if seconds < 1:
        return f"{int(max(seconds, 0) * 1000)}ms"
    left, parts = int(seconds), list[str]()
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(filter(None, parts[:units]))


def exact_duration(seconds: float) -> str:
    """Such as 1d 30m or 1s 500ms."""
    parts = (int(seconds), round(seconds % 1, 3))
    return " ".join(duration(part, len(_UNITS)) for part in parts if part) or "0ms"


def age(moment: datetime) -> str:
    seconds = abs((datetime.now(UTC) - moment).total_seconds())
    return duration(seconds) if seconds >= 1 else "0s"


def relative(moment: datetime) -> str:
    """Such as "in 42s", "now" or "3h 5m ago"."""
    span = age(moment)
    return "now" if span == "0s" else f"in {span}" if moment > datetime.now(UTC) else f"{span} ago"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def callback_name(kind: str) -> str:
    """A stored callback's kind, as its author knows it."""
    whose = "the DAG's " if kind.startswith("dag_") else ""
    usual = f"{whose}on_{kind.removeprefix('dag_')}_callback"
    return {"kill": "on_kill", "cancel": "the job's cancel"}.get(kind, usual)


def folded(ids: str) -> str:
    """As a search compares them. Pages show "dag / task"."""
    return ids.casefold().replace(" / ", "/")
