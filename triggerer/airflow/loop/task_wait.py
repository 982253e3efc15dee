"""Drives the trigger of a deferred task."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from triggerer.airflow.current import version
from triggerer.airflow.loop.log_lines import LogLines
from triggerer.airflow.loop.wait import AirflowWait, form_and_text, log
from triggerer.airflow.records import LogBatch
from triggerer.waits.checklog import CheckLog
from triggerer.waits.records import Outcome
from triggerer.waits.streaming import close_events, events_of
from triggerer.waits.wait import kind_of

# After its event `run` may go on to its end, but one that never ends must not keep reading its source.
_SECONDS_AFTER_EVENT, _EVENTS_AFTER_EVENT = 5.0, 10

Gate = Callable[["TaskWait"], AsyncIterator[Any]]


class TaskWait(AirflowWait):
    __slots__ = ("gate", "lines", "logged", "templated")

    def prepare(self, lines: LogLines, templated: bool, gate: Gate | None) -> None:
        self.lines, self.templated, self.gate, self.logged = lines, templated, gate, False

    def columns(self) -> dict[str, Any]:
        task = self.trigger.task_instance
        return {name: getattr(task, name) for name in version.LOG_COLUMNS}

    def name(self) -> str:
        return "{dag_id}/{run_id}/{task_id}/{map_index}/{try_number} (ID {0})".format(self.id, **self.columns())

    def log_batch(self) -> LogBatch:
        self.logged = True
        return LogBatch(self.id, self.trigger.triggerer_job_id, self.columns(), [])

    def show(self, checks: CheckLog | None) -> None:
        self._log = checks

    def finished(self) -> None:
        if self.logged:
            self.lines.end(self.id, self.log_batch)

    async def drive(self) -> None:
        """Store the first event. What follows the `yield`, such as an acknowledgement, runs only if that worked."""
        if self.templated:
            await version.render(self.trigger, self.columns())
        events = self.gate(self) if self.gate else events_of(self.trigger)
        try:
            if (event := await anext(events, self)) is self:
                log.error("Trigger exited without sending an event. Dependent tasks will be failed.")
                self.fail(f"{kind_of(self.trigger)}.run ended without an event")
            elif self.live and await self._store(event):
                await self._go_on(event, events)
        finally:
            await close_events(events)

    async def _store(self, event: Any) -> bool:
        outcome = Outcome(self.id, self.token, "event", " ".join(form_and_text(event)))
        self.detach()
        self.outlive()
        return await self.waits.sink.store(outcome)

    async def _go_on(self, event: Any, events: AsyncIterator[Any]) -> None:
        log.info("Trigger %s fired: %s", self.name(), version.redact(event.payload))
        with suppress(TimeoutError, StopAsyncIteration):
            async with asyncio.timeout(_SECONDS_AFTER_EVENT):
                for _ in range(_EVENTS_AFTER_EVENT):
                    await anext(events)
