"""What `@dag` does with its function's arguments, and `@task` with a dict."""

import pytest

from sensors import AllOf, BashSensor
from tests.rig import until
from triggerer import DAG, BashOperator, EmptyOperator, dag, task
from triggerer.testing import run_task


@dag
def regional(team, region="eu", shards=1):
    task(lambda given, params: [team, given, region, params["region"]], task_id="reads")(f"to {region}")
    BashOperator(task_id="by_env", bash_command="echo $REGION", env={"REGION": region})
    BashOperator(task_id="in_code", bash_command=f"echo {region}")
    AllOf(task_id="in_a_part", sensors=[BashSensor(task_id="part", bash_command=f"echo {region}")])
    for shard in range(shards):
        EmptyOperator(task_id=f"shard {shard}")


def test_conf_overrides_the_defaults_of_a_dag_function():
    tasks, conf = regional("sales").task_dict, {"region": "us", "team": "other"}
    assert run_task(tasks["reads"], conf=conf).result == ["sales", "to us", "us", "us"]
    assert run_task(tasks["by_env"], conf=conf).result == "us"
    assert run_task(tasks["reads"]).result == ["sales", "to eu", "eu", "eu"]
    assert run_task(tasks["in_code"], conf={"region": "eu"}).result == "eu"


@pytest.mark.parametrize(
    ("name", "conf", "words"),
    [
        ("in_code", {"region": "us"}, "pass it through `env`"),
        ("in_a_part", {"region": "us"}, "pass it through `env`"),
        ("reads", {"shards": 2}, "changes the DAG's tasks"),
        ("reads", {"shards": "two"}, "cannot be interpreted as an integer"),
        ("reads", {"region": ["{{ ds }}"]}, "would be rendered as a template"),
    ],
)
def test_an_overridden_argument_becomes_neither_code_nor_another_graph(name, conf, words):
    assert words in run_task(regional("sales").task_dict[name], conf=conf).error


async def test_an_overridden_argument_reaches_deferred_checks_and_callbacks(service):
    service.write("""
        @dag
        def d(region="eu"):
            @task.sensor(deferrable=True, on_success_callback=lambda context: mark("told", region=region))
            def waits():
                return PokeReturnValue(True, region)
            waits()
        d()
    """)
    await service.serve()
    for conf, expected in (({"region": "us"}, "us"), (None, "eu")):
        assert (await service.run("d", conf)).tasks[0].result == expected
        await until(lambda expected=expected: service.marks("told", region=expected))


def test_multiple_outputs_pushes_each_item_under_its_key():
    async def later():
        return {"rows": 3}

    with DAG("d"):
        made = [task(each, task_id=each.__name__, multiple_outputs=True)() for each in (later, lambda: {"rows": 3})]
        wrong = task(lambda: [3], task_id="wrong", multiple_outputs=True)()
    assert [(found.result, found.pushed) for found in map(run_task, made)] == [({"rows": 3}, {"rows": 3})] * 2
    assert "must return a dict" in run_task(wrong).error
