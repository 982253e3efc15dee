"""Which runs a signal reaches, and what its sender is told."""

import json

import aiohttp
import pytest

from tests.rig import MODES, until
from tests.sensors.events.stored import WATCH, has_events
from triggerer import UsageError

SIGNAL_TOKEN = "the-signal-t0ken-of-the-tests"
WAITS = 3 * len(MODES)
DAGS = f"""
from sensors import AnyOf, WebhookSensor
class Pokes(WebhookSensor):
    def poke(self, context):
        return super().poke(context)
def waits(name, **more):
    for mode, settings in {MODES}.items():
        settings |= dict(poke_interval=0.2, **more)
        WebhookSensor(task_id=mode, name=name, **settings)
        Pokes(task_id=f"pokes {{mode}}", name=name, **settings)
        AnyOf(task_id=f"any {{mode}}", sensors=[WebhookSensor(task_id="part", name=name)], **settings)
"""


async def results(service, run):
    tasks = (await service.client.wait(run, timeout=60)).tasks
    return {task.result["part"] if isinstance(task.result, dict) else task.result for task in tasks}


async def waiting(service, count):
    """Until that many waits have made a check and found nothing."""

    async def checked():
        return sum("no signal" in wait.reason for wait in (await service.client.waits()).items) == count

    await until(checked, 30, step=0.3)


@pytest.mark.parametrize("name", ["approved", "{{ params.verb }}d"])
async def test_a_late_signal_under_a_constant_name_does_not_release_the_next_run(service, name):
    service.write(f"{DAGS}\nwith DAG('d', params=dict(verb='approve')): waits({name!r})")
    await service.serve()
    await service.client.signal("approved", "late for an earlier run")
    run = await service.client.start("d")
    await waiting(service, WAITS)
    await service.client.signal("approved", "meant")
    assert await results(service, run) == {"meant"}


async def test_a_signal_may_come_before_its_wait_and_under_a_templated_name_before_its_run(service):
    service.write(f"""{DAGS}
with DAG("constant", is_paused_upon_creation=True): waits("approved")
with DAG("templated"): waits("approve-{{{{ conf.version }}}}")
""")
    await service.serve()
    client = service.client
    run = await client.start("constant")
    await client.signal("approved", "before the wait")
    await client.signal("approve-1", "before the run")
    await client.unpause("constant")
    assert await results(service, run) == {"before the wait"}
    assert await results(service, await client.start("templated", {"version": 1})) == {"before the run"}


async def test_a_cleared_wait_needs_a_new_signal_and_a_retry_keeps_its_own(service):
    service.write(f"""{DAGS}
class FailsOnce(WebhookSensor):
    def execute_complete(self, context, event):
        assert context["try_number"] % 2 == 0
        return event
with DAG("d") as dag:
    waits("approve-{{{{ run_id }}}}")
    for mode, settings in {MODES}.items():
        FailsOnce(task_id=f"retries {{mode}}", name="approve-{{{{ run_id }}}}", retries=1, retry_delay=0, poke_interval=0.2, **settings)
    below = list(dag.task_dict.values())
    PythonOperator(task_id="job", python_callable=lambda: "meant") >> below
""")  # noqa: E501
    await service.serve()
    client = service.client
    run = await client.start("d", run_id="r")
    await client.signal("approve-r", "for the old job")
    await client.signal("approve-r", "for the old job")
    assert await results(service, run) == {"for the old job", "meant"}
    await client.clear(run, tasks=["job"], downstream=True)
    await waiting(service, WAITS + len(MODES))
    await client.signal("approve-r", "meant")
    assert await results(service, run) == {"meant"}


