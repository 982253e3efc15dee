"""Waits for files on a server, and decides when those in one folder share a listing.

Patterns need a listing, so they always share it. For exact paths a listing is only a shortcut to "not yet": a name
that it shows is then checked alone, so what a wait returns never comes from it.
"""

from __future__ import annotations

import asyncio
import contextlib
import fnmatch
import functools
import math
import posixpath
import random
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple, Self

from triggerer import FailTask, NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError, current_wait
from triggerer.sdk import Explained, host, seconds

from ..clients.once import Once
from .stillness import SecondLook, Sighting, digest, seconds_needed, settled

MAX_MATCHES = 10_000
MAX_PATH_CHARS = 4096
LISTING_SECONDS = 2.0  # For a listing that only saves checks. It gets 10 ms more for each.
_UNLISTED_SECONDS = 900.0
_MAX_UNLISTED = 10_000
_MOST_FOLDERS_OPENED = 20  # In one look, to see whether the files in matching folders are still.

Answer = TriggerEvent | NotYet
Found = Sighting | NotYet


class Entry(NamedTuple):
    folder: str
    name: str
    size: int | None = None
    modified: float | None = None  # None if the listing does not tell, as for a link.
    is_folder: bool = False

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, self.name)


#: Gets each entry of a listing, and returns whether to go on.
Visit = Callable[[Entry], bool]


def read_path(value: object, name: str) -> str:
    text = value.as_posix() if hasattr(value, "as_posix") else value
    if not isinstance(text, str) or not 0 < len(text) <= MAX_PATH_CHARS:
        raise UsageError(f"{name} must be text of 1 to {MAX_PATH_CHARS:,} characters; got {value!r:.200}")
    if re.search("[\0\r\n]", text):
        raise UsageError(f"{name} must not hold a line break or NUL; got {value!r:.200}")
    return text


