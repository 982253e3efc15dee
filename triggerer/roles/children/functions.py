"""Runs users' blocking functions for waits, so that those that hang cannot starve those that answer.

Slow calls may take three quarters of the processes. A call that turns out to be slow when that share is used up,
and others are waiting, is stopped and made again when its turn comes.
"""

from __future__ import annotations

import asyncio
import time
from typing import Protocol

import structlog

from triggerer.roles.children.pool import ProcessPool
from triggerer.roles.children.process import Crashed, PooledProcess
from triggerer.runtime.messages import Call, Called
from triggerer.settings import from_environment
from triggerer.waits.options import Trouble

SLOW_SECONDS = 1.0
_CRASHES = 3
_MAX_REMEMBERED = 100_000

log = structlog.get_logger()


class Logs(Protocol):
    def write(self, task: int, try_number: int, text: str) -> None: ...

    def report(self, task: int, text: str) -> None:
        """Store a wait's check log."""


class Functions:
    def __init__(self, pool: ProcessPool, logs: Logs) -> None:
        self._pool, self._logs = pool, logs
        self._slow_share = asyncio.Semaphore(pool.most * 3 // 4)
        self._slow: dict[tuple[int, str], None] = {}

    async def call(self, call: Call, limit: float | None) -> Called | None:
        """None if it ran for `limit` seconds, and was stopped."""
        key = (call.job.id if call.job else 0, call.path)
        for _ in range(_CRASHES):
            try:
                called = None if key in self._slow else await self._as_quick(call, key, limit)
                return called or await self._as_slow(call, key, limit)
            except TimeoutError:
                return None
            except Crashed as crash:
                how = str(crash)
        return Called(f"{call.label} ended its process {_CRASHES} times in a row: it {how}", trouble=Trouble.ERROR)

    async def _run(self, call: Call, limit: float | None, processes: list[PooledProcess]) -> Called:
        def output(text: str) -> None:
            if call.job:
                self._logs.write(call.job.id, call.job.try_number, text)
            else:
                log.info(text.rstrip(), function=call.label)

        def started(process: PooledProcess) -> None:
            processes.append(process)
            importing = 0 if process.loaded else from_environment().import_timeout
            clock.reschedule(limit and asyncio.get_running_loop().time() + limit + importing)

        async with asyncio.timeout(None) as clock:
            called: Called = await self._pool.run(call, output, started)
        return called

    async def _as_quick(self, call: Call, key: tuple[int, str], limit: float | None) -> Called | None:
        """None if the call had to give way."""
        processes: list[PooledProcess] = []
        running, ran = asyncio.create_task(self._run(call, limit, processes)), 0.0
        try:
            while not (await asyncio.wait([running], timeout=SLOW_SECONDS / 4))[0]:
                ran += SLOW_SECONDS / 4 if processes and (processes[-1].loaded or not call.job) else 0
                if ran > SLOW_SECONDS:
                    self._slow[key] = None
                    if len(self._slow) > _MAX_REMEMBERED:
                        del self._slow[next(iter(self._slow))]
                    if not self._slow_share.locked():
                        async with self._slow_share:
                            return await running
                    if self._pool.is_contended:
                        return None
            return running.result()
        finally:
            running.cancel()

    async def _as_slow(self, call: Call, key: tuple[int, str], limit: float | None) -> Called:
        async with self._slow_share:
            began = time.monotonic()
            called = await self._run(call, limit, [])
        if time.monotonic() - began < SLOW_SECONDS:
            self._slow.pop(key, None)
        return called
