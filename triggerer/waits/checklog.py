"""What a wait's checks have said. It lives in memory, and is written out only now and then."""

import msgspec

from triggerer.connections.masking import mask
from triggerer.errors import shorten

MAX_ENTRIES = 10
MAX_REASON_CHARS = 1000


class Entry(msgspec.Struct, gc=False):
    """A stretch of checks that all said the same."""

    reason: str
    fault: bool
    first_at: float
    last_at: float
    count: int = 1


class CheckLog(msgspec.Struct, tag_field="version", tag=2):  # Version 1 differs only in having no such field.
    checks: int = 0
    next_at: float | None = None
    entries: list[Entry] = []

    def add(self, reason: str, fault: bool, now: float) -> None:
        """Record a check. When the log is full the oldest entry goes, but never the first fault."""
        self.checks += 1
        if len(reason) > MAX_REASON_CHARS or not reason.isprintable():
            reason = shorten(reason, MAX_REASON_CHARS)
        entries = self.entries
        if entries and entries[-1].reason == reason and entries[-1].fault == fault:
            entries[-1].count += 1
            entries[-1].last_at = now
            return
        entries.append(Entry(reason, fault, now, now))
        if len(entries) > MAX_ENTRIES:
            del entries[1 if entries[0].fault else 0]

    @property
    def reason(self) -> str:
        return self.entries[-1].reason if self.entries else ""

    @property
    def faulted(self) -> bool:
        return bool(self.entries) and self.entries[-1].fault

    def text(self) -> str:
        """Reasons are masked one by one: in the JSON, a secret such as 1234 would also be found inside a time."""
        entries = [msgspec.structs.replace(entry, reason=mask(entry.reason)) for entry in self.entries]
        return msgspec.json.encode(msgspec.structs.replace(self, entries=entries)).decode()


def read_check_log(text: str | None) -> CheckLog:
    return msgspec.json.decode(text, type=CheckLog) if text else CheckLog()
