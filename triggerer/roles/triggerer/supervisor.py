"""Supervises a triggerer's loops from outside, and keeps bad neighbours apart.

Waits share one loop. A kind of trigger that blocks it gets a loop of its own, and a wait that hung or killed a loop
gets one alone; it fails if it does so again. When a loop keeps dying and no wait was running, its waits are halved
until the cause is alone.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from typing import Any, Protocol

import structlog

from triggerer.roles import metrics
from triggerer.roles.children.zygote import Zygote
from triggerer.roles.triggerer.loop import SAMPLE_SECONDS, Held, Loop
from triggerer.runtime.hosts.forking import LOOP
from triggerer.runtime.hosts.progress import TOKEN, TURNS
from triggerer.runtime.messages import Drop, Renew, Stop, Stopped, Stuck
from triggerer.settings import Settings
from triggerer.waits.records import Message, Outcome
from triggerer.waits.store import WaitStore

SHARED = "shared"
MAX_LOOPS = 32
NAMED_AFTER = 0.25  # Seconds of one block before it is logged.
MOVED_AFTER = 1.5  # Seconds of blocking, not long apart, before a kind leaves the shared loop.
_FORGIVEN_PER_SECOND = 0.025
_UNEXPLAINED_DEATHS = 3

log = structlog.get_logger()


class Owner(Protocol):
    held: dict[int, Held]

    def find(self, token: int) -> Held | None: ...
    async def place_again(self, tokens: list[int]) -> None: ...
    def hear(self, loop: Loop, message: Any) -> None: ...
    def fail(self, outcome: Outcome) -> None: ...


class Supervisor:
    def __init__(self, zygote: Zygote, store: WaitStore, settings: Settings, owner: Owner) -> None:
        self._zygote, self._store, self._settings, self._owner = zygote, store, settings, owner
        self.all: dict[str, Loop] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._apart_kinds: set[str] = set()
        self._apart_waits: dict[int, str] = {}  # Token to the name of its loop.
        self._accused: set[int] = set()
        self._blocking: dict[str, float] = {}
        self._named_at: dict[str, tuple[float, tuple[str, ...]]] = {}
        self._deaths: Counter[str] = Counter()
        self._stopping = False
        self.sharing = [SHARED]  # The names of the loops that waits share.

    @property
    def shared(self) -> Loop | None:
        return self.all.get(SHARED)

    def assign(self, token: int, held: Held) -> Loop:
        name = self._apart_waits.get(token) or (held.kind if held.kind in self._apart_kinds else self._shared_for(held))
        if name not in self.all and name not in self.sharing and len(self.all) >= MAX_LOOPS:
            name = "overflow"
        held.loop = loop = self.all.get(name) or self._open(name)
        loop.size += 1
        return loop

    def _shared_for(self, held: Held) -> str:
        if len(self.sharing) == 1 or not held.shareable:
            return SHARED
        return min(self.sharing, key=lambda name: self.all[name].size if name in self.all else 0)

    async def split(self, loop: Loop) -> None:
        """Add a shared loop, and move half of this one's waits."""
        self.sharing.append(f"{SHARED} {len(self.sharing) + 1}")
        tokens = [token for token, held in self._owner.held.items() if held.loop is loop and held.shareable]
        await self._start_again(loop, tokens[::2])

    def _open(self, name: str) -> Loop:
        loop = self.all[name] = Loop(name)
        self._later(self._live(loop))
        return loop

    def _later(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _live(self, loop: Loop) -> None:
        child = await self._zygote.start(LOOP)
        child.on_message = lambda message: self._hear(loop, message)
        child.on_output = lambda text: log.info(text.rstrip(), loop=loop.name)
        loop.attach(child)
        born = time.monotonic()
        await asyncio.shield(child.exited)
        loop.stopped.set()
        if self.all.get(loop.name) is loop:
            del self.all[loop.name]
        if self._stopping:
            return
        if not loop.retired:
            if time.monotonic() - born > 600:
                del self._deaths[loop.name]
            self._judge_death(loop)
        await self._restart([token for token, held in self._owner.held.items() if held.loop is loop])

    def _hear(self, loop: Loop, message: Any) -> None:
        if type(message) is Stopped:
            loop.stopped.set()
        elif type(message) is Stuck:
            log.warning(
                "a trigger ignores cancellation or leaks threads or memory, so its loop is replaced",
                trigger=message.kind,
                loop=loop.name,
            )
            self._apart_kinds.add(message.kind)
            self._retire(loop)
        elif type(message) is Renew:
            self._later(self._start_again(loop, message.tokens))
        else:
            self._owner.hear(loop, message)

    def _retire(self, loop: Loop) -> None:
        if not loop.retired:
            loop.retired = True
            del self.all[loop.name]
            loop.send(Stop())
            self._later(self._replace_when_stopped(loop))

    async def _replace_when_stopped(self, loop: Loop) -> None:
        asyncio.get_running_loop().call_later(10, loop.child.kill)
        await loop.stopped.wait()
        await self._restart([token for token, held in self._owner.held.items() if held.loop is loop])

    async def _restart(self, tokens: list[int]) -> None:
        """Start waits again from their rows, wherever they belong now."""
        for token in tokens:
            held = self._owner.held[token]
            if held.loop:
                held.loop.size -= 1
            held.loop = None
        await self._owner.place_again(tokens)

    def _judge_death(self, loop: Loop) -> None:
        metrics.loop_restarts.inc()
        token, line = loop.cell[TOKEN] if loop.hung is None else loop.hung, loop.line or loop.child.crash_line
        held, hung = self._owner.find(token), loop.hung is not None
        what = f"blocked its loop for {loop.still:.0f} s at {line}" if hung else f"its loop {loop.child.death()}"
        if held:
            what = f"{held.kind} {what}" if hung else f"{held.kind} was running when {what}"
            self._later(self._log(held, "replacing a loop", loop=loop.name, cause=what))
            self._apart_kinds.add(held.kind)
            if token not in self._owner.held:
                return
            if token in self._accused and (not hung or loop.still >= self._settings.block_timeout):
                self._fail(token, what)
            else:
                self._accused.add(token)
                self._apart_waits[token] = f"{held.kind} alone ({held.id})"
            return
        log.warning("replacing a loop", loop=loop.name, cause="it hung" if hung else what)
        self._deaths[loop.name] += 1
        if self._deaths[loop.name] >= _UNEXPLAINED_DEATHS:
            tokens = [token for token, held in self._owner.held.items() if held.loop is loop]
            if len(tokens) == 1 and loop.name not in self.sharing:
                self._fail(tokens[0], f"{self._owner.held[tokens[0]].kind} ran alone, and {what}")
                return
            for place, token in enumerate(tokens):
                self._apart_waits[token] = half = f"{loop.name}.{place % 2}"
                self._deaths[half] = _UNEXPLAINED_DEATHS - 1
            del self._deaths[loop.name]

    def _fail(self, token: int, error: str) -> None:
        self._owner.fail(Outcome(self._owner.held[token].id, token, "error", error=error))

    async def run(self, eager: bool = True) -> None:
        """Time is counted in samples, so a node that was itself frozen blames nobody."""
        if eager and SHARED not in self.all:
            self._open(SHARED)
        while True:
            await asyncio.sleep(SAMPLE_SECONDS if self.all else 0.5)
            for loop in list(self.all.values()):
                if loop.started and not loop.child.exited.done() and loop.hung is None:
                    self._sample(loop)
            self._blocking = {
                kind: left
                for kind, owed in self._blocking.items()
                if (left := owed - _FORGIVEN_PER_SECOND * SAMPLE_SECONDS) > 0
            }
            for token in self._apart_waits.keys() - self._owner.held.keys() if self._apart_waits else ():
                del self._apart_waits[token]
                self._accused.discard(token)

    def _sample(self, loop: Loop) -> None:
        turns, token = loop.cell[TURNS], loop.cell[TOKEN]
        if turns != loop.turns:
            loop.turns, loop.still, loop.cpu, loop.named = turns, 0, None, False
        else:
            seconds = loop.stalled_seconds()
            loop.still += seconds
            if token and (held := self._owner.find(token)):
                self._blame(loop, held, seconds)
        loop.empty = 0 if loop.size else loop.empty + SAMPLE_SECONDS
        # Waiting longer costs nothing when no other wait is held up.
        alone = loop.name not in self.sharing and (loop.size <= 1 or len(self.all) >= MAX_LOOPS)
        if loop.still >= (self._settings.block_timeout if alone else self._settings.lease * 0.8):
            loop.hung = token
            if alone:
                self._accused.add(token)
            loop.child.kill()
        elif loop.name != SHARED and loop.empty > 10:
            self._retire(loop)

    def _blame(self, loop: Loop, held: Held, seconds: float) -> None:
        kind = held.kind
        metrics.blocked.labels(metrics.bounded(kind)).inc(seconds)
        self._blocking[kind] = self._blocking.get(kind, 0) + seconds
        moving = loop.name in self.sharing and self._blocking[kind] >= MOVED_AFTER and kind not in self._apart_kinds
        if moving or (loop.still >= NAMED_AFTER and not loop.named):
            loop.named = True
            self._later(self._name_blocker(loop, held))
        if moving:
            self._apart_kinds.add(kind)
            self._later(self._move(loop, kind))

    async def _move(self, loop: Loop, kind: str) -> None:
        log.warning("moving a kind of trigger off the shared loop, which it blocks", trigger=kind)
        turns = loop.turns
        while loop.turns == turns and not loop.stopped.is_set():  # Never run a trigger twice at once on one node.
            await asyncio.sleep(SAMPLE_SECONDS)
        if not loop.stopped.is_set():
            await self._start_again(loop, [token for token, held in self._owner.held.items() if held.kind == kind])

    async def _start_again(self, loop: Loop, tokens: list[int]) -> None:
        tokens = [token for token in tokens if (held := self._owner.held.get(token)) and held.loop is loop]
        loop.send(Drop(tokens))
        await self._restart(tokens)

    async def _name_blocker(self, loop: Loop, held: Held) -> None:
        loop.line = await loop.child.where() or loop.line
        named_at, labels = self._named_at.get(held.kind, (0, ()))
        if time.monotonic() - named_at < 10 or metrics.bounded(held.kind) != held.kind:
            return
        self._named_at[held.kind] = time.monotonic(), labels
        task = await self._log(held, "a trigger blocks its event loop; use async calls or a thread", line=loop.line)
        if labels:
            metrics.last_block.remove(*labels)
        self._named_at[held.kind] = time.monotonic(), (labels := (held.kind, task.partition(" of run ")[0], loop.line))
        metrics.last_block.labels(*labels).set_to_current_time()

    async def _log(self, held: Held, event: str, **fields: str) -> str:
        log.warning(event, trigger=held.kind, task=(task := await self._store.name(held.id)), **fields)
        return task

    def tell(self, message: Message) -> None:
        for loop in self.all.values():
            loop.send(message)

    async def stop(self) -> None:
        """Return once no trigger can fire on this node. A loop that is blocked is killed."""
        self._stopping = True
        self.tell(Stop())
        if loops := list(self.all.values()):
            await asyncio.wait([asyncio.ensure_future(loop.stopped.wait()) for loop in loops], timeout=1)
        for loop in loops:
            if loop.started and not loop.stopped.is_set():
                loop.child.kill()

    async def ended(self) -> None:
        if exits := [loop.child.exited for loop in self.all.values() if loop.started]:
            await asyncio.wait(exits, timeout=8)
