"""What a person does to DAGs and tasks."""

from collections.abc import Iterable
from typing import get_args

from triggerer.authoring.parameters import identifier, one_of
from triggerer.client.records import Mark, Run, WaitAction
from triggerer.client.waits import WAIT_FILTERS, Waits
from triggerer.errors import UsageError
from triggerer.store.database import Unavailable

_BATCH = 200  # A batch holds up every other change of state while it lasts.

TaskIds = str | Iterable[str] | None


class Actions(Waits):
    """Each action takes the ids of a run's `tasks`, or None for all, and returns how many tasks it applied to."""

    async def pause(self, dag_id: str) -> None:
        """Start no more runs of a DAG. Those that are running go on, and those started by hand stay queued."""
        await self._fetch("set_paused", (await self._find_dag(dag_id, or_removed=True))["dag_id"], True)

    async def unpause(self, dag_id: str) -> None:
        """Let a paused DAG's runs start again."""
        await self._fetch("set_paused", (await self._find_dag(dag_id, or_removed=True))["dag_id"], False)

    async def cancel(self, run: Run | str, run_id: str | None = None, *, tasks: TaskIds = None) -> int:
        """Cancel a run, or some of its tasks. Those that have ended stay as they are."""
        if tasks is None:
            _, key = await self._find_run(run, run_id)
            [(count, unfinished)] = await self._fetch("cancel_run", key)
            await self._finish(unfinished)
            return int(count)
        return await self._act("cancel", await self._choose(run, run_id, tasks))

    async def clear(
        self,
        run: Run | str,
        run_id: str | None = None,
        *,
        tasks: TaskIds = None,
        downstream: bool = False,
        only_failed: bool = False,
    ) -> int:
        """Run tasks again, with a new deadline and all their retries. A running one is stopped first.

        Tasks that ended only because of these go with them; with `downstream`, all below them do.
        """
        states = ("failed", "upstream_failed", "cancelled") if only_failed else None
        return await self._act("clear", await self._choose(run, run_id, tasks, states), downstream)

    async def mark(self, run: Run | str, run_id: str | None = None, *, tasks: TaskIds = None, state: str) -> int:
        """End tasks as "success", "failed" or "skipped". The tasks below them follow from that."""
        return await self._act(one_of(state, "the state", get_args(Mark)), await self._choose(run, run_id, tasks))

    async def poke(self, run: Run | str, run_id: str | None = None, *, tasks: TaskIds = None) -> int:
        """Make waits check now, and tasks in a retry delay try now."""
        return await self._act_in_batches("poke", await self._choose(run, run_id, tasks), only_waits=False)

    async def act_on_waits(self, action: str, ids: Iterable[int]) -> int:
        """Poke, clear, cancel or mark ("success", "failed", "skipped") those of these waits that are still waiting."""
        action, ids = one_of(action, "the action", get_args(WaitAction)), list(ids)
        if not all(isinstance(key, int) and 0 < key < 2**63 for key in ids):
            raise UsageError("ids must be the `id`s of waits")
        return await self._act_in_batches(action, ids, only_waits=True)

    async def act_on_matching_waits(self, action: str, **filters: str | None) -> int:
        """`act_on_waits` for all that `waits` lists with these filters."""
        for name in filters.keys() - WAIT_FILTERS:
            raise UsageError(f"waits have no filter {name!r}; choose from {', '.join(WAIT_FILTERS)}")
        # All are found first, so that waits which the action itself brings about are left alone.
        ids: list[int] = []
        checked = await self._wait_filters(*map(filters.get, WAIT_FILTERS))
        while batch := await self._find_waits(ids[-1] if ids else 0, 20_000, checked):
            ids += batch
        return await self.act_on_waits(action, ids)

    async def _choose(
        self, run: Run | str, run_id: str | None, tasks: TaskIds, states: tuple[str, ...] | None = None
    ) -> list[int]:
        run, key = await self._find_run(run, run_id)
        names = None
        if tasks is not None:
            names = {identifier(name, "task_id") for name in ([tasks] if isinstance(tasks, str) else tasks)}
        rows = await self._fetch("find_tasks", key, names)
        for name in sorted((names or set()) - {row["name"] for row in rows}):
            await self._find_task(run, key, name)  # Says what is wrong with the name.
        return [row["id"] for row in rows if states is None or row["state"] in states]

    async def _act_in_batches(self, action: str, ids: list[int], only_waits: bool) -> int:
        batches = [ids[first : first + _BATCH] for first in range(0, len(ids), _BATCH)]
        return sum([await self._act(action, batch, only_waits=only_waits) for batch in batches])

    async def _act(self, action: str, ids: list[int], downstream: bool = False, only_waits: bool = False) -> int:
        # Never repeated: clearing twice would stop the try that the first time started.
        try:
            [(count, unfinished)] = await (await self.database()).fetch("act", action, ids, downstream, only_waits)
        except Unavailable as error:
            raise UsageError(f"the database gave no answer, so look whether this was done: {error}") from None
        await self._finish(unfinished)
        return int(count)
