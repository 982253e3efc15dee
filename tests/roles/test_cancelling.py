"""What runs when a wait or a task is stopped from outside."""

import psutil

from tests.rig import MODES, until
from tests.rig.waits import WAITS, start_waits


async def test_a_cancelled_wait_stops_and_its_on_kill_runs_with_its_node_up_or_down(service):
    service.write(WAITS)
    node = await service.serve()
    up, down = await start_waits(service, 2)
    await until(lambda: len(service.marks("run")) == 2)
    assert await service.client.cancel(up) == 1
    await until(lambda: service.marks("cleanup", name=up.run_id) and service.marks("kill"))
    node.kill()
    await service.client.cancel(down)
    await service.serve()
    await until(lambda: service.marks("kill", name=down.run_id))
    assert {(mark["name"], mark["reason"]) for mark in service.marks("kill")} == {
        (run.run_id, "cancelled") for run in (up, down)
    }
    assert len(service.marks("run")) == 2
    assert [(await service.client.result(run)).state for run in (up, down)] == ["cancelled", "cancelled"]


async def test_a_wait_that_times_out_runs_on_kill(service):
    service.write(WAITS)
    await service.serve()
    [task] = (await service.run("waits", {"timeout": 0.5})).tasks
    assert task.state == "failed" and "timeout of 0.5 s" in task.error
    assert [mark["reason"] for mark in await until(lambda: service.marks("kill"))] == ["timeout"]


async def test_cancelling_a_run_stops_its_processes_and_its_checks(service):
    service.write(f"""
        @task.sensor(poke_interval=0.1)
        def polls(task_id):
            mark("poll", task=task_id)
        with DAG("d"):
            for name, mode in {MODES}.items():
                polls.override(task_id=name, **mode)()
            @task
            def works():
                try:
                    mark("working")
                    time.sleep(600)
                finally:
                    mark("unwound")
            works() >> EmptyOperator(task_id="after", trigger_rule="all_done")
        with DAG("clock"):
            polls.override(poke_interval=0.5, timeout=1, deferrable=True)()
    """)
    await service.serve()
    run = await service.client.start("d")
    await until(lambda: service.marks("working") and all(service.marks("poll", task=mode) for mode in MODES))
    await service.client.cancel(run)
    await until(lambda: service.marks("unwound") and not psutil.pid_exists(service.marks("working")[0]["pid"]))
    await service.run("clock")
    polls = [len(service.marks("poll", task=mode)) for mode in MODES]
    await service.run("clock")
    assert [len(service.marks("poll", task=mode)) for mode in MODES] == polls
    assert {task.state for task in (await service.client.result(run)).tasks} == {"cancelled"}
