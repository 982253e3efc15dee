"""Runs users' blocking functions for waits, so that those that hang cannot starve those that answer.

The pool may grow until every wait keeps its pace, within a budget of memory. Slow calls must leave a few processes to
the others. A call that turns out to be slow when their share is used up, and others are waiting, is stopped and made
again when its turn comes.
"""

from __future__ import annotations

import asyncio
import time
from typing import NamedTuple, Protocol

import anyio
import structlog

from triggerer.roles import metrics
from triggerer.roles.children import resources
from triggerer.roles.children.demand import Demand, Key
from triggerer.roles.children.pool import ProcessPool
from triggerer.roles.children.process import Crashed, PooledProcess
from triggerer.runtime.messages import Called, Forward
from triggerer.settings import from_environment
from triggerer.waits.options import Trouble

SLOW_SECONDS = 1.0
_CRASHES = 3
_USUAL_PROCESSES = 32  # So many may start for any checks that wait, however seldom those are due.
_SPARE_PROCESSES = 8
_SAMPLED = 4
_REVIEW_SECONDS = 5.0

log = structlog.get_logger()


class Logs(Protocol):
    def write(self, task: int, try_number: int, text: str) -> None: ...

    def report(self, task: int, text: str) -> None:
        """Store a wait's check log."""


class Backlog(NamedTuple):
    seconds: int
    advice: str


class Functions:
    def __init__(self, pool: ProcessPool, logs: Logs) -> None:
        self._pool, self._logs, self._cap = pool, logs, pool.most
        self._budget = from_environment().check_memory * 2**20 or resources.memory_bytes() // 2
        self._demand = Demand()
        self._slow_share = anyio.CapacityLimiter(1)
        self._sizes: dict[PooledProcess, int] = {}  # The one measured longest ago is first.
        self._waiting: dict[int, Forward] = {}  # By `id`, the calls that no process has taken yet.
        self._delay = self._overdue = self._reviewed_at = 0.0
        self.backlog: Backlog | None = None  # While checks begin late.
        self._resize()

    def tend(self) -> float:
        """Size the pool, and see whether it keeps up. Returns the seconds until this should be done again."""
        review = time.monotonic() > self._reviewed_at + _REVIEW_SECONDS
        if review or (self._waiting and (self._pool.is_contended or not self._slow_share.available_tokens)):
            advice = self._resize()
        if review:
            for forward in self._waiting.values():
                self._note_delay(forward)
            metrics.check_delay.set(self._delay)
            metrics.check_processes.set(len(self._pool.processes))
            self.backlog = Backlog(round(self._overdue), advice) if self._overdue else None
            self._delay, self._overdue, self._reviewed_at = 0, 0, time.monotonic()
        return 0.25 if self._waiting else 1

    def _note_delay(self, forward: Forward) -> None:
        delay = time.time() - forward.due
        self._delay = max(self._delay, delay)
        if delay > max(2, forward.pace / 4):
            self._overdue = max(self._overdue, delay)

    def _resize(self) -> str:
        """Returns what would let more checks run."""
        wanted = max(_USUAL_PROCESSES, int(self._demand.processes(time.monotonic()) * 1.05) + _SPARE_PROCESSES)
        affordable = self._affordable()
        self._pool.most = most = min(wanted, affordable, self._cap)
        self._slow_share.total_tokens = max(most * 3 // 4, most - _SPARE_PROCESSES)
        if most == self._cap:
            return f"raise --check-processes, which is {self._cap}"
        if most == affordable:
            return f"raise --check-memory, whose {self._budget // 2**20:,} MiB hold {most} processes"
        return "if that lasts, give it more cores or add a triggerer"

    def _affordable(self) -> int:
        """How many processes like the present ones fit the budget. Measuring is slow, so they take turns."""
        sizes = {process: size for process, size in self._sizes.items() if process in self._pool.processes}
        for process in [*(self._pool.processes - sizes.keys()), *sizes][:_SAMPLED]:
            sizes.pop(process, None)
            sizes[process] = process.child.private_bytes()
        self._sizes, total = sizes, sum(sizes.values())
        if not total:
            return self._cap
        if total * len(self._pool.processes) / len(sizes) > self._budget:
            self._pool.retire(max(sizes, key=sizes.__getitem__))
        return max(self._budget * len(sizes) // total, 2)

    async def call(self, forward: Forward) -> Called | None:
        """None if it ran for its `limit`, and was stopped."""
        call = forward.call
        key = (call.job.id if call.job else 0, call.path)
        self._demand.asked(key, call.label, forward.pace, time.monotonic())
        for _ in range(_CRASHES):
            self._waiting[id(forward)] = forward
            try:
                called = None if self._demand.seconds(key) >= SLOW_SECONDS else await self._as_quick(forward, key)
                return called or await self._as_slow(forward, key)
            except TimeoutError:
                return None
            except Crashed as crash:
                how = str(crash)
            finally:
                self._waiting.pop(id(forward), None)
        return Called(f"{call.label} ended its process {_CRASHES} times in a row: it {how}", trouble=Trouble.ERROR)

    async def _run(self, forward: Forward, key: Key, processes: list[PooledProcess]) -> Called:
        call, limit, began = forward.call, forward.limit, 0.0

        def output(text: str) -> None:
            if call.job:
                self._logs.write(call.job.id, call.job.try_number, text)
            else:
                log.info(text.rstrip(), function=call.label)

        def started(process: PooledProcess) -> None:
            nonlocal began
            began = time.monotonic()
            processes.append(process)
            if self._waiting.pop(id(forward), None):
                self._note_delay(forward)
            importing = 0 if process.loaded else from_environment().import_timeout
            clock.reschedule(limit and asyncio.get_running_loop().time() + limit + importing)

        try:
            async with asyncio.timeout(None) as clock:
                called: Called = await self._pool.run(call, output, started)
            return called
        finally:
            if began:
                self._demand.took(key, time.monotonic() - began)

    async def _as_quick(self, forward: Forward, key: Key) -> Called | None:
        """None if the call had to give way."""
        processes: list[PooledProcess] = []
        running, ran = asyncio.create_task(self._run(forward, key, processes)), 0.0
        try:
            while not (await asyncio.wait([running], timeout=SLOW_SECONDS / 4))[0]:
                ran += SLOW_SECONDS / 4 if processes and (processes[-1].loaded or not forward.call.job) else 0
                if ran > SLOW_SECONDS:
                    self._demand.took(key, ran)
                    if self._slow_share.available_tokens > 0:
                        async with self._slow_share:
                            return await running
                    if self._pool.is_contended:
                        return None
            return running.result()
        finally:
            running.cancel()

    async def _as_slow(self, forward: Forward, key: Key) -> Called:
        self._waiting[id(forward)] = forward
        async with self._slow_share:
            return await self._run(forward, key, [])
