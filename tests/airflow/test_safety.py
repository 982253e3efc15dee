"""No task is lost or resumed twice: not by a fast wake, a change of triggerer, or a fault."""

import asyncio
import contextlib
import random
import signal
import time
from collections import Counter

import asyncpg
import pytest

from tests.rig import free_port, until
from tests.rig.airflow import PATIENCE
from tests.rig.processes import of_living

pytestmark = pytest.mark.slow
# A history of wakes that no bug of ours can bend: the database writes it.
WITNESS = """
create table wakes (trigger_id int, owner int);
create function witness() returns trigger language plpgsql as $$ begin
  insert into wakes select old.trigger_id, (select triggerer_id from trigger where id = old.trigger_id);
  return null;
end $$;
create trigger witness after update on task_instance for each row
  when (old.state = 'deferred' and new.state = 'scheduled') execute function witness()
"""


async def finish_repeats(airflow, tasks, times):
    """Check that each task of the run was resumed once for each deferral, in its first try."""
    ended = "select state in ('success', 'failed') from dag_run where (dag_id, run_id) = ('repeats', 'ours')"
    await until(lambda: airflow.database.fetchval(ended), 1100, 1)
    tries = "select state, try_number from task_instance where (dag_id, run_id) = ($1, $2) and state <> 'skipped'"
    assert Counter(map(tuple, await airflow.database.fetch(tries, "repeats", "ours"))) == {("success", 1): tasks}
    resumed = Counter(mark["name"] for mark in airflow.marks("resumed"))
    assert len(resumed) == tasks * times and set(resumed.values()) == {1}
    assert not airflow.marks("on_kill")