def folded(name: str) -> str:
    """Equal for any two names that some server takes for one file."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold()).strip(". ")


class RemoteFileTrigger(PollingTrigger):
    """Waits for `name` in `folder`: an exact name, or with `is_pattern` a shell pattern. Gives the sorted paths.

    A server does not tell of renames, so only two looks show that a file has been still for `quiet_period`.
    """

    #: What a listing costs, in single checks: this many, and one more for each `entries_per_check` in the folder.
    listing_cost: ClassVar[int]
    entries_per_check: ClassVar[int]

    def __init__(
        self,
        conn_id: str,
        folder: str,
        name: str,
        is_pattern: bool,
        poke_interval: float | timedelta,
        quiet_period: float | timedelta,
        *terms: Hashable,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        self.conn_id, self.folder, self.name, self.is_pattern = conn_id, folder, name, is_pattern
        self.quiet_period = seconds(quiet_period, "quiet_period")
        self.condition = (name, self.quiet_period, *terms)  # In one folder, equal conditions share a look.
        self._is_first_check = True

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, self.name)

    async def look(self) -> list[Entry] | NotYet:
        """Check an exact path by itself."""
        raise NotImplementedError

    async def walk(self, visit: Visit) -> bool:
        """List the folder, or nothing if it is not there. Return whether a name that was not shown is surely absent."""
        raise NotImplementedError

    def regex(self) -> str:
        return fnmatch.translate(self.name)

    def wants(self, entry: Entry) -> bool:
        """Whether an entry whose name fits the pattern counts."""
        return True

    async def confirm(self, entries: list[Entry]) -> list[Entry]:
        """Those of a pattern's matches that count, once all is known about them."""
        return entries

    async def still_open(self, entries: list[Entry]) -> Entry | None:
        """One that a writer has open, on a server that tells."""
        return None

    async def walk_folder(self, folder: str, visit: Visit) -> None:
        """List a folder that has matched, or one within it."""
        raise NotImplementedError

    async def _with_contents(self, matches: list[Entry]) -> list[Entry]:
        """A folder's own time does not show that a file in it grows. The folders that changed last go first."""
        entries, opened = list(matches), set[Entry]()

        def visit(entry: Entry) -> bool:
            entries.append(entry)
            return len(entries) < len(matches) + MAX_MATCHES

        while len(opened) < _MOST_FOLDERS_OPENED and len(entries) < len(matches) + MAX_MATCHES:
            if not (folders := [entry for entry in entries if entry.is_folder and entry not in opened]):
                break
            opened.add(newest := max(folders, key=lambda entry: (entry.modified or 0, entry.path)))
            with contextlib.suppress(Explained):  # The login may see the folder, and lack the right to read it.
                await self.walk_folder(newest.path, visit)
        return entries

    async def sight(self, entries: list[Entry] | NotYet, began: float) -> Found:
        if isinstance(entries, NotYet):
            return entries
        paths = sorted(entry.path for entry in entries)
        if self.quiet_period:
            entries = await self._with_contents(entries)
            if unclosed := await self.still_open(entries):
                return NotYet(f"{unclosed.path} is still open for writing")
        now = time.time()
        newest = max(entries, key=lambda entry: now if entry.modified is None else entry.modified)
        needed = seconds_needed(self.quiet_period, 0 if newest.modified is None else now - newest.modified, False)
        entries = sorted(entries, key=lambda entry: entry.path)
        return Sighting(paths, digest(entries), needed, newest.path, began, host().now())

    async def _look_alone(self) -> Found:
        began = host().now()
        return await self.sight(await self.look(), began)

    async def _answer(self, found: Found, look_at: Callable[[float], Awaitable[Found]]) -> Answer:
        is_first, self._is_first_check = self._is_first_check, False
        return found if isinstance(found, NotYet) else await settled(self.describe(), found, look_at, is_first)

    def absent(self) -> NotYet:
        return NotYet(f"nothing matches {self.path}" if self.is_pattern else f"{self.path} does not exist")

    def describe(self) -> str:
        return f"{self.path} on {self.conn_id}"

    async def matches(self) -> list[Entry] | NotYet:
        """What a pattern finds now, however new it is."""
        return await (await _Matches.of([self])).entries(self)

    async def check(self) -> Answer:
        return await (await _Matches.of([self]) if self.is_pattern else _Paths([self])).answer(self)

    def batch_key(self) -> Hashable:
        # Patterns must read the whole folder, however long that takes, and exact paths must not wait for that.
        return self.conn_id, self.folder, self.is_pattern

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        if len(triggers) == 1:
            return [triggers[0].check()]
        if triggers[0].is_pattern:
            matches = await _Matches.of(triggers)
            return [matches.answer(trigger) for trigger in triggers]
        paths = _Paths(triggers)
        await paths.list_if_it_pays()
        return [paths.answer(trigger) for trigger in triggers]


