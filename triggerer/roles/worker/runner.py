"""The far side of a remote executor: runs steps in child processes as a node does, with no lease and no say."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator
from pathlib import Path

from triggerer.authoring.context import Job
from triggerer.roles.children.pool import IDLE_SECONDS
from triggerer.roles.children.process import Crashed
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import Zygote, open_zygote
from triggerer.roles.folder import REREAD_SECONDS
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.questions import Questions
from triggerer.roles.worker.work import LocalExecutor, Work
from triggerer.roles.writer import masked
from triggerer.runtime.messages import Announce, Done, Drop, Nudge, Step, pack
from triggerer.settings import Settings
from triggerer.store import schema
from triggerer.store.database import Database, Unavailable, open_database
from triggerer.store.keys import Keyring, open_keyring
from triggerer.waits.records import Outcome

_MOST_AT_ONCE = 10_000  # The fleet's own concurrency is the limit.


@contextlib.asynccontextmanager
async def open_runner(settings: Settings, folder: Path, patience: float = 0) -> AsyncIterator[Runner]:
    async with open_zygote(folder) as zygote, open_database(settings, patience=patience) as database:
        yield Runner(database, await open_keyring(database, settings), zygote, settings)


class Runner:
    def __init__(self, database: Database, keyring: Keyring, zygote: Zygote, settings: Settings) -> None:
        self._database, self._keyring, self._folder = database, keyring, zygote.folder
        self._lease = settings.lease  # For a step whose node has gone.
        self._logs = LogWriter(database)
        requests = ChildRequests(Questions(database, keyring).answer, self._logs, zygote, settings.check_processes)
        self._requests = requests
        self._executor = LocalExecutor(requests.new_pool(_MOST_AT_ONCE))
        self._running: set[Work] = set()
        self._list_at = 0.0
        self._listener: asyncio.Task[None] | None = None
        self._loops = list(map(asyncio.create_task, (self._logs.run(), requests.tend(REREAD_SECONDS), self._trim())))

    async def run(self, token: int) -> bool:
        """Run the step and store its answer, unless it was taken or withdrawn. Cancelling this stops the step."""
        name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        if not (rows := await self._database.insist("take_remote_step", token, name, schema.build())):
            return False
        job, skew = Job(*rows[0]["job"]), rows[0]["clock"] - time.time()
        work = Work(Step(job, skew, remote=True), functools.partial(self._logs.write, job.id, job.try_number))
        done = Done(Outcome(job.id, token, "lost", error=f"the worker {name} was stopped while it ran the task"))
        step = asyncio.create_task(self._run_step(work))
        beats = asyncio.create_task(self._beat(work, min((rows[0]["lease"] or self._lease) / 7, 1)))
        self._running.add(work)
        try:
            await asyncio.wait([step, beats], return_when="FIRST_COMPLETED")
        finally:
            step.cancel()
            await asyncio.wait([step])
            self._running.discard(work)
            try:
                await self._answer(token, done if step.cancelled() else step.result())
            finally:
                beats.cancel()
        if beats.done() and not beats.cancelled():
            beats.result()
        return True

    async def _run_step(self, work: Work) -> Done:
        await self._notice_changed_code()
        try:
            return await self._executor.run(work)
        except Crashed as crash:
            return Done(Outcome(work.step.job.id, work.step.job.token, "crashed", error=f"the task's process {crash}"))

    async def _answer(self, token: int, done: Done) -> None:
        done.outcome = done.outcome and masked(done.outcome)  # This machine may have connections that the node has not.
        await self._logs.flush()
        await self._database.insist("answer_remote_step", token, self._keyring.seal(pack(done)))

    async def _beat(self, work: Work, pause: float) -> None:
        """Show that the step lives, and carry out the node's orders. Returns when the step is no longer wanted."""
        token, orders = work.step.job.token, list[str]()
        while True:
            await asyncio.sleep(pause)
            try:
                rows = await self._database.fetch_now("beat_remote_step", token, orders, timeout=pause * 7)
            except Unavailable:
                continue
            if not rows or "stop" in (orders := rows[0]["orders"]):
                return
            self._keyring.activate(rows[0]["active_key"])
            for order in orders:
                work.tell(Drop([token], give_back=True) if order == "give_back" else Nudge(order, [token]))
            if work.process and work.process.waiting and not self._listener:
                self._listener = asyncio.create_task(self._database.listen("triggerer", self._hear))

    def _hear(self, hint: str | None) -> None:
        if hint is None or hint.startswith("topic:"):
            for work in self._running:
                work.tell(Announce(hint and hint.removeprefix("topic:")))

    async def _notice_changed_code(self) -> None:
        if (began := time.monotonic()) >= self._list_at:
            if paths := await self._folder.look():
                self._requests.code_changed(paths)
            self._list_at = began + min(20 * (time.monotonic() - began), 5)  # A large folder is not listed each time.

    async def _trim(self) -> None:
        """A fleet has many runners, so an idle one keeps no connection to the store."""
        while True:
            await asyncio.sleep(IDLE_SECONDS)
            if not self._running:
                self._database.close()
                if self._listener:
                    self._listener.cancel()
                    self._listener = None
