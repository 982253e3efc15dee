"""A pool of reusable child processes, which grows only when requests would otherwise wait."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Any

from triggerer.roles.children.child import Child
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.hosts.zygote import POOLED
from triggerer.runtime.messages import Call, Called, Done, Loaded, Outcome, RunCallback, Step, Waiting

IDLE_SECONDS = 60.0
_PATIENCE = 0.01
_QUICK = 0.003  # Steps as short as this pass through a few processes faster than through many.
_TINY = 0.0002
_CORES = min(os.cpu_count() or 1, 8)
_COLD_SECONDS = 1.0

Request = Step | Call | RunCallback
Serve = Callable[[Child, Any], None]
Output = Callable[[str], None]
Started = Callable[["Member"], None]


class Crashed(Exception):
    """The process died before it answered. The message says how."""


class _Order:
    """A request, from when it is made until it is answered."""

    __slots__ = ("answer", "made", "member", "output", "request", "started")

    def __init__(
        self, request: Request, output: Output, started: Started | None, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.request, self.output, self.started, self.made = request, output, started, loop.time()
        self.answer: asyncio.Future[Any] = loop.create_future()
        self.member: Member | None = None


class Member:
    """A pooled process, with what it is doing."""

    def __init__(self, pool: ProcessPool, child: Child, generation: int) -> None:
        self._pool, self.child, self.generation = pool, child, generation
        self.born = pool.loop.time()
        self.since = self.born  # When it last became busy, or idle.
        self.loaded = self.waiting = False  # Whether it has its request's DAG file; whether it is in a wait.
        self._files: set[str | None] = set()
        self._order: _Order | None = None
        self._overdue: asyncio.TimerHandle | None = None
        self._verdict: Done | None = None
        child.on_message = self._hear
        child.exited.add_done_callback(self._died)

    def take(self, order: _Order) -> None:
        self.child.send(order.request)
        self._order, order.member, self.child.on_output = order, self, order.output
        self.since, self.loaded = self._pool.loop.time(), bool((job := order.request.job) and job.file in self._files)
        if order.started:
            order.started(self)

    def _hear(self, message: Any) -> None:
        order = self._order
        if type(message) is Done or type(message) is Called:
            self._order, self.loaded = None, True
            self.child.read_output(finish=True)
            if order and not order.answer.done():
                order.answer.set_result(message)
                self._pool.answered(self, message)
            else:
                self.child.kill()  # It was being stopped, and its code has unwound.
        elif type(message) is Waiting:
            self.waiting = message.active
            if self._overdue:
                self._overdue.cancel()
            if message.seconds:
                self._overdue = self._pool.loop.call_later(message.seconds, self._give_up, message.overdue)
        elif type(message) is Loaded:
            self.loaded = True
            self._files.add(message.file)
            if order and order.started and not order.answer.done():
                order.started(self)
        else:
            self._pool.serve(self.child, message)

    def _give_up(self, outcome: Outcome | None) -> None:
        self._verdict = Done(outcome)
        self.child.kill()

    def _died(self, _: object) -> None:
        if self._overdue:
            self._overdue.cancel()
        if self._order and not (answer := self._order.answer).done():
            answer.set_result(self._verdict) if self._verdict else answer.set_exception(Crashed(self.child.death()))


class ProcessPool:
    def __init__(self, zygote: Zygote, most: int, serve: Serve) -> None:
        self._zygote, self.most, self.serve = zygote, most, serve
        self.loop = asyncio.get_running_loop()
        self.members: set[Member] = set()
        self._idle: list[Member] = []
        self._queue: deque[_Order] = deque()
        self._growing: asyncio.Task[None] | None = None
        self._generation, self._renewed = 0, self.loop.time()
        self._latest: Member | None = None  # The one that took the last request, while it is busy with it.
        self._usual = 4 * _TINY  # Seconds that recent steps took.

    async def run(self, request: Request, output: Output, started: Started | None = None) -> Any:
        """The request's answer. Cancelling this stops the process. Raises `Crashed`.

        `started` is called when a process takes the request, and again when it has had to import the DAG file.
        """
        self._queue.append(order := _Order(request, output, started, self.loop))
        self._serve_queue()
        if self._queue and self._growing is None:
            self._growing = asyncio.create_task(self._grow())
        try:
            return await order.answer
        except asyncio.CancelledError:
            if order.member and order.answer.cancelled():
                await order.member.child.stop()
            raise

    @property
    def is_contended(self) -> bool:
        """Whether a request waits, and the pool can grow no more."""
        return bool(self._queue) and len(self.members) >= self.most

    def _keeps_up(self) -> bool:
        """Whether to wait for the process that took the last request: tiny steps run fastest in one warm process."""
        latest = self._latest
        return latest is not None and self._usual < _TINY and latest.since > self.loop.time() - _QUICK

    def _serve_queue(self) -> None:
        while self._queue and self._idle and not self._keeps_up():
            if self._queue[0].answer.done():
                self._queue.popleft()
            elif not (member := self._idle.pop()).child.exited.done():
                self._latest = member
                member.take(self._queue.popleft())

    def answered(self, member: Member, answer: Done | Called) -> None:
        """The process gets its next request at once, and works on it while the node deals with this answer."""
        if isinstance(answer, Done):
            self._usual += (min(answer.seconds, 4 * _TINY) - self._usual) / 16
            missed_code = answer.outcome is not None and answer.outcome.kind == "missing"
        else:
            missed_code = answer.trouble == "missing"
        # A process that missed some code may hold a stale copy of its file.
        self._retire(member) if missed_code else self._release(member)

    def _release(self, member: Member) -> None:
        if member.generation != self._generation:
            self._retire(member)
            return
        if member is self._latest:
            self._latest = None
        member.since = self.loop.time()
        self._idle.append(member)
        self._serve_queue()

    async def _grow(self) -> None:
        try:
            while self._queue:
                if self._queue[0].answer.done():
                    self._queue.popleft()
                elif self._another_would_help():
                    await self._add()
                else:
                    await asyncio.sleep(_QUICK if self._idle or len(self.members) < self.most else 0.05)
                    self._serve_queue()
        finally:
            self._growing = None

    def _another_would_help(self) -> bool:
        now, size = self.loop.time(), len(self.members)
        if not size or size >= self.most or self._idle or self._keeps_up() or self._queue[0].made > now - _PATIENCE:
            return not size
        # Processes that are still importing compete for the cores, and will be free soon.
        if sum(not member.loaded and member.born > now - _COLD_SECONDS for member in self.members) >= _CORES:
            return False
        return size <= _CORES or 4 * sum(member.since < now - _QUICK for member in self.members) >= size

    async def _add(self) -> None:
        generation = self._generation
        member = Member(self, await self._zygote.start(POOLED), generation)
        self.members.add(member)
        member.child.exited.add_done_callback(lambda _: self._retire(member))
        self._release(member)

    def _retire(self, member: Member) -> None:
        member.child.kill()
        self.members.discard(member)
        if member in self._idle:
            self._idle.remove(member)

    def renew(self) -> None:
        """The code has changed: no process that may have imported the old is used again."""
        self._generation += 1
        self._renewed = self.loop.time()
        for member in list(self._idle):
            self._retire(member)

    def trim(self, max_age: float) -> None:
        """Let idle processes go, all but the last used. Every `max_age` seconds, users' code is imported afresh."""
        if self._renewed + max_age < self.loop.time():
            self.renew()
        for member in self._idle[:-1]:
            if member.since <= self.loop.time() - IDLE_SECONDS:
                self._retire(member)