@pytest.mark.parametrize(("major", "deferrals"), [(3, 2000), (2, 500)])
async def test_deferrals_that_fire_at_once_lose_no_task(airflow, deferrals):
    """Each is made by a real worker. A task defers again as it resumes, so that one costs only one worker start."""
    airflow.configure(SCHEDULER__SCHEDULER_HEARTBEAT_SEC=5, LOGGING__LOGGING_LEVEL="WARNING")  # The default heartbeat.
    airflow.configure(CORE__PARALLELISM=32)  # The default, which on two cores swamps the API server.
    await asyncio.gather(airflow.start_scheduler(), airflow.ours())
    await airflow.start_repeats(100, times := deferrals // 100, after=0)
    await finish_repeats(airflow, 100, times)


@pytest.mark.parametrize("executor", ["LocalExecutor", "CeleryExecutor"])
async def test_wakes_are_held_only_for_an_executor_that_would_lose_the_task(airflow, executor, program):
    """With so few tasks, each is queued again as soon as it can be: while its last worker is still exiting."""
    airflow.configure(CORE__EXECUTOR=executor, SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.02)
    if executor == "CeleryExecutor":
        port = free_port()
        airflow.spawn(program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "")
        broker = f"redis://127.0.0.1:{port}"
        airflow.configure(CELERY__BROKER_URL=broker, CELERY__RESULT_BACKEND=broker, CELERY__WORKER_CONCURRENCY=8)
        airflow.spawn("airflow", "celery", "worker", "--skip-serve-logs")
    _, node = await asyncio.gather(airflow.start_scheduler(), airflow.ours())
    held = (airflow.major, executor) == (3, "LocalExecutor")
    await airflow.start_repeats(3, times := 2 if held else 15, after=0)
    await finish_repeats(airflow, 3, times)
    assert f'"wake_hold":{7.0 * held}' in node.log.replace(" ", "")


async def test_side_by_side_then_a_cut_over_then_a_rollback_resume_every_task_once(airflow):
    await airflow.database.execute(WITNESS)
    _, stock = await asyncio.gather(airflow.start_scheduler(), airflow.stock())
    await airflow.seed([{"gate": "end"}] * 100)
    await airflow.until_marked("started", 100)
    ours = await airflow.ours()
    await airflow.start_repeats(12, times=4, after=10)

    async def woke(job, count):
        query = "select count(*) >= $2 from wakes where owner = $1"
        await until(lambda: airflow.database.fetchval(query, job, count), PATIENCE, 0.2)

    async def holds_the_long_waits(job):
        query = "select count(*) = 100 from trigger join task_instance on trigger_id = trigger.id"
        return await airflow.database.fetchval(f"{query} where dag_id = 'seeded' and triggerer_id = $1", job)

    await woke(ours.job, 3)
    assert await holds_the_long_waits(stock.job)
    await stock.stop()
    await until(lambda: holds_the_long_waits(ours.job), PATIENCE)
    back = await airflow.stock()
    assert await ours.stop() == 0
    await until(lambda: holds_the_long_waits(back.job), PATIENCE)
    await woke(back.job, 1)
    await finish_repeats(airflow, 12, 4)
    assert await airflow.database.fetchval("select count(*) from wakes") == 48


async def test_load_moves_to_a_new_node_and_from_a_dead_one(airflow):
    first = await airflow.ours()
    await airflow.seed([{"gate": "end"}] * 200)
    await airflow.until_marked("started", 200)
    second = await airflow.ours()

    async def held_by(loads):
        return await airflow.loads() == loads

    await until(lambda: held_by({first.job: 100, second.job: 100}), PATIENCE)
    first.kill()
    await until(lambda: held_by({second.job: 200}), 20)  # Airflow's own rule would take 30 s.
    airflow.open("end")
    await airflow.until_none_deferred()
    assert not airflow.marks("on_kill")


async def test_kills_freezes_and_database_restarts_wake_every_task_once(airflow):
    choose, seeded, database = random.Random(19), {}, airflow.database
    await database.execute(WITNESS)
    nodes = [await airflow.ours(), await airflow.ours()]

    async def add_waits():
        for _ in range(400):
            waits = [
                {
                    "act": choose.choice(["acknowledge"] * 9 + ["error"]),
                    "value": choose.random(),
                    "at": time.time() + choose.uniform(0, 8),
                }
                for _ in range(10)
            ]
            with contextlib.suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                seeded.update(zip(await airflow.seed(waits), waits, strict=True))
            await asyncio.sleep(0.25)

    async def freeze(send):
        send(signal.SIGSTOP)
        await asyncio.sleep(7)
        send(signal.SIGCONT)

    load = asyncio.create_task(add_waits())
    for fault in ["freeze all", "kill", "child", "restart", "freeze main", "child", "crash", "stop", "zygote"]:
        await asyncio.sleep(2)
        node = nodes[place := choose.randrange(2)]
        match fault:
            case "kill" | "stop":
                node.kill() if fault == "kill" else await node.stop()
                nodes[place] = await airflow.ours()
            case "freeze all":
                await freeze(node.signal_all)
            case "freeze main":
                await freeze(node.popen.send_signal)
            case "child":
                of_living(lambda child: child.kill(), node.tree()[2:])
            case "zygote":
                node.tree()[1].kill()
            case "restart" | "crash":
                await asyncio.to_thread(airflow.postgres.stop, "fast" if fault == "restart" else "immediate")
                await asyncio.sleep(2)
                await asyncio.to_thread(airflow.postgres.start)
    load.cancel()
    await asyncio.wait([load])
    await airflow.until_none_deferred(0.5)

    tasks = await airflow.seeded()
    assert len(seeded) > 500
    for trigger_id, wait in seeded.items():
        _, method, kwargs = tasks[trigger_id]
        if wait["act"] == "error":
            assert method == "__fail__" and "from the trigger" in str(kwargs)
        else:
            assert (method, kwargs) == ("resume", {"event": wait["value"]})
    assert tuple(await database.fetchrow("select count(*), count(distinct trigger_id) from wakes")) == (len(tasks),) * 2
    assert set(Counter(mark["name"] for mark in airflow.marks("acknowledged")).values()) == {1}
    assert not airflow.marks("on_kill")
    for node in nodes:
        assert "Traceback" not in node.log
        assert await node.stop() == 0
