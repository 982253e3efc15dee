"""Puts a node together from its roles, and takes it apart in order."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
import structlog
from anyio.abc import TaskGroup

from triggerer.roles import metrics
from triggerer.roles.callbacks import CALLBACKS_AT_ONCE, Callbacks
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import Zygote
from triggerer.roles.folder import REREAD_SECONDS, list_folder
from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.questions import Questions
from triggerer.roles.scheduler.catalog import Catalog
from triggerer.roles.scheduler.event_runs import NAMING_PROCESSES, EventRuns
from triggerer.roles.scheduler.firing import schedule
from triggerer.roles.scheduler.inspector import Inspector
from triggerer.roles.scheduler.pruner import prune
from triggerer.roles.stored_waits import StoredWaits
from triggerer.roles.sweeper import sweep
from triggerer.roles.triggerer.claims import Triggerer
from triggerer.roles.wakeup import Wakeup
from triggerer.roles.worker.dispatcher import Dispatcher
from triggerer.roles.worker.executor import make_executor
from triggerer.roles.worker.slots import Worker
from triggerer.roles.worker.work import LocalExecutor
from triggerer.roles.writer import Writer
from triggerer.runtime.messages import Announce, Reload
from triggerer.settings import Settings
from triggerer.store.database import BadValue, Database
from triggerer.store.keys import Keyring
from triggerer.wording import counted

log = structlog.get_logger()


async def _keep_running(loop: Callable[..., Awaitable[None]], *args: Any) -> None:
    """A value that the database will not take stops one of a node's loops for a moment, and never the node."""
    while True:
        try:
            return await loop(*args)
        except BadValue as error:
            log.error("the database refused a value; trying again", loop=loop.__qualname__, error=str(error))
            await asyncio.sleep(2)


