"""WebhookSensor, and signals as a watcher's events."""

import asyncio
import random
from decimal import Decimal

from tests.rig import MODES, until
from tests.sensors.events.stored import WATCH, has_events

DAGS = f"""
from sensors import WebhookSensor
for dag_id in ("daily", "other"):
    with DAG(dag_id):
        for name, mode in {MODES}.items():
            pace = 0.5 if name == "reschedule" else 600
            WebhookSensor(task_id=name, name="{{{{ conf.name }}}}", poke_interval=pace, **mode)

class Collects(BaseOperator):
    def execute(self, context):
        self.defer(WebhookTrigger("part", 600, early=True), kwargs=dict(parts=[]))
    def execute_complete(self, context, event, parts):
        if len(parts := [*parts, event]) < 3:
            self.defer(WebhookTrigger("part", 600, early=True), kwargs=dict(parts=parts))
        mark("collected", parts=parts)
        if context["try_number"] == 1:
            raise OSError("the first try fails")
with DAG("collects"):
    Collects(task_id="t", retries=1, retry_delay=0)

with DAG("many"):
    for n in range(40):
        WebhookSensor(task_id=f"t{{n}}", name=f"many/{{n % 2}}", deferrable=True, poke_interval=600)

watch("deploys", WebhookTrigger("deploy"))
"""


async def test_a_signal_reaches_all_who_wait_and_an_early_one_reaches_one_run_of_each_dag(service):
    async def results(run):
        return [task.result for task in (await client.wait(run, timeout=60)).tasks]

    service.write(WATCH + DAGS)
    await service.serve("--slots", "4")
    client = service.client

    assert await client.signal("early", {"total": Decimal("1.10")}, key="k")
    assert not await client.signal("early", "a repeat", key="k")
    for dag_id in ("daily", "other"):
        assert await results(await client.start(dag_id, {"name": "early"})) == [{"total": Decimal("1.10")}] * 3

    await client.signal("early", "too old")
    await service.sql("update signal set sent_at = now() - interval '8 days' where payload = '\"too old\"'")
    runs = await client.start_many("daily", [{"name": "early"}] * 2)
    await service.reach("deferred", 2)
    await service.reach("up_for_reschedule", 2)
    assert await service.count("success") == 6
    await client.signal("early", None)
    assert [await results(run) for run in runs] == [[None] * 3] * 2

    await client.signal("part", 1)
    await client.signal("part", 2)
    run = await client.start("collects")
    await service.reach("deferred", 1)
    await client.signal("part", 3)
    await client.wait(run, timeout=60)
    assert [mark["parts"] for mark in service.marks("collected")] == [[1, 2, 3]] * 2

    # With no announcement, as behind PgBouncer, and long before the next check.
    await service.sql("create or replace function hint(what text) returns void language sql as ''")
    run = await client.start("many")
    await service.reach("deferred", 40)
    await client.signal("many/0", "even")
    await service.reach("deferred", 20)
    await client.signal("many/1", "odd")
    assert await results(run) == ["even", "odd"] * 20

    for n in range(25):
        await client.signal("deploy", n)
    assert await has_events(service, "deploys", 25) == list(range(25))
    await until(lambda: service.sql("select from watcher where memory is not null"))


async def test_a_trial_in_the_foreground_leaves_a_kept_signal_for_the_service(service):
    file = service.write("from sensors import WebhookSensor\nwith DAG('d'): WebhookSensor(task_id='go', early=True)")
    await service.serve()
    await service.client.signal("go", 1)
    assert (await service.command("run", file)).returncode == 0
    assert (await service.run("d")).tasks[0].result == 1


async def test_a_signal_wakes_a_deferred_task_in_its_own_durable_commit(service):
    service.write(WATCH + DAGS)
    await service.serve("--roles", "scheduler,worker")
    run = await service.client.start("many")
    await service.reach("deferred", 40)
    sent = "select (send_signal('many/0', 'k', '1', '', '')).created, current_setting('synchronous_commit')"
    assert tuple((await service.sql(sent))[0]) == (True, "on")
    assert [task.result for task in (await service.client.result(run)).tasks] == [1, None] * 20


