"""Claims waits, hands them to its loops, and passes what they come to on to the writer."""

from __future__ import annotations

import asyncio
import functools
import itertools
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Any

import structlog
from cryptography.exceptions import InvalidTag

from triggerer.roles import metrics
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import Zygote
from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.triggerer.loop import Held, Loop
from triggerer.roles.triggerer.supervisor import Supervisor
from triggerer.roles.wakeup import Wakeup
from triggerer.roles.writer import Writer, take
from triggerer.runtime.messages import Adopt, Adoption, Counts, Drop, Nudge, Outcome, Outcomes, Stored
from triggerer.settings import Settings

ADOPT_BATCH = 2000
_FIRST_SHED_PAUSE, _LONGEST_SHED_PAUSE = 2.0, 300.0

log = structlog.get_logger()
_count = functools.cache(metrics.events.labels)


class Triggerer:
    def __init__(
        self,
        lease: Lease,
        writer: Writer,
        logs: LogWriter,
        requests: ChildRequests,
        zygote: Zygote,
        settings: Settings,
    ) -> None:
        self._lease, self._writer, self._logs, self._requests = lease, writer, logs, requests
        self._settings = settings
        self.wakeup, self._events_wakeup = Wakeup(), Wakeup()
        self.held: dict[int, Held] = {}
        self.supervisor = Supervisor(zygote, lease.database, settings, self)
        self._emitted: deque[tuple[Held, int, int, str | None, str]] = deque()
        self._ended: deque[tuple[int, Held]] = deque(maxlen=2000)
        self._storing = False
        writer.deferred = self.wakeup.set

    async def adopt(self) -> None:
        while not self._lease.draining:
            room = min(self._settings.capacity - len(self.held), ADOPT_BATCH)
            rows = await self._lease.call("adopt", len(self.held), room) if room > 0 else []
            if self._lease.draining:
                return
            for row in rows:
                self.held[row[1]] = Held(row[0], sys.intern(row[2]))
            self.place(rows)
            if len(rows) < ADOPT_BATCH:
                await self.wakeup.wait(self._lease.poll_seconds)

    def place(self, rows: list[Any]) -> None:
        """Start claimed waits, each on the loop where it belongs."""
        by_loop: defaultdict[Loop, list[Adoption]] = defaultdict(list)
        for wait_id, token, _, sealed, moved, watcher, memory, report in rows:
            if (held := self.held.get(token)) is None:
                continue
            try:
                spec = self._lease.keyring.unseal(sealed)
            except (KeyError, InvalidTag):
                patience, problem = str(self._settings.missing_code_timeout), "its arguments cannot be decrypted"
                self.conclude([Outcome(wait_id, token, "missing", patience, problem)])
            else:
                by_loop[self.supervisor.assign(token, held)].append(
                    Adoption(wait_id, token, spec, moved, watcher, memory, report)
                )
        for loop, waits in by_loop.items():
            loop.send(Adopt(waits, self._lease.skew))

    async def place_again(self, tokens: list[int]) -> None:
        """Start waits that this node holds afresh from their rows, with the state that they last reported."""
        await self._writer.waits_stored()
        for start in range(0, len(tokens), ADOPT_BATCH):
            batch = {token: self.held[token].id for token in tokens[start : start + ADOPT_BATCH] if token in self.held}
            rows = await self._lease.database.insist("read_waits", list(batch.values()))
            if not self._lease.draining:
                self.place([row for row in rows if row["token"] in batch])

    def find(self, token: int) -> Held | None:
        """A wait that is held, or that ended lately: its `ack` or `cleanup` may still be running."""
        return self.held.get(token) or next((held for ended, held in self._ended if ended == token), None)

    def hear(self, loop: Loop, message: Any) -> None:
        if type(message) is not Outcomes:
            if type(message) is Counts and loop is self.supervisor.shared:
                metrics.loop_lag.set(message.lag or 0)
            self._requests.serve(loop.child, message)
            return
        for token in message.confirm:
            self._writer.confirm(token, lambda stored, token=token: loop.send(Stored(token, stored)))  # type: ignore[misc]
        for wait_id, text in message.reports:
            self._logs.report(wait_id, text)
        for wait_id, try_number, text in message.printed:
            self._logs.write(wait_id, try_number, text)
        if message.emitted:
            self._emitted.extend((self.held[event[0]], *event) for event in message.emitted if event[0] in self.held)
            self._events_wakeup.set()
        if message.outcomes:
            for outcome in message.outcomes:
                held = self.held.get(outcome.token)
                if held and held.loop and held.loop is not loop and outcome.kind != "progress":
                    held.loop.send(Drop([outcome.token]))  # It ended just as it was being moved.
            self.conclude(message.outcomes)

    def conclude(self, outcomes: list[Outcome]) -> None:
        was_full = len(self.held) >= self._settings.capacity
        for outcome in outcomes:
            if outcome.kind != "progress":
                self._forget(outcome.token)
        self._writer.from_waits(outcomes)
        for kind, count in Counter(outcome.kind for outcome in outcomes).items():
            if kind not in ("progress", "returned"):
                _count(kind).inc(count)
        if was_full:
            self.wakeup.set()

    def _forget(self, token: int) -> None:
        if (held := self.held.pop(token, None)) and held.loop:
            held.loop.size -= 1
            self._ended.append((token, held))

    async def store_events(self) -> None:
        """Store watchers' events, then tell each watcher how far that got, so that it may acknowledge and go on."""
        while True:
            if not self._emitted:
                self._storing = False
                await self._events_wakeup.wait(3600)
            self._storing = True
            if batch := take(self._emitted, lambda event: len(event[4])):
                helds, *columns = zip(*batch, strict=True)
                [(kept,)] = await self._lease.call("store_events", [held.id for held in helds], *columns)
                _count("asset_event").inc(len(batch))
                for token, (held, place) in {event[1]: (event[0], event[2]) for event in batch}.items():
                    if held.loop:
                        held.loop.send(Stored(token, token in kept, place))

    async def balance(self) -> None:
        """Give waits up to triggerers that hold fewer. If they keep coming back, try less and less often."""
        pause, last_shed = _FIRST_SHED_PAUSE, 0.0
        while True:
            await asyncio.sleep(0.5)
            if self._lease.surplus <= 0 or not self._lease.connected:
                continue
            await asyncio.sleep(1)  # A burst evens itself out.
            if (surplus := self._lease.surplus) > 0 and self._writer.idle:
                log.info("giving waits to other triggerers", count=surplus)
                self._tell(list(itertools.islice(reversed(self.held), surplus)), lambda tokens: Drop(tokens, True))
                soon = time.monotonic() - last_shed < pause + 10
                pause, last_shed = min(pause * 2, _LONGEST_SHED_PAUSE) if soon else _FIRST_SHED_PAUSE, time.monotonic()
                await asyncio.sleep(pause)

    def tokens(self) -> Iterable[int]:
        return self.held

    def notice(self, kind: str, tokens: Collection[int]) -> None:
        ours = [token for token in tokens if token in self.held]
        self._tell(ours, Drop if kind == "revoke" else functools.partial(Nudge, kind))
        if kind == "revoke" and ours:
            for token in ours:
                self._forget(token)
            self.wakeup.set()

    def _tell(self, tokens: list[int], message: Any) -> None:
        by_loop = defaultdict(list)
        for token in tokens:
            by_loop[self.held[token].loop].append(token)
        for loop, theirs in by_loop.items():
            if loop:
                loop.send(message(theirs))

    async def drain(self) -> None:
        """Stop the loops, store what has fired, and hand the rest over. Then let the clean-ups finish."""
        await self.supervisor.stop()
        while self._emitted or self._storing:
            await asyncio.sleep(0.002)
        await self._writer.waits_stored()
        while not (await self._lease.call("hand_over"))[0][0]:
            pass
        self.held.clear()
        await self.supervisor.ended()

    async def describe(self) -> None:
        for kind, count in Counter(held.kind for held in self.held.values()).most_common():
            log.info("running triggers", trigger=kind, count=count)
        for held in list(itertools.islice(self.held.values(), 1000)):
            log.info("running a trigger", trigger=held.kind, task=await self.supervisor.name(held))
        for loop in list(self.supervisor.all.values()):
            log.info("a loop", loop=loop.name, waits=loop.size, line=await loop.child.where() if loop.started else "")
