"""What only a real node shows: slots, and the sharing of requests between tasks."""

from aiohttp import web

from tests.rig import MODES, until
from tests.rig.standin import StandIn

DAGS = """
from sensors import HttpSensor, S3KeySensor

with DAG("waits"):
    for number in range(50):
        HttpSensor(task_id=f"job_{number}", endpoint="job", deferrable=True, poke_interval=1,
                   response_check=lambda response, task_id: task_id in response.json())
        S3KeySensor(task_id=f"key_{number}", bucket_key=f"s3://lake/in/{number}", deferrable=True, poke_interval=1)

with DAG("ordinary"):
    task(lambda: "ran", task_id="work")()
"""


async def test_deferred_waits_hold_no_slot_and_share_their_requests(service, standin):
    done = []
    with StandIn() as api:
        api.intercept = lambda request: web.json_response(done)
        service.write(DAGS)
        connections = {"TRIGGERER_CONN_HTTP_DEFAULT": api.url, "TRIGGERER_CONN_AWS_DEFAULT": standin.connection()}
        await service.serve("--slots", "1", **connections)
        run = await service.client.start("waits")
        await service.reach("deferred", 100)
        assert (await service.run("ordinary")).task("work").result == "ran"
        assert await service.count("deferred") == 100

        async def cost_of_three_listings():
            before = standin.counts.copy(), api.requests
            await until(lambda: standin.counts["LIST"] >= before[0]["LIST"] + 3)
            return (standin.counts - before[0])["HEAD"], api.requests - before[1]

        await until(lambda: standin.counts["LIST"] >= 3)
        heads, gets = await cost_of_three_listings()
        assert heads < 25 and gets < 25, "alone they would take 150 each"

        done += [f"job_{number}" for number in range(50)]
        standin.put("lake", *(f"in/{number}" for number in range(50)))
        result = await service.client.wait(run, timeout=90)
    assert result.state == "success"
    assert result.task("key_7").result == [{"Bucket": "lake", "Key": "in/7", "Size": 4}]


async def test_a_retry_after_a_quiet_prefix_was_half_used_starts_afresh(service, standin):
    service.write(f"""
        from sensors import S3KeysUnchangedSensor

        class Moves(S3KeysUnchangedSensor):
            def execute_complete(self, context, event):
                if context["try_number"] == 1:
                    mark("moving")
                    while not flag("moved"):
                        time.sleep(0.05)
                    raise OSError("the disk is full")
                return [each["Key"] for each in event]

        class Pokes(Moves):
            def poke(self, context):
                return super().poke(context)

        with DAG("d", default_args=dict(retries=1, retry_delay=0, allow_delete=False, inactivity_period=0.1)):
            for kind in (Moves, Pokes):
                for name, mode in {MODES!r}.items():
                    kind(task_id=kind.__name__ + name, bucket_name="lake", prefix="in/", poke_interval=0.1, **mode)
    """)
    standin.put("lake", "in/a", "in/b")
    await service.serve(TRIGGERER_CONN_AWS_DEFAULT=standin.connection())
    run = await service.client.start("d")
    await until(lambda: len(service.marks("moving")) == 6)
    standin.delete("lake", "in/a")
    service.raise_flag("moved")
    result = await service.client.wait(run, timeout=90)
    assert [(task.result, task.error) for task in result.tasks] == [(["in/b"], None)] * 6
