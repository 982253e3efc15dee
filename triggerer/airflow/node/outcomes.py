"""Stores what triggers come to, in order, as soon as that is safe."""

import asyncio
import functools
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import structlog

from triggerer.airflow.node.exits import Exits
from triggerer.airflow.node.membership import Membership
from triggerer.airflow.node.service import Service
from triggerer.airflow.records import ENDING, PLAIN
from triggerer.errors import UsageError
from triggerer.roles.wakeup import Wakeup

_BATCH, _BATCH_CHARS = 2000, 8_000_000
_SECONDS_TO_WAKE = 120

log = structlog.get_logger()


class Claimed(NamedTuple):
    """What the node keeps of a row."""

    id: int
    token: int
    is_task: bool
    has_timeout: bool


class Write(NamedTuple):
    row: Claimed
    form: str | None  # PLAIN or ENDING, or None for a failure.
    text: str | None
    done: Callable[[bool], None]  # Told whether it was stored.


class Outcomes:
    """What one statement may store for many has a queue of its own, so that Airflow's models never hold a wake up."""

    def __init__(self, tables: Service, membership: Membership, exits: Exits, set_based: bool) -> None:
        self._tables, self._membership, self.exits, self._set_based = tables, membership, exits, set_based
        self.held: dict[int, Write] = {}
        self.unwritten = 0
        self._plain: deque[Write] = deque()
        self._others: deque[Write] = deque()
        self._near_timeout: list[int] = []
        self._plain_wakeup, self._others_wakeup, self.held_wakeup = Wakeup(), Wakeup(), Wakeup()

    def add(self, write: Write) -> None:
        self.unwritten += 1
        # The scheduler compares no exit with a task that has ended.
        if write.form == ENDING or write.row.id not in self.exits.awaited:
            self._queue(write)
            return
        self.held[write.row.id] = write
        if write.row.has_timeout:
            self._near_timeout.append(write.row.id)
            self.held_wakeup.set()

    async def release_held(self) -> None:
        while True:
            await self.held_wakeup.wait(3600)
            await self.exits.look()
            for trigger_id in [each for each in self.held if each not in self.exits.awaited]:
                self._queue(self.held.pop(trigger_id))
            while ids := self._near_timeout[:_BATCH]:  # Right after a look, since an update erases the row's lock.
                seconds = self.exits.longest + _SECONDS_TO_WAKE
                await self._tables.insist("put_off_timeouts", self._membership.id, ids, seconds)
                del self._near_timeout[: len(ids)]

    def _queue(self, write: Write) -> None:
        if self._set_based and write.form and write.row.is_task:
            self._plain.append(write)
            self._plain_wakeup.set()
        else:
            self._to_models(write)

    def _to_models(self, write: Write) -> None:
        self._others.append(write)
        self._others_wakeup.set()

    def _finish(self, write: Write, stored: bool) -> None:
        self.unwritten -= 1
        write.done(stored)

    async def write_plain(self) -> None:
        while True:
            while not self._plain:
                await self._plain_wakeup.wait(3600)
            batch: list[Write] = []
            chars = 0
            while self._plain and len(batch) < _BATCH and chars < _BATCH_CHARS:
                batch.append(self._plain.popleft())
                chars += len(batch[-1].text or "")
            stored: set[int] = set()
            try:
                if events := [(write.row.id, write.text) for write in batch if write.form == PLAIN]:
                    stored.update(await self._tables.insist("wake", self._membership.id, events))
                if ids := [write.row.id for write in batch if write.form == ENDING]:
                    stored.update(await self._tables.insist("succeed", self._membership.id, ids))
            except UsageError as error:
                log.error("the database refused a batch of events, so Airflow's models store them", error=str(error))
            for write in batch:
                self._finish(write, True) if write.row.id in stored else self._to_models(write)

    async def write_others(self) -> None:
        while True:
            while not self._others:
                await self._others_wakeup.wait(3600)
            write, stored = self._others[0], False
            submit = functools.partial(self._tables.insist, "submit", self._membership.id, write.row.id)
            try:
                stored = await (submit(write.text, None) if write.form else submit(None, write.text))
            except UsageError as error:
                log.error("an outcome cannot be stored, so its trigger runs again", id=write.row.id, error=str(error))
            self._finish(self._others.popleft(), stored)

    async def events_written(self, ids: set[int]) -> None:
        """Return once these watchers' events are stored, which they cannot be after their rows are given up."""
        while any(write.row.id in ids for write in self._others):
            await asyncio.sleep(0.01)

    async def written(self) -> None:
        while self.unwritten:
            await asyncio.sleep(0.01)
