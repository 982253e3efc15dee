"""Turns repeated listings into one event for each new version of an item, however long the item stays."""

import functools
import hashlib
import time

from triggerer import FailTask, TriggerEvent, current_wait
from triggerer.sdk import host

MAX_ITEMS = 2_000_000
FORGET_SECONDS = 24 * 3600  # A disk that is unmounted for a while looks empty, and its files are not new after that.
_RECORD_EVERY = 500


class Changes:
    """The versions that a watcher has reported. An event's key is dropped with the event, and these outlive that."""

    def __init__(self, watcher: int | None, known: set[int]) -> None:
        self._watcher, self._known = watcher, known
        self._present: set[int] = set()
        self._gone_since: dict[int, float] = {}
        self._unrecorded: list[int] = []

    @staticmethod
    async def load() -> "Changes":
        wait = current_wait.get(None)
        if wait is None or wait.watcher is None:  # For a task that defers to the trigger, all that exists is new.
            return Changes(None, set())
        return Changes(wait.watcher, set((await host().query("known_items", wait.watcher))[0][0]))

    def is_new(self, version: str) -> bool:
        """Call this for every item of a listing, with text that names the item and changes when the item does."""
        self._present.add(fingerprint := _fingerprint(version))
        if len(self._present) > MAX_ITEMS:
            raise FailTask(f"a watcher follows at most {MAX_ITEMS:,} items; narrow it, or move finished ones away")
        return fingerprint not in self._known

    def events(self, payloads: dict[str, object]) -> list[TriggerEvent]:
        """The events for new versions. They are recorded once they are stored; until then their keys stop repeats."""
        events = [TriggerEvent(payload, version) for version, payload in payloads.items()]
        self._known.update(fingerprints := list(map(_fingerprint, payloads)))
        for start in range(0, len(events) if self._watcher else 0, _RECORD_EVERY):
            part = fingerprints[start : start + _RECORD_EVERY]
            events[start + len(part) - 1].ack = functools.partial(self._record, part)
        return events

    async def _record(self, fingerprints: list[int]) -> None:
        self._unrecorded += fingerprints  # If this is cut short by an outage, the end of the next listing does it.
        await self._record_rest()

    async def _record_rest(self) -> None:
        if sending := set(self._unrecorded):
            await host().query("add_items", self._watcher, list(sending))
            self._unrecorded = [each for each in self._unrecorded if each not in sending]

    async def end_listing(self) -> None:
        now, gone = time.monotonic(), self._known - self._present
        self._present, self._gone_since = set(), {each: self._gone_since.get(each, now) for each in gone}
        await self._record_rest()
        if forgotten := [each for each, since in self._gone_since.items() if now - since >= FORGET_SECONDS]:
            self._known.difference_update(forgotten)
            if self._watcher:
                await host().query("forget_items", self._watcher, forgotten)


def _fingerprint(version: str) -> int:
    return int.from_bytes(hashlib.blake2b(version.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)
