"""Runs stored callbacks and `on_kill`s. They take no task slot, so a full worker still sends its alerts."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable
from typing import Any

import structlog
from msgspec.structs import astuple

from triggerer.authoring.context import Job
from triggerer.roles.children.pool import ProcessPool
from triggerer.roles.children.process import Crashed
from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.wakeup import Wakeup
from triggerer.runtime.messages import Called, RunCallback
from triggerer.settings import Settings
from triggerer.waits.records import Outcome

CALLBACK_SECONDS = 300.0
CALLBACKS_AT_ONCE = 8

log = structlog.get_logger()


class Callbacks:
    def __init__(self, lease: Lease, logs: LogWriter, pool: ProcessPool, settings: Settings) -> None:
        self._lease, self._logs, self._pool, self._settings = lease, logs, pool, settings
        self.wakeup = Wakeup()
        self._running: dict[int, asyncio.Task[None]] = {}
        self._done: list[Outcome] = []

    def tokens(self) -> Iterable[int]:
        return [*self._running, *(outcome.token for outcome in self._done)]

    def notice(self, kind: str, tokens: Collection[int]) -> None:
        """A callback runs at least once, so one that another node has taken over may simply finish here too."""

    @property
    def idle(self) -> bool:
        return not self._running and not self._done

    async def run(self) -> None:
        while True:
            done = list(self._done)
            want = 0 if self._lease.draining else self._pool.most - len(self._running)
            for row in await self._lease.call("exchange_callbacks", [astuple(outcome) for outcome in done], want):
                self._running[row["token"]] = asyncio.create_task(self._run(row))
            del self._done[: len(done)]
            await self.wakeup.wait(2 * self._lease.poll_seconds)

    async def _run(self, row: Any) -> None:
        job, kind = Job(*row["about"]), row["kind"]
        job.try_number, job.memory = row["try_number"], row["memory"] or job.memory
        outcome = Outcome(row["id"], row["token"], "done")

        def output(text: str) -> None:
            self._logs.write(job.id, job.try_number, text)

        try:
            spec = row["spec"] and self._lease.keyring.unseal(row["spec"])
            async with asyncio.timeout(CALLBACK_SECONDS):
                called: Called = await self._pool.run(
                    RunCallback(kind, job, row["task_state"], row["detail"], spec), output
                )
            problem = called.value if called.trouble else None
            if called.trouble == "missing":
                outcome.kind, outcome.value = "missing", str(self._settings.missing_code_timeout)
        except TimeoutError:
            problem = f"it was stopped after {CALLBACK_SECONDS:g} s"
        except Crashed as crash:
            problem, outcome.kind = f"its process {crash}", "crashed"
        except Exception:
            problem = "its arguments cannot be decrypted with this node's keys"
        if problem:
            name = "on_kill" if kind == "kill" else f"on_{kind.removeprefix('dag_')}_callback"
            log.warning(f"{name} failed", dag_id=job.dag_id, run_id=job.run_id, task_id=job.task_id, error=problem)
            output(f"{name} failed: {problem}\n")
        del self._running[outcome.token]
        self._done.append(outcome)
        self.wakeup.set()