class _Matches:
    """One check of some patterns. It keeps only what they match, so a folder of any size takes little memory."""

    def __init__(self, triggers: Sequence[RemoteFileTrigger]) -> None:
        distinct = {each.condition: each for each in triggers}
        self._patterns = [(each, re.compile(each.regex()).match) for each in distinct.values()]
        self._fits_any = re.compile("|".join(each.regex() for each in distinct.values())).match
        self._matches: dict[Hashable, dict[str, Entry]] = {condition: {} for condition in distinct}
        self._passed_over = dict.fromkeys(self._matches, 0)
        self._began = host().now()
        self._asked: defaultdict[Hashable, Once[Found]] = defaultdict(Once)
        self._second = SecondLook(functools.partial(_Matches.of, triggers))

    @staticmethod
    async def of(triggers: Sequence[RemoteFileTrigger]) -> _Matches:
        matches = _Matches(triggers)
        await triggers[0].walk(matches.visit)
        return matches

    def visit(self, entry: Entry) -> bool:
        for trigger, fits in self._patterns if self._fits_any(entry.name) else ():
            if fits(entry.name):
                if not trigger.wants(entry):
                    self._passed_over[trigger.condition] += 1
                elif len(matches := self._matches[trigger.condition]) <= MAX_MATCHES:
                    matches[entry.path] = entry
        return True

    async def answer(self, trigger: RemoteFileTrigger) -> Answer:
        async def look_at(moment: float) -> Found:
            return await (await self._second.at(moment))._found(trigger)

        return await trigger._answer(await self._found(trigger), look_at)

    async def _found(self, trigger: RemoteFileTrigger) -> Found:
        async def sight() -> Found:
            return await trigger.sight(await self.entries(trigger), self._began)

        return await self._asked[trigger.condition].get(sight)

    async def entries(self, trigger: RemoteFileTrigger) -> list[Entry] | NotYet:
        matches = list(self._matches[trigger.condition].values())
        if len(matches) > MAX_MATCHES:
            raise FailTask(f"more than {MAX_MATCHES:,} files match {trigger.path}; use a narrower pattern")
        if found := await trigger.confirm(matches):
            return found
        if count := len(matches) + self._passed_over[trigger.condition]:
            return NotYet(f"no match is ready ({count:,} seen) for {trigger.describe()}")
        return trigger.absent()


#: Folders whose listing did not pay: until when, and the most entries that it was allowed.
_unlisted: dict[Hashable, tuple[float, float]] = {}


class _Paths:
    """One check of some exact paths in a folder."""

    def __init__(self, triggers: Sequence[RemoteFileTrigger]) -> None:
        # Servers often leave names with a leading dot out of listings.
        self._listable = list({each.condition: each for each in triggers if each.name[:1] not in ("", ".")}.values())
        self._absent: set[Hashable] = set()
        self._asked: defaultdict[Hashable, Once[Found]] = defaultdict(Once)
        self._second: dict[Hashable, SecondLook[Found]] = {}

    async def list_if_it_pays(self) -> None:
        if not self._listable:
            return
        # One wait is checked alone beside each listing, which shows up a listing that hides files or errors.
        witness, now = random.choice(self._listable), host().now()
        key = type(witness).__name__, witness.batch_key()
        saved = len(self._listable) - 1 - witness.listing_cost
        left = budget = saved * witness.entries_per_check
        until, tried = _unlisted.get(key, (0, 0))
        if saved <= 0 or (now < until and budget <= 2 * tried):
            return
        try:
            witness_is_absent = isinstance(await self._look(witness), NotYet)
        except PassingFault:
            return
        except Exception:
            witness_is_absent = False
        unseen = {folded(each.name) for each in self._listable}

        def visit(entry: Entry) -> bool:
            nonlocal left
            unseen.discard(folded(entry.name))
            left -= 1
            return left >= 0

        _unlisted[key] = now + _UNLISTED_SECONDS, math.inf  # Until it has proved itself, since this check may be cut.
        if len(_unlisted) > _MAX_UNLISTED:
            del _unlisted[next(iter(_unlisted))]
        try:
            async with asyncio.timeout(LISTING_SECONDS + saved / 100):
                is_whole = await witness.walk(visit)
        except Exception:  # A firewall, or the login's rights, may let single checks through and not listings.
            return
        if left < 0:
            _unlisted[key] = now + _UNLISTED_SECONDS, budget
        elif is_whole and (witness_is_absent or folded(witness.name) not in unseen):
            _unlisted.pop(key, None)
            self._absent = {each.condition for each in self._listable if folded(each.name) in unseen}

    async def answer(self, trigger: RemoteFileTrigger) -> Answer:
        is_absent = trigger.condition in self._absent and not getattr(current_wait.get(None), "is_last_check", False)
        second = self._second.setdefault(trigger.condition, SecondLook(trigger._look_alone))
        return await trigger._answer(trigger.absent() if is_absent else await self._look(trigger), second.at)

    async def _look(self, trigger: RemoteFileTrigger) -> Found:
        return await self._asked[trigger.condition].get(trigger._look_alone)