class Node:
    """With `run`, the node works on that run alone, and keeps the code that it started with."""

    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        zygote: Zygote,
        settings: Settings,
        roles: list[str],
        run: int | None = None,
    ) -> None:
        self.settings, self.roles, self._folder, self._run = settings, roles, zygote.folder, run
        self.lease = lease = Lease(database, keyring, settings, roles, run)
        self.logs = logs = LogWriter(database)
        self._writer = writer = Writer(lease)
        requests = ChildRequests(Questions(database, keyring).answer, logs, zygote, settings.check_processes)
        self._requests = requests
        self._wakeups = {"tasks": writer.wakeup, "notices": lease.notices, "due": lease.sweeps, "schedule": Wakeup()}
        self._worker = self._triggerer = self._callbacks = self._catalog = self._dispatcher = None
        if "worker" in roles:
            pool = requests.new_pool(settings.slots)
            # A fleet has the service's folder, not the file of a run in the foreground.
            executor = LocalExecutor(pool) if run else make_executor(settings, pool, lease)
            self._worker = Worker(lease, writer, logs, executor, settings.slots)
            if isinstance(executor, Dispatcher):
                self._dispatcher, self._wakeups["remote"] = executor, executor.wakeup
                executor.start = self._worker.start
        self._waits = StoredWaits(lease, writer, logs, settings)
        if self._worker or "triggerer" in roles:  # A worker's loop drives the waits in reschedule mode.
            self._triggerer = Triggerer(self._waits, requests.serve, zygote, settings)
            writer.deferring = lambda driver: self._waits.wakeup.set() if driver in roles else None
            if "triggerer" in roles:  # A worker mostly stores its own waits, and its claim would only delay another's.
                self._wakeups["waits"] = self._waits.wakeup
            pool = requests.new_pool(CALLBACKS_AT_ONCE)
            self._callbacks = Callbacks(lease, logs, pool, settings, foreground=self._run is not None)
            self._wakeups["callbacks"] = self._callbacks.wakeup
        if "scheduler" in roles:
            inspector = Inspector(zygote, settings.import_timeout)
            self._catalog = Catalog(lease, inspector, self._folder.path, settings.missing_code_timeout)
        lease.holders = [part for part in (writer, self._worker, self._triggerer, self._callbacks) if part]
        lease.load = self._load
        metrics.running_tasks.set_function(lambda: self._load()[0])
        metrics.running_triggers.set_function(lambda: self._load()[1])
        metrics.capacity_left.set_function(lambda: settings.capacity - self._load()[1] if "triggerer" in roles else 0)

    def _load(self) -> tuple[int, int]:
        return len(self._worker.running) if self._worker else 0, len(self._triggerer.held) if self._triggerer else 0

    @property
    def unready(self) -> str | None:
        """Why the node should get no traffic now, if it should not."""
        if self.lease.draining:
            return "stopping"
        if not self.lease.connected:
            return "the database is away"
        if self._catalog and self.lease.loading:
            return f"reading the DAG folder: {counted(self._catalog.unread, 'file')} to go"
        return None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The node works while the block runs, and hands its work over when the block ends."""
        await self.lease.call("take_notices")  # The first call joins.
        async with anyio.create_task_group() as group:
            self._start(group)
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            yield
            await self._drain()
            group.cancel_scope.cancel()
        with anyio.move_on_after(5):
            while not (await self.lease.database.insist("retire_node", self.lease.id))[0][0]:
                pass

    def _start(self, group: TaskGroup) -> None:
        def start(loop: Callable[..., Awaitable[None]], *args: Any) -> None:
            group.start_soon(_keep_running, loop, *args)

        lease = self.lease
        for loop in (lease.beat, lease.read_notices, self._writer.run, self.logs.run, self._report_backlog):
            start(loop)
        start(self._requests.tend, REREAD_SECONDS if self._run is None else math.inf)
        start(lease.database.listen, "triggerer", self._hear)
        start(sweep, lease, self._writer.wakeup.set)
        if triggerer := self._triggerer:
            start(triggerer.supervisor.run, "triggerer" in self.roles)
            for loop in (triggerer.adopt, triggerer.balance, self._waits.store_events):
                start(loop)
        if self._callbacks:
            start(self._callbacks.run)
        if self._dispatcher:
            start(self._dispatcher.tend)
            start(self._dispatcher.tidy)
        if self._run is None and (self._callbacks or self._catalog):
            self._folder.listing = list_folder(self._folder.path)
            start(self._folder.watch, self._code_changed)
            if self._catalog:
                self._catalog.update(self._folder.listing)
                start(self._catalog.run)
                wakeup, pool = self._wakeups["schedule"], self._requests.new_pool(NAMING_PROCESSES)
                event_runs = EventRuns(lease.database, pool, self.settings.check_timeout, start, wakeup)
                start(schedule, lease, wakeup, event_runs)
                start(prune, lease, self.settings.retention_days)

    def _hear(self, hint: str | None) -> None:
        if hint is None or hint.startswith("topic:"):
            # The same commit may have woken tasks, and their claim should have the cores first.
            asyncio.get_running_loop().call_later(
                0.004, self._tell_waits, Announce(hint and hint.removeprefix("topic:"))
            )
        for name, wakeup in self._wakeups.items():
            if hint in (None, name):
                wakeup.set()

    def _tell_waits(self, message: Announce | Reload) -> None:
        if self._triggerer:
            self._triggerer.supervisor.tell(message)
        if self._worker:
            self._worker.tell(message)

    def _code_changed(self, paths: set[str]) -> None:
        self._requests.code_changed(paths)
        self._tell_waits(Reload(sorted(paths)))
        if self._catalog:
            self._catalog.update(self._folder.listing)

    async def _report_backlog(self) -> None:
        """Tell the store, for `status` and `why`, while blocking checks begin late."""
        reported = None
        while True:
            await asyncio.sleep(2)
            if (backlog := self._requests.functions.backlog) != reported:
                if backlog and not reported:
                    log.warning("blocking checks are falling behind", seconds=backlog.seconds, advice=backlog.advice)
                await self.lease.database.insist("report_backlog", self.lease.id, *(backlog or (None, None)))
                reported = backlog

    async def _drain(self) -> None:
        self.lease.draining = True
        grace = self.settings.grace_period
        # If the database is away, results are kept for as long as the grace period allows.
        with anyio.move_on_after(grace + 10):
            async with anyio.create_task_group() as group:
                if self._triggerer:
                    group.start_soon(self._triggerer.drain)
                if self._worker:
                    group.start_soon(self._worker.drain, grace)
            while not self._writer.idle or (self._callbacks and not self._callbacks.idle):
                await asyncio.sleep(0.005)
            await self.logs.flush()

    async def describe(self) -> None:
        """Log what each task and trigger is doing."""
        log.info("node", id=self.lease.id, running_tasks=self._load()[0], running_triggers=self._load()[1])
        for role in (self._worker, self._triggerer):
            if role:
                await role.describe()
