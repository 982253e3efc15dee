"""A pool of reusable child processes, which grows only when requests would otherwise wait."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Any

from triggerer.roles.children.child import Child
from triggerer.roles.children.process import QUICK, Order, Output, PooledProcess, Request, Started
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.hosts.zygote import POOLED
from triggerer.runtime.messages import Called, Done
from triggerer.runtime.step_batches import MOST_STEPS

IDLE_SECONDS = 60.0
_PATIENCE = 0.01
_TINY = 0.0002
_CORES = min(os.cpu_count() or 1, 8)
_COLD_SECONDS = 1.0

Serve = Callable[[Child, Any], None]


class ProcessPool:
    def __init__(self, zygote: Zygote, most: int, serve: Serve) -> None:
        self._zygote, self.most, self.serve = zygote, most, serve
        self.loop = asyncio.get_running_loop()
        self.processes: set[PooledProcess] = set()
        self._idle: list[PooledProcess] = []
        self._queue: deque[Order] = deque()
        self._growing: asyncio.Task[None] | None = None
        self._generation, self._renewed = 0, self.loop.time()
        self._latest: PooledProcess | None = None  # The one that took the last request, while it is busy with it.
        self._usual = 4 * _TINY  # Seconds that recent steps took.

    async def run(self, request: Request, output: Output, started: Started | None = None) -> Any:
        """The request's answer. Cancelling this stops the process. Raises `Crashed`.

        `started` is called when a process takes the request, and again when it has had to import the DAG file.
        """
        self._queue.append(order := Order(request, output, started, self.loop))
        self._serve_queue()
        try:
            return await order.answer
        except asyncio.CancelledError:
            if order.process:
                order.process.stop_batch()
            if order.process and order.answer.cancelled():
                await order.process.child.stop()
            raise

    @property
    def is_contended(self) -> bool:
        """Whether a request waits, and the pool can grow no more."""
        return bool(self._queue) and len(self.processes) >= self.most

    def _keeps_up(self) -> bool:
        """Whether to wait for the process that took the last request: tiny steps run fastest in one warm process."""
        latest = self._latest
        return latest is not None and self._usual < _TINY and latest.since > self.loop.time() - QUICK

    def _serve_queue(self) -> None:
        queue = self._queue
        while queue and self._idle and not self._keeps_up():
            if self._idle[-1].child.exited.done():
                self._retire(self._idle[-1])
                continue
            # Half of the slots, so that the store works on the other half meanwhile.
            most = min(max(self.most // 2, 1), MOST_STEPS, len(queue)) if self._usual < _TINY else 1
            orders = [order for _ in range(most) if not (order := queue.popleft()).answer.done()]
            if orders:
                self._latest = process = self._idle.pop()
                process.take_batch(orders) if len(orders) > 1 else process.take(orders[0])
        if queue and self._growing is None:
            self._growing = asyncio.create_task(self._grow())

    def put_back(self, orders: list[Order]) -> None:
        for order in reversed(orders):
            order.process = None
            self._queue.appendleft(order)
        self._serve_queue()

    def learn(self, process: PooledProcess, answer: Done | Called) -> None:
        if isinstance(answer, Done):
            self._usual += (min(answer.seconds, 4 * _TINY) - self._usual) / 16
            missed_code = answer.outcome is not None and answer.outcome.kind == "missing"
        else:
            missed_code = answer.trouble == "missing"
        if missed_code:  # It may hold a stale copy of the file.
            process.generation = -1

    def release(self, process: PooledProcess) -> None:
        if process.generation != self._generation:
            self._retire(process)
            return
        if process is self._latest:
            self._latest = None
        process.since = self.loop.time()
        self._idle.append(process)
        self._serve_queue()

    async def _grow(self) -> None:
        try:
            while self._queue:
                if self._queue[0].answer.done():
                    self._queue.popleft()
                elif self._another_would_help():
                    await self._add()
                else:
                    await asyncio.sleep(QUICK if self._idle or len(self.processes) < self.most else 0.05)
                    self._serve_queue()
        finally:
            self._growing = None

    def _another_would_help(self) -> bool:
        now, size = self.loop.time(), len(self.processes)
        if not size or size >= self.most or self._idle or self._keeps_up() or self._queue[0].made > now - _PATIENCE:
            return not size
        # Processes that are still importing compete for the cores, and will be free soon.
        if sum(not process.loaded and process.born > now - _COLD_SECONDS for process in self.processes) >= _CORES:
            return False
        return size <= _CORES or 4 * sum(process.since < now - QUICK for process in self.processes) >= size

    async def _add(self) -> None:
        generation = self._generation
        process = PooledProcess(self, await self._zygote.start(POOLED), generation)
        self.processes.add(process)
        process.child.exited.add_done_callback(lambda _: self._retire(process))
        self.release(process)

    def _retire(self, process: PooledProcess) -> None:
        process.child.kill()
        self.processes.discard(process)
        if process in self._idle:
            self._idle.remove(process)

    def renew(self) -> None:
        """The code has changed: no process that may have imported the old is used again."""
        self._generation += 1
        self._renewed = self.loop.time()
        for process in list(self._idle):
            self._retire(process)

    def trim(self, max_age: float) -> None:
        """Let idle processes go, all but the last used. Every `max_age` seconds, users' code is imported afresh."""
        if self._renewed + max_age < self.loop.time():
            self.renew()
        for process in self._idle[:-1]:
            if process.since <= self.loop.time() - IDLE_SECONDS:
                self._retire(process)
