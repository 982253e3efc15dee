"""Looks at runs, on the release's schema and on today's."""

import asyncio

from tests.rig import MODES, until

RUN = "old"  # The id of each run that the release starts.
PATIENCE = 120
CENTURY = 100 * 365 * 86400  # No deadline in the dump may ever pass.

PRELUDE = f"""
import sensors, triggers
from datetime import date, datetime, timedelta
MODES = {{name: dict(mode, poke_interval=1, timeout={CENTURY}) for name, mode in {MODES!r}.items()}}
"""
WAITING = {"poke": "running", "reschedule": "up_for_reschedule", "deferrable": "deferred"}

_TASKS = """
select t.name, t.state::text, t.memory, t.waits, c.report is not null as checked,
    case when t.state in ('running', 'deferred') then nudge(array[t.id], 'report') end
from run r join task t on run_of(t.id) = r.id left join check_log c on c.task = t.id where r.dag_id = $1
"""


async def start(old, dag_id, **options):
    async def is_read():
        assert not (errors := await old.service.sql("select file, error from import_error")), errors
        return await old.service.sql("select from dag where dag_id = $1", dag_id)

    await until(is_read, PATIENCE, 0.2)
    await old.call("start", dag_id, run_id=RUN, **options)


async def each_task(old, dag_id, condition):
    """Wait until `condition` has held of each task's row in the release's schema."""
    seen, rows = set(), []

    async def has_held():
        rows[:] = await old.service.sql(_TASKS, dag_id)
        seen.update(row["name"] for row in rows if condition(row))
        return rows and len(seen) == len(rows)

    try:
        await until(has_held, PATIENCE, 0.3)
    except TimeoutError:
        raise AssertionError((rows, await old.call("result", dag_id, RUN))) from None


def waits(row):
    """Whether a task, whose name ends with its mode, waits in that mode."""
    return row["state"] == WAITING[row["name"].rpartition("_")[2]]


async def results(service, dag_id, run_id=RUN, tries=1):
    """Each task's result, once the run has ended with every task a success in the try `tries`."""
    try:
        run = await service.client.wait(dag_id, run_id, timeout=PATIENCE)
    except TimeoutError:
        raise AssertionError((dag_id, await service.client.tasks(dag_id, run_id))) from None
    assert {(task.state, task.try_number) for task in run.tasks} == {("success", tries)}, run
    return {task.task_id: task.result for task in run.tasks}


async def together(*scenes):
    """Play every scene to its end, and report all that fail."""
    ends = await asyncio.gather(*scenes, return_exceptions=True)
    if errors := [end for end in ends if isinstance(end, BaseException)]:
        raise BaseExceptionGroup("scenes failed", errors)
    return ends
