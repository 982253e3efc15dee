"""Reads DAG files, each in a process of its own."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
from typing import Any

from triggerer.connections.masking import mask
from triggerer.roles.children.child import Child
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.hosts.zygote import POOLED, READER
from triggerer.runtime.messages import Inspect, Inspected

_SLOW_IMPORT = 2.0  # After this a file gives up its turn, so that it holds up no other.
_FEW_FILES = 4  # With more, it pays to import the sensors once for all.


class Inspector:
    """A new process for each file, so that nothing one file does can change how another is read."""

    def __init__(self, zygote: Zygote, timeout: float) -> None:
        self._zygote, self._timeout = zygote, timeout
        self._turns = asyncio.Semaphore((os.cpu_count() or 1) + 1)
        self._reads = itertools.count()
        self.slow: set[Child] = set()  # The imports that have outlasted their turn.

    async def read(self, file: str) -> Inspected:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Inspected] = loop.create_future()

        def hear(message: object) -> None:
            if type(message) is Inspected and not answer.done():
                answer.set_result(message)

        with contextlib.ExitStack() as stack:
            async with self._turns:
                kind = READER if next(self._reads) >= _FEW_FILES else POOLED
                starting = asyncio.ensure_future(self._zygote.start(kind))
                stack.callback(starting.add_done_callback, _kill_once_started)
                child = await asyncio.shield(starting)
                child.on_message = hear
                child.send(Inspect(file))
                ends: list[asyncio.Future[Any]] = [answer, child.exited]
                give_up = loop.time() + self._timeout
                await asyncio.wait(ends, timeout=min(_SLOW_IMPORT, self._timeout), return_when="FIRST_COMPLETED")
            self.slow.add(child)
            stack.callback(self.slow.remove, child)
            await asyncio.wait(ends, timeout=max(give_up - loop.time(), 0), return_when="FIRST_COMPLETED")
            if answer.done():
                found = answer.result()
                found.error = found.error and mask(found.error)
                return found
            if child.exited.done():
                return Inspected(error=f"{file}: while it was imported, its process {child.death()}")
            where = await child.where() or file
            return Inspected(
                error=f"{where}: the import did not finish in {self._timeout:g} s; move slow work into tasks"
            )


def _kill_once_started(starting: asyncio.Future[Child]) -> None:
    if not starting.cancelled() and not starting.exception():
        starting.result().kill()
