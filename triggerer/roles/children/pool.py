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
from triggerer.runtime.messages import Called, Done, Inspected, Loaded, Outcome, Request, Waiting

IDLE_SECONDS = 60.0
_PATIENCE = 0.01
_QUICK = 0.003  # Steps as short as this pass through a few processes faster than through many.
_TINY = 0.0002
_CORES = min(os.cpu_count() or 1, 8)
_COLD_SECONDS = 1.0

Serve = Callable[[Child, Any], None]


class Crashed(Exception):
    """The process died before it answered. The message says how."""


class Member:
    """A pooled process, with what it is doing."""

    def __init__(self, child: Child, generation: int, serve: Serve) -> None:
        self.child, self.generation, self._serve = child, generation, serve
        self.answer: asyncio.Future[Any] | None = None
        self.born = asyncio.get_running_loop().time()
        self.since = self.born  # When it last became busy, or idle.
        self.loaded = self.waiting = False  # Whether it has its request's DAG file; whether it is in a wait.
        self.files: set[str | None] = set()
        self.started: Callable[[Member], None] | None = None
        self._overdue: asyncio.TimerHandle | None = None
        self._verdict: Done | None = None
        child.on_message = self._hear
        child.exited.add_done_callback(self._died)

    def _hear(self, message: Any) -> None:
        if isinstance(message, Done | Called | Inspected):
            self.loaded = True
            self.child.read_output(finish=True)
            if self.answer and not self.answer.done():
                self.answer.set_result(message)
            else:
                self.child.kill()  # It was being stopped, and its code has unwound.
        elif type(message) is Waiting:
            self.waiting = message.active
            if self._overdue:
                self._overdue.cancel()
            if message.seconds:
                self._overdue = asyncio.get_running_loop().call_later(message.seconds, self._give_up, message.overdue)
        elif type(message) is Loaded:
            self.loaded = True
            self.files.add(message.file)
            if self.started and self.answer and not self.answer.done():
                self.started(self)
        else:
            self._serve(self.child, message)

    def _give_up(self, outcome: Outcome | None) -> None:
        self._verdict = Done(outcome)
        self.child.kill()

    def _died(self, _: object) -> None:
        if self._overdue:
            self._overdue.cancel()
        if self.answer and not self.answer.done():
            if self._verdict:
                self.answer.set_result(self._verdict)
            else:
                self.answer.set_exception(Crashed(self.child.death()))


class ProcessPool:
    def __init__(self, zygote: Zygote, most: int, serve: Serve) -> None:
        self._zygote, self.most, self._serve = zygote, most, serve
        self._loop = asyncio.get_running_loop()
        self.members: set[Member] = set()
        self._idle: list[Member] = []
        self._queue: deque[tuple[float, asyncio.Future[Member]]] = deque()
        self._growing: asyncio.Task[None] | None = None
        self._generation, self._renewed = 0, self._loop.time()
        self._latest: Member | None = None  # The one that took the last request, while it is busy with it.
        self._usual = 4 * _TINY  # Seconds that recent steps took.

    async def run(
        self, request: Request, output: Callable[[str], None], started: Callable[[Member], None] | None = None
    ) -> Any:
        """The request's answer. Cancelling this stops the process. Raises `Crashed`.

        `started` is called when a process takes the request, and again when it has had to import the DAG file.
        """
        member = self._take_idle() if self._idle and not self._keeps_up() else await self._turn()
        child = member.child
        if child.exited.done():
            return await self.run(request, output, started)
        child.on_output = output
        member.answer, member.since = self._loop.create_future(), self._loop.time()
        job = getattr(request, "job", None)
        member.started, member.loaded = started, job is not None and job.file in member.files
        child.send(request)
        if started:
            started(member)
        try:
            answer = await member.answer
        except asyncio.CancelledError:
            await child.stop()
            raise
        if type(answer) is Done:
            self._usual += (min(answer.seconds, 4 * _TINY) - self._usual) / 16
        # A process that missed some code may hold a stale copy of its file.
        self._release(member, reusable=not _missed_code(answer))
        return answer

    @property
    def is_contended(self) -> bool:
        """Whether a request waits, and the pool can grow no more."""
        return bool(self._queue) and len(self.members) >= self.most

    def _take_idle(self) -> Member:
        self._latest = member = self._idle.pop()
        member.since = self._loop.time()
        return member

    def _keeps_up(self) -> bool:
        """Whether to wait for the process that took the last request: tiny steps run fastest in one warm process."""
        latest = self._latest
        return self._usual < _TINY and latest is not None and latest.since > self._loop.time() - _QUICK

    def _serve_queue(self) -> None:
        while self._queue and self._idle and not self._keeps_up():
            if not (turn := self._queue.popleft()[1]).done():
                turn.set_result(self._take_idle())

    async def _turn(self) -> Member:
        turn: asyncio.Future[Member] = self._loop.create_future()
        self._queue.append((self._loop.time(), turn))
        if self._growing is None:
            self._growing = asyncio.create_task(self._grow())
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release(turn.result())
            raise

    def _release(self, member: Member, reusable: bool = True) -> None:
        if not reusable or member.child.exited.done() or member.generation != self._generation:
            self._retire(member)
            return
        if member is self._latest:
            self._latest = None
        member.since = self._loop.time()
        self._idle.append(member)
        self._serve_queue()

    async def _grow(self) -> None:
        try:
            while self._queue:
                if self._queue[0][1].done():
                    self._queue.popleft()
                elif self._another_would_help():
                    await self._add()
                else:
                    await asyncio.sleep(_QUICK if self._idle or len(self.members) < self.most else 0.05)
                    self._serve_queue()
        finally:
            self._growing = None

    def _another_would_help(self) -> bool:
        now, size = self._loop.time(), len(self.members)
        if not size or size >= self.most or self._idle or self._keeps_up() or self._queue[0][0] > now - _PATIENCE:
            return not size
        # Processes that are still importing compete for the cores, and will be free soon.
        if sum(not member.loaded and member.born > now - _COLD_SECONDS for member in self.members) >= _CORES:
            return False
        return size <= _CORES or 4 * sum(member.since < now - _QUICK for member in self.members) >= size

    async def _add(self) -> None:
        generation = self._generation
        member = Member(await self._zygote.start(POOLED), generation, self._serve)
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
        self._renewed = self._loop.time()
        for member in list(self._idle):
            self._retire(member)

    def trim(self, max_age: float) -> None:
        """Let idle processes go, all but the last used. Every `max_age` seconds, users' code is imported afresh."""
        if self._renewed + max_age < self._loop.time():
            self.renew()
        for member in self._idle[:-1]:
            if member.since <= self._loop.time() - IDLE_SECONDS:
                self._retire(member)


def _missed_code(answer: Any) -> bool:
    if type(answer) is Done:
        return answer.outcome is not None and answer.outcome.kind == "missing"
    return type(answer) is Called and answer.trouble == "missing"
