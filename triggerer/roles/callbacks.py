"""Runs stored callbacks and `on_kill`s. They take no task slot, so a full worker still sends its alerts."""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import Collection, Iterable
from typing import Any

import structlog
from cryptography.exceptions import InvalidTag
from msgspec.structs import astuple, replace

from triggerer.authoring.context import Job
from triggerer.connections.masking import mask
from triggerer.errors import MAX_ERROR_CHARS, Explained, explain, shorten
from triggerer.roles import metrics
from triggerer.roles.children.pool import ProcessPool
from triggerer.roles.children.process import Crashed
from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.wakeup import Wakeup
from triggerer.runtime.messages import Called, RunCallback
from triggerer.settings import Settings
from triggerer.waits.options import Trouble
from triggerer.waits.records import Outcome
from triggerer.wording import callback_name

CALLBACK_SECONDS = 300.0
CALLBACKS_AT_ONCE = 8
LONGEST_PAUSE = 300.0
FOREGROUND_RETRY_SECONDS = 10.0  # `triggerer run` ends only after its callbacks, and a person is waiting for that.

log = structlog.get_logger()


def next_pause(attempts: int, seconds_left: float, asked: float) -> float | None:
    """Seconds until the next attempt, after `attempts` earlier ones. The last is made when the time is up."""
    return min(max(min(2.0 ** min(attempts, 20), LONGEST_PAUSE), asked), seconds_left) if seconds_left > 0 else None


class Callbacks:
    def __init__(self, lease: Lease, logs: LogWriter, pool: ProcessPool, settings: Settings, foreground: bool) -> None:
        self._lease, self._logs, self._pool = lease, logs, pool
        self._retry_time = min(settings.callback_retry_time, FOREGROUND_RETRY_SECONDS if foreground else math.inf)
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
            for row in await self._lease.call("settle_and_claim_callbacks", list(map(astuple, done)), want):
                self._running[row["token"]] = asyncio.create_task(self._run(row))
            del self._done[: len(done)]
            await self.wakeup.wait(2 * self._lease.poll_seconds)

    async def _run(self, row: Any) -> None:
        job, done = Job(*row["about"]), json.loads(row["done"])
        job.try_number, job.memory = row["try_number"], row["memory"] or job.memory
        try:
            request = RunCallback(row["kind"], job, row["task_state"], row["detail"], self._unsealed(row["spec"]))
            failures = await self._attempt(request, done)
        except Exception as error:
            failures = [Called(explain(error), trouble=Trouble.ERROR)]
        outcome = Outcome(row["id"], row["token"], "done")
        if failures:
            if any(failure.trouble is not Trouble.FAIL for failure in failures):
                asked = max(failure.retry_after or 0 for failure in failures)
                outcome.due = next_pause(row["attempts"], self._retry_time - row["failing_seconds"], asked)
            outcome.kind, outcome.value = "failed" if outcome.due is None else "error", json.dumps(done)
            outcome.error = shorten(mask("\n".join(failure.value for failure in failures)), MAX_ERROR_CHARS)
            self._report(job, callback_name(row["kind"]), outcome)
        metrics.callbacks.labels({"done": "success", "error": "retry"}.get(outcome.kind, "failed")).inc()
        del self._running[outcome.token]
        self._done.append(outcome)
        self.wakeup.set()

    def _unsealed(self, spec: bytes | None) -> bytes | None:
        try:
            return spec and self._lease.keyring.unseal(spec)
        except (KeyError, InvalidTag):
            raise Explained("its arguments cannot be decrypted with this node's keys") from None

    async def _attempt(self, request: RunCallback, done: list[str]) -> list[Called]:
        """Call the functions that are not `done`, and add those that succeed. Returns the others' answers.

        Each has a request of its own, so one that hangs or kills its process costs the rest nothing.
        """
        listed = await self._call(request)
        if listed.trouble:
            return [listed]
        failures = []
        for name in json.loads(listed.value):
            if name not in done:
                called = await self._call(replace(request, function=name))
                failures.append(called) if called.trouble else done.append(name)
        return failures

    async def _call(self, request: RunCallback) -> Called:
        job = request.job
        try:
            async with asyncio.timeout(CALLBACK_SECONDS):
                called: Called = await self._pool.run(
                    request, lambda text: self._logs.write(job.id, job.try_number, text)
                )
        except TimeoutError:
            return Called(f"it was stopped after {CALLBACK_SECONDS:g} s", trouble=Trouble.ERROR)
        except Crashed as crash:
            return Called(f"its process {crash}", trouble=Trouble.ERROR)
        return called

    def _report(self, job: Job, name: str, outcome: Outcome) -> None:
        then = "it is given up" if outcome.due is None else f"it is tried again in {outcome.due:.3g} s"
        about = {"dag_id": job.dag_id, "run_id": job.run_id, "task_id": job.task_id, "error": outcome.error}
        (log.error if outcome.due is None else log.warning)(f"{name} failed; {then}", **about)
        self._logs.write(job.id, job.try_number, f"{name} failed: {outcome.error}\n{then.capitalize()}.\n")
