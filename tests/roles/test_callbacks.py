"""Retries, callbacks and logs."""

import asyncio
import itertools

from tests.rig import until
from triggerer.roles.log_writer import KEPT_CHARS

CALLBACKS = """
def note(kind):
    def callback(context):
        ti, error = context["ti"], str(context["exception"])
        mark(kind, dag=context["dag"].dag_id, task=ti.task_id, state=ti.state, tries=ti.try_number, error=error)
    return callback

ALL = {f"on_{kind}_callback": note(kind) for kind in ("success", "failure", "retry", "skipped")}
ON_DAG = dict(on_success_callback=note("dag_success"), on_failure_callback=note("dag_failure"), default_args=ALL)
"""


async def calls(service, dag_id):
    async def all_done():
        return not await service.sql("select from callback")

    await until(all_done)
    kinds = ("success", "failure", "retry", "skipped", "dag_success", "dag_failure")
    return sorted(
        (mark["kind"], mark["task"], mark["state"], mark["tries"])
        for kind in kinds
        for mark in service.marks(kind, dag=dag_id)
    )


async def test_callbacks_retry_back_off_and_logs(service):
    service.write(f"""{CALLBACKS}
import logging, sys

@task(retry_delay=0)
def fails_until(last, try_number):
    print("try", try_number)
    if try_number < last:
        raise ValueError(f"try {{try_number}} is too early")

@task(retries=3)
def raises(kind):
    raise {{"skip": SkipTask, "fail": FailTask}}[kind]("as told")

with DAG("good", **ON_DAG):
    fails_until.override(task_id="second", retries=1)(2) >> raises.override(task_id="skips")("skip")
with DAG("bad", **ON_DAG):
    fails_until.override(task_id="never", retries=1)(9) >> EmptyOperator(task_id="after")
with DAG("final", **ON_DAG):
    raises("fail")

async def later(run_id, task_id):
    mark("later", task=task_id)

with DAG("broken_callback"):
    EmptyOperator(task_id="t", on_success_callback=[lambda context: 1 / 0, later])

with DAG("back_off"):
    fails_until.override(retries=4, retry_delay=100, retry_exponential_backoff=True, max_retry_delay=500)(9)

with DAG("loud"):
    @task
    def floods():
        print("first line")
        for n in range(30_000):
            print(n, "x" * 100)
        print("to stderr \\0 ü", file=sys.stderr)
        logging.getLogger("mine").info("last line")
    floods()
""")
    await service.serve("--callback-retry-time", 1)
    states = [(await service.run(dag_id)).state for dag_id in ("good", "bad", "final", "broken_callback", "loud")]
    assert states == ["success", "failed", "failed", "success", "success"]
    assert await calls(service, "good") == [
        ("dag_success", "skips", "skipped", 1),
        ("retry", "second", "up_for_retry", 1),
        ("skipped", "skips", "skipped", 1),
        ("success", "second", "success", 2),
    ]
    assert await calls(service, "bad") == [
        ("dag_failure", "never", "failed", 2),
        ("failure", "never", "failed", 2),
        ("retry", "never", "up_for_retry", 1),
    ]
    assert await calls(service, "final") == [("dag_failure", "raises", "failed", 1), ("failure", "raises", "failed", 1)]
    assert "ValueError: try 2 is too early" in service.marks("dag_failure", dag="bad")[0]["error"]
    assert len(service.marks("later", task="t")) == 1

    def logs(name):
        return service.sql("select a.* from attempt a join task t on t.id = a.task where name = $1 order by 2", name)

    first, second = await logs("second")
    assert (first["head"], second["head"]) == ("try 1\n", "try 2\n")
    assert "try 1 is too early" in first["error"]
    assert "on_success_callback failed: dag.py:" in (await until(lambda: logs("t")))[0]["head"]
    [loud] = await logs("floods")
    assert loud["size"] > 3_000_000
    assert (len(loud["head"]), len(loud["tail"])) == (KEPT_CHARS, KEPT_CHARS)
    assert loud["head"].startswith("first line\n0 x")
    *numbered, stderr, last = loud["tail"].splitlines()[1:]
    assert {int(b.split()[0]) - int(a.split()[0]) for a, b in itertools.pairwise(numbered)} == {1}
    assert (stderr, last[-20:]) == ("to stderr \\0 ü", "INFO mine: last line")

    await service.client.start("back_off")
    pauses = []
    for tries in range(1, 5):
        waiting = "select epoch(due_at) - epoch(since) from task where state = 'up_for_retry' and try_number = $1"
        pauses.append(round((await until(lambda: service.sql(waiting, tries)))[0][0]))  # noqa: B023
        await service.sql("select nudge(array_agg(id), 'poke') from task where state = 'up_for_retry'")
    assert pauses == [100, 200, 400, 500]


async def test_callbacks_run_when_the_worker_died_and_when_no_triggerer_runs(service):
    service.write(f"""{CALLBACKS}
with DAG("dies", **ON_DAG):
    @task(queue="doomed")
    def sleeps():
        mark("sleeping")
        time.sleep(600)
    sleeps()
with DAG("unwatched", **ON_DAG):
    task.sensor(lambda: True, task_id="waits", deferrable=True, timeout=1)()
""")
    _, doomed = await asyncio.gather(
        service.serve("--roles", "scheduler,worker"), service.serve("--roles", "worker", "--queues", "doomed")
    )
    unwatched, dies = await service.client.start("unwatched"), await service.client.start("dies")
    await until(lambda: service.marks("sleeping"))
    doomed.kill()
    await service.serve("--roles", "worker", "--queues", "doomed")
    assert [(await service.client.wait(run)).state for run in (unwatched, dies)] == ["failed", "failed"]
    assert await calls(service, "dies") == [("dag_failure", "sleeps", "failed", 1), ("failure", "sleeps", "failed", 1)]
    assert "was lost" in service.marks("failure", dag="dies")[0]["error"]
    assert [call[0] for call in await calls(service, "unwatched")] == ["dag_failure", "failure"]
    assert "timeout" in service.marks("failure", dag="unwatched")[0]["error"]
