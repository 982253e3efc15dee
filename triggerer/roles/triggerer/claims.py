"""Claims waits from a store, hands them to its loops, and passes what they report on to the store."""

from __future__ import annotations

import asyncio
import functools
import itertools
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from typing import Any

import structlog

from triggerer.connections.masking import mask
from triggerer.roles import metrics
from triggerer.roles.children.child import Child
from triggerer.roles.children.zygote import Zygote
from triggerer.roles.triggerer.loop import Held, Loop
from triggerer.roles.triggerer.supervisor import Supervisor
from triggerer.roles.wakeup import Wakeup
from triggerer.runtime.messages import Adopt, Counts, Drop, Nudge
from triggerer.settings import Settings
from triggerer.waits.records import NOT_FINAL, Claim, News, Outcome, Stored
from triggerer.waits.store import WaitStore

ADOPT_BATCH = 2000
_FIRST_SHED_PAUSE, _LONGEST_SHED_PAUSE = 2.0, 300.0

log = structlog.get_logger()
_count = functools.cache(metrics.events.labels)


def _note(outcomes: list[Outcome]) -> None:
    for kind, count in Counter(outcome.kind for outcome in outcomes).items():
        if kind not in (*NOT_FINAL, "returned"):
            _count(kind).inc(count)
        if kind in ("error", "failed"):  # One line for a batch, since an outage may fail thousands.
            error = next(outcome.error or "" for outcome in outcomes if outcome.kind == kind)
            causes = (line for line in mask(error).splitlines() if not line.startswith(("Traceback", " ")))
            log.warning("waits failed", count=count, error=next(causes, ""))


