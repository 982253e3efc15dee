"""Puts a node inside Airflow together, and takes it apart in order."""

import asyncio
import contextlib
import dataclasses
import gc
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
import structlog

from triggerer.airflow.node.exits import Exits
from triggerer.airflow.node.membership import Membership
from triggerer.airflow.node.outcomes import Outcomes
from triggerer.airflow.node.service import Service
from triggerer.airflow.node.store import AirflowWaits
from triggerer.airflow.records import Deployment, Label, Routing
from triggerer.errors import PassingFault, UsageError
from triggerer.roles import metrics
from triggerer.roles.children.child import Child
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import Zygote
from triggerer.roles.triggerer.claims import Triggerer
from triggerer.roles.triggerer.cores import use_every_core
from triggerer.runtime.messages import Ask, Counts
from triggerer.settings import Settings

_METRICS_SECONDS = 5.0
_ASKED_AT_ONCE = 8
_LEAST_LEASE_OF_A_LOOP = 12.5  # Providers import large libraries within `run`, which is no hang.

log = structlog.get_logger()


class _NoLogs:
    def write(self, task: int, try_number: int, text: str) -> None:
        log.info(text.rstrip(), trigger=task)

    def report(self, task: int, text: str) -> None:
        pass


class AirflowNode:
    def __init__(self, zygote: Zygote, tables: Service, deployment: Deployment, settings: Settings) -> None:
        self.settings, self.deployment, self._zygote, self._tables = settings, deployment, zygote, tables
        self._logs, requests, slots = (Service(zygote, name) for name in ("logs", "requests", "slots"))
        #: Which service answers each question that a child may ask.
        self._answerers = {"answer": requests, "dag_and_run": requests, "external_states": tables, "write": self._logs}
        self._answerers |= {"put_off_timeouts": tables, "take_slots": slots, "free_slots": slots}
        # The rest queue here, where no time limit runs and a request that is withdrawn costs nothing.
        self._turns = {question: asyncio.Semaphore(_ASKED_AT_ONCE) for question in self._answerers}
        self._requests = ChildRequests(self._answer, _NoLogs(), zygote, settings.check_processes)
        self.membership = Membership(tables, settings.lease)
        exits = Exits(tables, self.membership, settings.wake_hold, deployment.retries)
        self._outcomes = Outcomes(tables, self.membership, exits, deployment.fallback is None)
        self._store = AirflowWaits(tables, self.membership, self._outcomes)
        patient = dataclasses.replace(settings, lease=max(settings.lease, _LEAST_LEASE_OF_A_LOOP))
        self._role = Triggerer(self._store, self._serve, zygote, patient)
        self._store.notice, self._store.on_report = self._role.notice, self._reported
        self._reports: dict[int, asyncio.Future[str]] = {}
        self._blocks = 0
        self._draining = False
        metrics.running_triggers.set_function(lambda: len(self._role.held))
        metrics.capacity_left.set_function(lambda: settings.capacity - len(self._role.held))

    def unready(self) -> str | None:
        return "stopping" if self._draining else None if self.membership.connected else "the database is away"

    def _serve(self, child: Child, message: Any) -> None:
        if type(message) is Counts and (message.lag or 0) > self.deployment.blocked_seconds:
            self._blocks += 1
        self._requests.serve(child, message)

    async def _answer(self, ask: Ask) -> list[Any]:
        service = self._answerers[ask.question]
        async with self._turns[ask.question]:
            return [[await (service.insist if ask.patient else service.call)(ask.question, *ask.args)]]

    async def last_check(self, trigger_id: int) -> dict[str, Any]:
        """What this node knows of a trigger, for `why`."""
        if trigger_id in self._outcomes.held:
            return {"held": True}
        if not (row := self._store.rows.get(trigger_id)):
            return {}
        report = self._reports.setdefault(trigger_id, asyncio.Future())
        self._role.notice("report", [row.token])
        await asyncio.wait([report], timeout=2)
        self._reports.pop(trigger_id, None)
        return {"report": report.result()} if report.done() else {}

    def _reported(self, trigger_id: int, text: str) -> None:
        if report := self._reports.pop(trigger_id, None):
            report.set_result(text)

    @contextlib.asynccontextmanager
    async def running(self, routing: Routing, port: int, serve_logs: bool) -> AsyncIterator[None]:
        """The node works while the block runs, and hands its work over when the block ends."""
        role, outcomes = self._role, self._outcomes
        await self.membership.join(Label(zlib.crc32(repr(routing).encode()), self.settings.capacity, port))
        async with anyio.create_task_group() as group:
            for loop in (
                *(self.membership.run, self._store.take_census, outcomes.write_plain, outcomes.write_others),
                *(outcomes.release_held, role.supervisor.run, role.adopt, role.balance, self._emit_metrics),
                *[self._serve_logs] * serve_logs,
            ):
                group.start_soon(_keep_running, loop)
            group.start_soon(use_every_core, role.supervisor)
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            yield
            self._draining = True
            with anyio.move_on_after(self.settings.grace_period), contextlib.suppress(PassingFault):
                await role.drain()
                if self._logs.started:
                    await self._logs.call("finish")
            group.cancel_scope.cancel()
        with anyio.move_on_after(5):
            await self._tables.insist("leave", self.membership.id)

    async def _emit_metrics(self) -> None:
        while True:
            blocks, self._blocks = self._blocks, 0
            await self._tables.insist("emit_metrics", len(self._role.held), self.settings.capacity, blocks)
            await asyncio.sleep(_METRICS_SECONDS)

    async def _serve_logs(self) -> None:
        server = Service(self._zygote, "log server")
        while True:
            await server.insist("run", self.settings.log_host, limit=None)
            log.error("Airflow's log server ended; if another process has its port, pass --skip-serve-logs")
            await asyncio.sleep(30)

    async def describe(self) -> None:
        log.info("node", job=self.membership.id, running_triggers=len(self._role.held), held=len(self._outcomes.held))
        await self._role.describe()


async def _keep_running(loop: Callable[[], Awaitable[None]]) -> None:
    """An error in Airflow's code stops one of a node's loops for a moment, and never the node."""
    while True:
        try:
            return await loop()
        except UsageError as error:
            log.error("a call into Airflow failed; trying again", loop=loop.__qualname__, error=str(error))
            await asyncio.sleep(2)
