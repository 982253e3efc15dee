"""The state of the whole service, and its pools."""

import asyncio
from typing import Any, cast

from triggerer.authoring.parameters import identifier, whole_number
from triggerer.client.callbacks import Callbacks
from triggerer.client.causes import are_full, backlog_of, serving
from triggerer.client.census import pools_of, total_by, wait_counts_of
from triggerer.client.records import LIVE_STATES, TASK_STATES, BrokenFile, NodeInfo, PoolInfo, ServiceStatus, WaitCounts
from triggerer.connections.masking import mask
from triggerer.wording import counted, first_line

_WITHOUT = {
    "scheduler": "no schedule fires and no DAG file is read",
    "worker": "no task runs",
    "triggerer": "deferred tasks are not checked",
}


class Status(Callbacks):
    async def status(self, ended: bool = True) -> ServiceStatus:
        """Tasks by state, the live nodes, the pools, broken DAG files, and in `problems` what is missing or failing.

        Counting the tasks that have `ended` reads every run; without, the cost does not grow with history.
        """
        return (await self._status(ended))[0]

    async def _status(self, ended: bool) -> tuple[ServiceStatus, list[Any]]:
        """With the census of the waits, so that whoever needs more of it need not read them all again."""
        # In turn, since a command takes longer to open a second connection than to ask all this.
        work, nodes = await self._fetch("live_work"), await self.nodes()
        counts, census = total_by("state", work), [row for row in work if row["trigger"] is not None]
        if ended:
            counts += total_by("state", await self._fetch("ended_tasks"))
        return ServiceStatus(
            tasks={state: counts[state] for state in (TASK_STATES if ended else LIVE_STATES)},
            nodes=nodes,
            pools=pools_of(await self._fetch("pools"), census),
            import_errors=await self.import_errors(),
            problems=await self.problems(nodes) + await self._callback_problems(),
        ), census

    async def wait_counts(self) -> WaitCounts:
        """How many waits there are: in all, in trouble, and of each class of trigger."""
        census, [troubled] = await asyncio.gather(self._fetch("wait_census"), self._fetch("count_troubled"))
        return wait_counts_of(census, *troubled)

    async def nodes(self) -> list[NodeInfo]:
        return [cast(NodeInfo, dict(row)) for row in await self._fetch("live_nodes")]

    async def import_errors(self) -> list[BrokenFile]:
        rows = await self._fetch("import_errors")
        return [BrokenFile(file=file, error=mask(error), since=since) for file, error, since in rows]

    async def pools(self) -> list[PoolInfo]:
        """Each pool with its running, queued, deferred and open slots."""
        return pools_of(*await asyncio.gather(self._fetch("pools"), self._fetch("wait_census")))

    async def set_pool(self, name: str, slots: int, include_deferred: bool | None = None) -> None:
        """Make or change a pool. With `include_deferred`, a task holds its slots from its first start to its end.

        If that is not given, a pool keeps what it had.
        """
        name, slots = identifier(name, "a pool's name"), whole_number(slots, "slots", 1)
        await self._fetch("set_pool", name, slots, include_deferred)
        await self._finish((await self._fetch("apply_pool", name))[0][0])

    async def problems(self, nodes: list[NodeInfo] | None = None) -> list[str]:
        """What keeps work from running, in sentences."""
        nodes = await self.nodes() if nodes is None else nodes
        problems = [
            f"no {role} is running, so {effect}; start one with `triggerer serve --dags DIR --roles {role}`"
            for role, effect in _WITHOUT.items()
            if not serving(nodes, role)
        ]
        problems += [backlog_of(node) for node in nodes if node["check_delay"]]
        for queue, waits, tasks in await self._fetch("unserved"):
            for role, count, noun in (("worker", tasks, "queued task"), ("triggerer", waits, "wait")):
                if count and serving(nodes, role) and not serving(nodes, role, queue):
                    problems.append(
                        f"no {role} serves the queue {queue!r}, which has {counted(count, noun)}; "
                        "start one with --queues"
                    )
            if waits and are_full(serving(nodes, "triggerer", queue)):
                problems.append(
                    f"no triggerer has capacity left for {counted(waits, 'wait')}; add one, or raise --capacity"
                )
        for count, problem, names in await self._fetch("unloadable_waits"):
            which = ", ".join(names) + (", …" if count > len(names) else "")
            problems.append(
                f"the present code cannot load {counted(count, 'wait')} ({which}): {mask(first_line(problem))}; "
                "restore what the trigger had until they end, or clear them"
            )
        return problems