class Triggerer:
    """Run `adopt`, `balance` and `supervisor.run`. `serve` gets what a loop asks of its node."""

    def __init__(
        self, store: WaitStore, serve: Callable[[Child, Any], None], zygote: Zygote, settings: Settings
    ) -> None:
        self._store, self._serve, self._settings = store, serve, settings
        self.held: dict[int, Held] = {}
        self.supervisor = Supervisor(zygote, store, settings, self)
        self._room = Wakeup()
        self._ended: deque[tuple[int, Held]] = deque(maxlen=2000)
        self._draining = False

    async def adopt(self) -> None:
        while not self._draining:
            if (room := min(self._settings.capacity - len(self.held), ADOPT_BATCH)) <= 0:
                await self._room.wait(1)
                continue
            claims = await self._store.claim(len(self.held), room)
            if self._draining:
                return
            for claim in claims:
                self.held[claim.token] = Held(claim.id, sys.intern(claim.kind), claim.shareable)
            if len(claims) < room:
                self._place(claims)
                await self._store.until_more()
            else:  # The store works on the next batch meanwhile.
                asyncio.get_running_loop().call_soon(self._place, claims)

    def _place(self, claims: list[Claim]) -> None:
        """Start claimed waits, each on the loop where it belongs."""
        if self._draining:
            return
        by_loop: defaultdict[Loop, list[Claim]] = defaultdict(list)
        for claim in claims:
            if held := self.held.get(claim.token):
                by_loop[self.supervisor.assign(claim.token, held)].append(claim)
        for loop, waits in by_loop.items():
            loop.send(Adopt(waits, self._store.skew))

    async def place_again(self, tokens: list[int]) -> None:
        """Start waits that this node holds afresh from their rows, with the state that they last reported."""
        for start in range(0, len(tokens), ADOPT_BATCH):
            batch = {token: self.held[token].id for token in tokens[start : start + ADOPT_BATCH] if token in self.held}
            claims = await self._store.renew(batch)
            self._place(claims)
            if not self._draining:
                self.notice("revoke", batch.keys() - {claim.token for claim in claims})

    def find(self, token: int) -> Held | None:
        """A wait that is held, or that ended lately: its `ack` or `cleanup` may still be running."""
        return self.held.get(token) or next((held for ended, held in self._ended if ended == token), None)

    def hear(self, loop: Loop, message: Any) -> None:
        if type(message) is not News:
            if type(message) is Counts and loop is self.supervisor.shared:
                metrics.loop_lag.set(message.lag or 0)
            self._serve(loop.child, message)
            return
        for outcome in message.outcomes:
            held = self.held.get(outcome.token)
            if held and held.loop and held.loop is not loop and outcome.kind not in NOT_FINAL:
                held.loop.send(Drop([outcome.token]))  # It ended just as it was being moved.
        # A moving wait may fire in both loops. The store knows an event only by its claim, and would vouch for both.
        if late := {token for token in message.confirm if token not in self.held}:
            for token in late:
                loop.send(Stored(token, False))
            message.confirm = [token for token in message.confirm if token not in late]
            message.outcomes = [outcome for outcome in message.outcomes if outcome.token not in late]
        self._store.report(message, loop.send)
        self._end(message.outcomes)
        if message.emitted:
            _count("asset_event").inc(len(message.emitted))

    def fail(self, outcome: Outcome) -> None:
        self._store.report(News([outcome]), lambda _: None)
        self._end([outcome])

    def _end(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.kind not in NOT_FINAL:
                self._forget(outcome.token)
        self._room.set()
        asyncio.get_running_loop().call_soon(_note, outcomes)  # Once their write is on its way.

    def _forget(self, token: int) -> None:
        if (held := self.held.pop(token, None)) and held.loop:
            held.loop.size -= 1
            self._ended.append((token, held))

    async def balance(self) -> None:
        """Give waits up to triggerers that hold fewer. If they keep coming back, try less and less often."""
        pause, last_shed = _FIRST_SHED_PAUSE, 0.0
        while True:
            await asyncio.sleep(0.5)
            if self._store.surplus() <= 0:
                continue
            await asyncio.sleep(1)  # A burst evens itself out.
            newest = (token for token, held in reversed(self.held.items()) if held.shareable)
            if tokens := list(itertools.islice(newest, max(self._store.surplus(), 0))):
                log.info("giving waits to other triggerers", count=len(tokens))
                self._tell(tokens, lambda tokens: Drop(tokens, True))
                soon = time.monotonic() - last_shed < pause + 10
                pause, last_shed = min(pause * 2, _LONGEST_SHED_PAUSE) if soon else _FIRST_SHED_PAUSE, time.monotonic()
                await asyncio.sleep(pause)

    def tokens(self) -> Iterable[int]:
        return self.held

    def notice(self, kind: str, tokens: Collection[int]) -> None:
        """The store's word on some claims: "revoke" when they are lost, "poke" or "report"."""
        ours = [token for token in tokens if token in self.held]
        self._tell(ours, Drop if kind == "revoke" else functools.partial(Nudge, kind))
        if kind == "revoke" and ours:
            for token in ours:
                self._forget(token)
            self._room.set()

    def _tell(self, tokens: list[int], message: Any) -> None:
        by_loop = defaultdict(list)
        for token in tokens:
            by_loop[self.held[token].loop].append(token)
        for loop, theirs in by_loop.items():
            if loop:
                loop.send(message(theirs))

    async def drain(self) -> None:
        """Stop the loops, store what has fired, and hand the rest over. Then let the clean-ups finish."""
        self._draining = True
        await self.supervisor.stop()
        await self._store.hand_back()
        self.held.clear()
        await self.supervisor.ended()

    async def describe(self) -> None:
        for kind, count in Counter(held.kind for held in self.held.values()).most_common():
            log.info("running triggers", trigger=kind, count=count)
        for held in list(itertools.islice(self.held.values(), 1000)):
            log.info("running a trigger", trigger=held.kind, task=await self._store.name(held.id))
        for loop in list(self.supervisor.all.values()):
            log.info("a loop", loop=loop.name, waits=loop.size, line=await loop.child.where() if loop.started else "")
