"""Finds the DAG, run or task that a person named, or says what is wrong with the name."""

import asyncio
from typing import Any

from triggerer.authoring.parameters import identifier
from triggerer.client.records import Run
from triggerer.client.session import Session
from triggerer.errors import UsageError, nearest

LATEST = "latest"
_LOADING_SECONDS = 40


class NotFound(UsageError):
    """There is no DAG, run or task of that name."""


class Names(Session):
    async def _find_dag(self, dag_id: str, or_removed: bool = False) -> Any:
        give_up = asyncio.get_running_loop().time() + _LOADING_SECONDS
        while True:
            rows = await self._fetch("find_dag", identifier(dag_id, "dag_id"))
            if rows and (rows[0]["present"] or or_removed):
                return rows[0]
            [known] = await self._fetch("known_dags")
            if dag_id not in known["dag_ids"] and (not known["loading"] or asyncio.get_running_loop().time() > give_up):
                break
            await asyncio.sleep(0.1)  # A scheduler is still reading its folder.
        if rows:
            raise NotFound(f"no file defines the DAG {dag_id!r} any more; its history is kept")
        raise NotFound(f"there is no DAG {dag_id!r}{_hint(dag_id, known)}")

    async def _check_dag(self, dag_id: str) -> None:
        """Tells a misspelt DAG from one with nothing to show. A DAG of `triggerer run` is known by its runs alone."""
        if not await self._fetch("has_runs", dag_id):
            await self._find_dag(dag_id, or_removed=True)

    async def _find_run(self, run: Run | str, run_id: str | None) -> tuple[Run, int]:
        """The run and its key. The id "latest" stands for the DAG's newest run, unless a run has that very id."""
        if isinstance(run, str):
            dag_id, run_id = identifier(run, "dag_id"), identifier(run_id or "", "run_id")
        else:
            dag_id, run_id = run.dag_id, run.run_id
        for key, found in await self._fetch("locate_run", dag_id, run_id, run_id == LATEST):
            return Run(dag_id, found), key
        await self._check_dag(dag_id)
        if run_id == LATEST:
            raise NotFound(f"{dag_id} has no runs yet; start one with `triggerer start {dag_id}`")
        raise NotFound(f"{dag_id} has no run {run_id!r}; `triggerer runs {dag_id}` lists those that it has")

    async def _find_task(self, run: Run, key: int, task_id: str) -> int:
        for (found,) in await self._fetch("locate_task", key, identifier(task_id, "task_id")):
            return int(found)
        names = [row["name"] for row in await self._fetch("find_tasks", key, None)]
        hint = nearest(task_id, names[:1000]) or f"; it has {', '.join(names[:10])}{', …' if names[10:] else ''}"
        raise NotFound(f"the run {run.run_id!r} of {run.dag_id} has no task {task_id!r}{hint}")


def pruned(run: Run) -> NotFound:
    """For a run that went between two statements."""
    return NotFound(f"the run {run.run_id!r} of {run.dag_id} has just passed its retention")


def _hint(dag_id: str, known: Any) -> str:
    if known["loading"]:
        return " yet; a scheduler is still reading the DAG folder"
    if dag_id.endswith(".py"):
        return "; give the DAG's id, or run a file with `triggerer run`"
    if near := nearest(dag_id, known["dag_ids"]):
        return near
    if known["errors"]:
        return "; these DAG files cannot be used: " + "; ".join(error.partition("\n")[0] for error in known["errors"])
    if not known["has_scheduler"]:
        return "; no scheduler is running to read the DAG folder, so start one with `triggerer serve --dags DIR`"
    return "; `triggerer dags` lists those that there are"