async def test_a_sender_can_name_the_dag_and_the_run(service):
    service.write(f"""{WATCH}{DAGS}
for dag_id in ("a", "b"):
    with DAG(dag_id):
        for name, mode in {MODES}.items():
            WebhookSensor(task_id=name, name="approved", poke_interval=0.2 if name == "reschedule" else 600, **mode)
watch("approvals", WebhookTrigger("approved"))
""")
    node = await service.serve(TRIGGERER_SIGNAL_TOKEN=SIGNAL_TOKEN)
    client = service.client
    runs = [await client.start(dag_id, run_id=run_id) for dag_id, run_id in ("a1", "a2", "a3", "b1")]
    await waiting(service, 12)

    assert (await client.signal("approved", "python", "same", dag_id="a", run_id="1")).woke == 3
    flags = "--payload", '"cli"', "--key", "same", "--dag", "a", "--run-id", "2"
    assert (await service.command("signal", "approved", *flags)).stdout == "sent; it woke 3 waits\n"
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {SIGNAL_TOKEN}"}) as http:
        reply = await http.post(f"http://127.0.0.1:{node.port}/api/signals/approved?dag_id=b", json="http")
        assert await reply.json() == {"name": "approved", "created": True, "woke": 3, "nearest": None}
    assert not await client.signal("approved", "again", "same", dag_id="a", run_id="1")
    await client.signal("approved", "ahead", dag_id="a", run_id="4")
    runs.append(await client.start("a", run_id="4"))
    third = runs.pop(2)
    assert [await results(service, run) for run in runs] == [{"python"}, {"cli"}, {"http"}, {"ahead"}]

    assert (await client.signal("approved", "all")).woke == 3 + 1
    assert await results(service, third) == {"all"}
    assert await has_events(service, "approvals", 1) == ["all"]
    with pytest.raises(UsageError, match="no DAG 'aprovals'; did you mean 'approvals'"):
        await client.signal("approved", dag_id="aprovals")
    with pytest.raises(UsageError, match="name the DAG too"):
        await client.signal("approved", run_id="1")


async def test_a_sender_learns_how_many_waits_it_woke_and_the_nearest_name(service):
    service.write(f"{DAGS}\nwith DAG('d'): waits('approve-ok')")
    await service.serve()
    run = await service.client.start("d")
    await waiting(service, WAITS)
    said = (await service.command("signal", "aprove-ok")).stdout
    assert said == "sent; it woke 0 waits. The nearest name that is waited for is 'approve-ok'\n"
    as_json = json.loads((await service.command("signal", "Approve-ok", "--json")).stdout)
    assert as_json == {"name": "Approve-ok", "created": True, "woke": 0, "nearest": "approve-ok"}
    unlike = await service.client.signal("zebra")
    assert (bool(unlike), unlike.woke, unlike.nearest) == (True, 0, None)

    assert (await service.client.signal("approve-ok", 1)).woke == WAITS
    assert await results(service, run) == {1}
    assert (await service.client.signal("approve-ok")).woke == 0
    assert (await service.client.signal("aprove-ok")).nearest is None


async def test_a_signal_that_comes_second_stays_though_a_poke_has_seen_it(service):
    service.write(f"""{DAGS}
class Twice(AnyOf):
    def execute_complete(self, context, event):
        context["state"]["got"] = got = [*context["state"].get("got", []), *event.values()]
        mark("ended", task=self.task_id)
        return got if len(got) == 2 else self.execute(context)
class Second(WebhookSensor):
    def poke(self, context):
        if found := super().poke(context):
            mark("seen", task=context["task_id"])
        return flag("second may pass") and found
with DAG("d"):
    for mode, settings in {MODES}.items():
        Twice(task_id=mode, sensors=[Pokes(task_id="a"), Second(task_id="b")], poke_interval=0.2, timeout=20, **settings)
""")  # noqa: E501
    await service.serve()
    run = await service.client.start("d")
    for name, moment in ("b", "seen"), ("a", "ended"):
        await service.client.signal(name, name)
        await until(lambda: all(service.marks(moment, task=mode) for mode in MODES))  # noqa: B023
    service.raise_flag("second may pass")
    assert [task.result for task in (await service.client.wait(run, timeout=60)).tasks] == [["a", "b"]] * len(MODES)


async def test_the_nearest_name_is_found_among_many_wherever_the_typo_is(service):
    service.write("""
        from sensors import WebhookSensor
        with DAG("d"):
            for n in range(600):
                WebhookSensor(task_id=f"approve-{n}", deferrable=True)
    """)
    await service.serve()
    await service.client.start("d")
    await until(lambda: service.sql("select from awaited_signal having count(*) = 600"))
    for typo in ("Approve-345", "pprove-345", "aprove-345", "approve-345 "):
        assert (await service.client.signal(typo)).nearest == "approve-345"
