"""A task that has started goes back to wait for an upstream task that was cleared."""

from tests.rig import until
from tests.store.test_large_changes import MISCOUNTED

CHAIN = """
class Gate(BaseSensorOperator):
    def poke(self, context):
        return flag("go")

    def execute_complete(self, context, event=None):
        mark("resumed")

with DAG("d"):
    first = task(lambda: None, task_id="first", pool="p")()
    first >> Gate(task_id="gate", deferrable={deferrable}, poke_interval=0.05, pool="p")
"""


async def test_it_leaves_its_slot_to_that_task(service):
    service.write(CHAIN.format(deferrable=True))
    client = service.client
    await client.set_pool("p", 1, include_deferred=True)
    await service.serve()
    run = await client.start("d")
    await service.reach("deferred")
    await client.clear(run, tasks=["first"])
    service.raise_flag("go")
    assert (await client.wait(run, timeout=60)).state == "success"
    assert len(service.marks("resumed")) == 1
    assert await service.sql(MISCOUNTED) == []


async def test_it_ends_and_is_reset_with_that_task_like_one_that_never_started(service):
    service.write(CHAIN.format(deferrable=False))
    client = service.client
    await client.set_pool("p", 1)
    node = await service.serve()
    run = await client.start("d")
    await until(lambda: service.sql("select from wait"))
    await client.mark(run, tasks=["first"], state="failed")
    await node.stop()
    await service.serve()
    await service.reach("upstream_failed")
    waits_left = len(await service.sql("select from wait"))
    assert (waits_left, await client.clear(run, tasks=["first"])) == (0, 2)
    service.raise_flag("go")
    assert (await client.wait(run, timeout=60)).state == "success"
