"""Trigger rules and the spread of skips and failures, against a reference that sees all the endings at once."""

import asyncio
import itertools
import random

import asyncpg

from tests.rig import until
from triggerer import DAG, EmptyOperator
from triggerer.authoring.operator import TRIGGER_RULES
from triggerer.runtime.dag_files.outline import outline

ENDINGS = ("success", "failed", "skipped")


def reference(rule, upstream):
    """What becomes of a task once all its upstream tasks have ended: "run", or its final state."""
    ok, skipped = "success" in upstream, "skipped" in upstream
    failed = "failed" in upstream or "upstream_failed" in upstream
    runs, blames_upstream = {
        "all_success": (not failed and not skipped, failed),
        "all_done": (True, False),
        "always": (True, False),
        "all_failed": (not ok and not skipped, False),
        "all_skipped": (not ok and not failed, False),
        "all_done_min_one_success": (ok and not skipped, not skipped),
        "one_success": (ok, failed),
        "one_failed": (failed, False),
        "one_done": (ok or failed, False),
        "none_failed": (not failed, True),
        "none_failed_min_one_success": (ok and not failed, failed),
        "none_skipped": (not skipped, False),
    }[rule]
    return "run" if runs or not upstream else "upstream_failed" if blames_upstream else "skipped"


def random_dag(chance):
    """A DAG, how each task ends if it runs, and the states that the reference expects."""
    own, expected = {}, {}
    with DAG("d") as dag:
        for n in range(14):
            upstream = chance.sample(dag.tasks, min(n, chance.choice([0, 1, 2, 2, 3, 4])))
            task = upstream >> EmptyOperator(task_id=str(n), trigger_rule=chance.choice(TRIGGER_RULES))
            own[task.task_id] = chance.choice(ENDINGS)
            verdict = reference(task.trigger_rule, [expected[each.task_id] for each in upstream])
            expected[task.task_id] = own[task.task_id] if verdict == "run" else verdict
    return dag, own, expected


async def test_random_graphs_end_alike_in_whatever_order_their_tasks_end(service):
    database = await service.client.database()
    store = await asyncpg.connect(service.url, server_settings={"search_path": "triggerer"})
    for seed in range(60):
        chance = random.Random(seed)
        dag, own, expected = random_dag(chance)
        shape = outline(dag, "dag.py")
        graph = shape.digest, [], shape.size, shape.tasks
        leaves = [expected[task.task_id] for task in dag.tasks if not task.downstream_task_ids]
        for order in range(3):
            await database.fetch("make_private_run", "d", f"{seed}.{order}", "{}", None, None, *graph, "dag.py")
            while queued := await store.fetch("select id, name from task where state = 'queued' order by id"):
                ids, names = zip(*chance.sample(queued, chance.randint(1, min(len(queued), order + 1))), strict=True)
                await store.execute(
                    "select finish(array_agg(outcome(id, kind))) from unnest($1::bigint[], $2::text[]) n(id, kind)",
                    ids,
                    [own[name] for name in names],
                )
            result = await service.client.result("d", f"{seed}.{order}")
            assert {task.task_id: task.state for task in result.tasks} == expected, seed
            assert result.state == ("failed" if {"failed", "upstream_failed"} & set(leaves) else "success")
    await store.close()


async def test_every_rule_and_upstreams_that_end_together_on_two_workers(service):
    service.write(f"""
        import itertools

        @task
        def ends(how):
            if how != "success":
                raise {{"failed": ValueError, "skipped": SkipTask}}[how]()

        with DAG("rules"):
            left, right = ({{how: ends.override(task_id=side + how)(how) for how in {ENDINGS}}} for side in "lr")
            for rule, a, b in itertools.product({TRIGGER_RULES}, left, right):
                [left[a], right[b]] >> EmptyOperator(task_id=f"{{rule}} {{a}} {{b}}", trigger_rule=rule)

        with DAG("eager"):
            slow = task.sensor(lambda: flag("late"), task_id="slow", deferrable=True, poke_interval=0.1)()
            quick = [ends("success"), ends("failed")]
            for rule in {TRIGGER_RULES}:
                [slow, *quick] >> EmptyOperator(task_id=rule, trigger_rule=rule)

        @task
        def meet(run_id, task_id):
            open(os.path.join(os.environ["FLAGS"], run_id + task_id), "w").close()
            while not (flag(run_id + "a") and flag(run_id + "b")):
                time.sleep(0.0005)
            return os.getppid()

        with DAG("together"):
            @task
            def join(workers, run_id):
                mark("joined", run=run_id)
                return len(set(workers))
            join([meet.override(task_id="a")(), meet.override(task_id="b", queue="other")()])
    """)
    await asyncio.gather(service.serve(), service.serve("--roles", "worker", "--queues", "other"))
    result = await service.run("rules")
    for rule, a, b in itertools.product(TRIGGER_RULES, ENDINGS, ENDINGS):
        assert result.task(f"{rule} {a} {b}").state == reference(rule, [a, b]).replace("run", "success"), (rule, a, b)

    run = await service.client.start("eager")

    async def only_the_undecided_wait():
        waiting = {task.task_id for task in (await service.client.result(run)).tasks if task.state == "pending"}
        return waiting == {"all_done", "all_done_min_one_success", "none_skipped"}

    await until(only_the_undecided_wait)
    service.raise_flag("late")
    assert (await service.client.wait(run)).task("all_done").state == "success"

    for _ in range(25):
        assert (await service.run("together")).task("join").result == 2
    assert len({mark["run"] for mark in service.marks("joined")}) == len(service.marks("joined")) == 25
