"""The trigger of a converted sensor. It keeps the pace, and leaves the checks to processes."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent

from triggerer.airflow.sensors import pool
from triggerer.airflow.sensors.records import Check, Checked

_ARGUMENTS = ("code", "where", "due", "until", "not_before", "check_seconds", "finish")


class SensorTrigger(BaseTrigger):  # type: ignore[misc]
    """Checks from `due` on, and wakes a worker at `until`. Its event is why the worker should keep it, if so."""

    def __init__(
        self, code: str, where: str, due: float, until: float, not_before: float, check_seconds: float, finish: bool
    ) -> None:
        super().__init__()
        self.code, self.where, self.due, self.until = code, where, due, until
        self.not_before, self.check_seconds, self.finish = not_before, check_seconds, finish

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.SensorTrigger", {name: getattr(self, name) for name in _ARGUMENTS}

    async def run(self) -> AsyncIterator[Any]:
        wait, last = uuid.uuid4().hex, Checked(due=self.due)
        while last.due is not None:
            await asyncio.sleep(min(last.due, self.until) - time.time())
            if max(last.due, time.time()) >= self.until:
                break
            request = Check(wait, self.where, self.finish, self.check_seconds, last.progress)
            last = await pool.check(self.code, request, self.log.info)
        # Airflow's scheduler fails a task that is woken before it has seen the worker exit.
        await asyncio.sleep(self.not_before - time.time())
        if self.finish and last.progress and last.progress.passed:
            yield TaskSuccessEvent()
        else:
            yield TriggerEvent(last.error)
