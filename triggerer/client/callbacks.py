"""Callbacks and `on_kill`s that have failed."""

from typing import Any

from triggerer.client.names import Names
from triggerer.client.records import FailedCallback, Run
from triggerer.connections.masking import mask
from triggerer.wording import callback_name, counted, first_line


def failure_of(row: Any) -> FailedCallback:
    plain = {name: row[name] for name in ("dag_id", "run_id", "task_id", "attempts", "given_up", "since")}
    return FailedCallback(**plain, callback=callback_name(row["kind"]), error=mask(row["error"]))


def sentence(failure: FailedCallback) -> str:
    end = "was given up" if failure.given_up else "will be tried again"
    return f"{failure.callback} {end} after {counted(failure.attempts, 'failed attempt')}: {first_line(failure.error)}"


class Callbacks(Names):
    async def failed_callbacks(self, run: Run | str, run_id: str | None = None) -> list[FailedCallback]:
        """The latest 100 of a run's callbacks that were given up, or that will be tried again."""
        _, key = await self._find_run(run, run_id)
        return [failure_of(row) for row in await self._fetch("failed_callbacks_of_run", key)]

    async def _callback_problems(self) -> list[str]:
        """A sentence each for those that will be tried again, and those that were given up in the last day."""
        problems = []
        for row in await self._fetch("latest_failed_callbacks"):
            failure = failure_of(row)
            said = f"{failure.dag_id}.{failure.task_id} of run {failure.run_id}: {sentence(failure)}"
            when = " in the last day" if failure.given_up else ""
            problems.append(said + (f" (and {row['count'] - 1:,} more{when})" if row["count"] > 1 else ""))
        return problems