async def test_a_task_that_defers_again_and_again_gets_each_signal_once_in_order(service):
    service.write("""
        from triggers import WebhookTrigger
        class Repeats(BaseOperator):
            def execute(self, context):
                self.defer(WebhookTrigger("go"))
            def execute_complete(self, context, event):
                mark("got", n=event)
                if event < 299:
                    self.execute(context)
        with DAG("d"):
            Repeats(task_id="t")
    """)
    await service.serve()
    run = await service.client.start("d")
    pauses = random.Random(1)
    for n in range(300):
        await service.client.signal("go", n)
        await asyncio.sleep(pauses.uniform(0, 0.015))
    await service.client.wait(run, timeout=90)
    assert [mark["n"] for mark in service.marks("got")] == list(range(300))


async def test_a_late_question_from_a_wait_that_has_ended_uses_up_no_signal(service):
    service.write("""
        from triggers import WebhookTrigger
        class Late(WebhookTrigger):
            async def cleanup(self):
                while not flag("retrying"):
                    await asyncio.sleep(0.02)
                await self.check_many([self])
                mark("asked")
        class Retries(BaseOperator):
            def execute(self, context):
                if context["try_number"] == 1:
                    self.defer(Late("go"))
                mark("retrying")
                while not flag("asked"):
                    time.sleep(0.02)
                self.defer(WebhookTrigger("go"))
            def execute_complete(self, context, event):
                assert context["try_number"] == 2
                return event
        with DAG("d"):
            Retries(task_id="t", retries=1, retry_delay=0)
    """)
    await service.serve()
    for payload in ("first", "second"):
        await service.client.signal("go", payload, dag_id="d", run_id="r")
    run = await service.client.start("d", run_id="r")
    for moment in ("retrying", "asked"):
        await until(lambda: service.marks(moment))  # noqa: B023
        service.raise_flag(moment)
    assert (await service.client.wait(run, timeout=60)).tasks[0].result == "first"


async def test_a_task_that_waits_again_gets_the_next_signal_however_it_waits(service):
    service.write(f"""
        from sensors import WebhookSensor
        from triggers import AllOfTrigger, AnyOfTrigger, WebhookTrigger
        class Again(WebhookSensor):
            def execute_complete(self, context, event):
                context["state"][event] = None
                mark("got", task=self.task_id, n=event)
                return [*context["state"]] if event == "a3" else self.execute(context)
        class Pokes(Again):
            def poke(self, context):
                return super().poke(context) and super().poke(context)
        class Loses(BaseOperator):
            def execute(self, context, got=()):
                self.defer(WebhookTrigger("a"), kwargs=dict(got=got))
            def execute_complete(self, context, event, got):
                if event == "a2" and context["try_number"] == 1:
                    os._exit(1)
                return [*got, event] if event == "a3" else self.execute(context, [*got, event])
        class Either(BaseOperator):
            def execute(self, context, got=()):
                parts = dict(a=WebhookTrigger("a"), b=AllOfTrigger(dict(b=WebhookTrigger("b"))))
                self.defer(AnyOfTrigger(parts), kwargs=dict(got=got))
            def execute_complete(self, context, event, got):
                got = [*got, event["a"] if "a" in event else event["b"]["b"]]
                if len(got) == 4 and context["try_number"] == 1:
                    raise OSError("the first try fails")
                return sorted(got, key=lambda text: text[0]) if len(got) == 6 else self.execute(context, got)
        with DAG("d", default_args=dict(retries=1, retry_delay=0)):
            for mode, settings in {MODES!r}.items():
                Again(task_id=f"again {{mode}}", name="a", **settings)
                Pokes(task_id=f"pokes {{mode}}", name="a", **settings)
            Loses(task_id="loses")
            Either(task_id="either")
    """)
    await service.serve()
    sent = ["a1", "a2", "a3", "b1", "b2", "b3"]
    for payload in sent:
        await service.client.signal(payload[0], payload, dag_id="d", run_id="r")
    run = await service.client.start("d", run_id="r")
    results = {task.task_id: task.result for task in (await service.client.wait(run, timeout=60)).tasks}
    assert results == dict.fromkeys(results, sent[:3]) | {"either": sent}
    assert len(service.marks("got")) == 2 * len(MODES) * 3
