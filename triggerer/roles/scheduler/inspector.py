"""Reads DAG files, each in a process of its own."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable

from triggerer.connections.masking import mask
from triggerer.roles.children import resources
from triggerer.roles.children.child import Child
from triggerer.roles.children.imports import Turns
from triggerer.roles.children.parents import Parents
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.hosts.forking import POOLED
from triggerer.runtime.messages import Import, Inspect, Inspected


class Inspector:
    """A new process for each file, so that nothing one file does can change how another is read.

    A slow import that two files have made goes into a parent, from which the files that still wait are read.
    """

    def __init__(self, zygote: Zygote, timeout: float) -> None:
        self._zygote, self._timeout = zygote, timeout
        self._at_once = resources.cores() + 1
        self._turns = Turns(self._at_once, timeout)
        self._parents = Parents(zygote, timeout)
        self._sharing: asyncio.Task[None] | None = None
        self._seen: Counter[Import] = Counter()
        self._unread = 0
        self.slow = self._turns.slow
        self.code_changed = self._parents.code_changed

    async def read(self, file: str) -> Inspected:
        self._unread += 1
        try:
            async with self._turns.turn() as give_up:
                if self._sharing and not self._sharing.done():
                    await asyncio.wait([self._sharing], timeout=self._timeout / 3)
                child, contents = await self._parents.fork()
                found = await self._read_in(child, file, give_up)
                if found.clashes:
                    found = await self._read_in(await self._zygote.start(POOLED), file, give_up)
                found.imports += contents.inputs
                self._learn(found.slow)
                return found
        finally:
            self._unread -= 1
            if not self._unread:  # The next reading must see today's libraries, and an idle node keeps no parent.
                if self._sharing:
                    self._sharing.cancel()
                self._parents.close()
                self._seen.clear()

    def _learn(self, slow: list[Import]) -> None:
        self._seen.update(dict.fromkeys(slow, 1))
        common = [each for each in slow if self._seen[each] > 1]
        if common and self._unread > self._at_once and (not self._sharing or self._sharing.done()):
            self._sharing = asyncio.create_task(self._parents.share(common))

    async def _read_in(self, child: Child, file: str, give_up: Callable[[], None]) -> Inspected:
        try:
            found: Inspected | None = await self._turns.ask(child, Inspect(file), give_up)
            if found:
                found.error, found.imports = found.error and mask(found.error), [*found.imports, *child.inputs]
                return found
            if child.exited.done():
                return Inspected(error=f"{file}: while it was imported, its process {child.death()}")
            where = await child.where() or file
            return Inspected(
                error=f"{where}: the import did not finish in {self._timeout:g} s; move slow work into tasks"
            )
        finally:
            child.kill()
