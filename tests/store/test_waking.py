"""One commit takes a deferral to a loop, and one takes its event to a free slot that a claim would have given it."""

import pytest

from tests.rig import until
from tests.store.test_large_changes import MISCOUNTED

DAGS = """
class Flag(BaseTrigger):
    async def run(self):
        while not flag("fire"):
            await asyncio.sleep(0.02)
        yield TriggerEvent(1)

class Waits(BaseOperator):
    def execute(self, context):
        self.defer(Flag())

    def execute_complete(self, context, event):
        pass

def hold():
    while not flag("release"):
        time.sleep(0.02)

with DAG("waits"):
    Waits(task_id="waits", pool="p")
with DAG("holds"):
    task(hold, pool="p")()
"""
STATES = "select (trail).states::text[] from task where name = 'waits'"


@pytest.mark.parametrize(("slots", "then"), [(2, ["running", "success"]), (1, ["queued", "running", "success"])])
async def test_a_woken_task_is_queued_only_if_its_pool_is_full(service, slots, then):
    service.write(DAGS)
    await service.client.set_pool("p", slots)
    await service.serve()
    run = await service.client.start("waits")
    await service.reach("deferred")
    await service.client.start("holds")
    await service.reach("running")
    service.raise_flag("fire")
    await until(lambda: service.sql("select from task where name = 'waits' and state in ('queued', 'success')"))
    service.raise_flag("release")
    assert (await service.client.wait(run, timeout=60)).state == "success"
    [(states,)] = await service.sql(STATES)
    assert states[states.index("deferred") + 1 :] == then
    assert await service.sql(MISCOUNTED) == []


async def test_a_wait_is_claimed_in_the_commit_that_stores_it(service):
    service.write(DAGS)
    await service.client.set_pool("p", 1)
    await service.serve()
    claimed = "select w.xmin = t.xmin from trigger w join task t using (id) where w.node is not null"
    for count in range(1, 6):
        await service.client.start("waits")
        await until(lambda count=count: service.sql(f"select from ({claimed}) c having count(*) = {count}"))
    # A deferral that comes while the node is looking for others has to wait for its next look.
    assert sum(at_once for (at_once,) in await service.sql(claimed)) >= 3


async def test_a_claim_of_waits_that_the_database_refuses_fails_no_task(service):
    service.write(DAGS)
    await service.client.set_pool("p", 1)
    await service.serve()
    await service.sql("alter table trigger add constraint refused check (node is null)")
    run = await service.client.start("waits")
    await until(lambda: service.sql("select from task where state not in ('pending', 'queued', 'running')"))
    await service.sql("alter table trigger drop constraint refused")
    service.raise_flag("fire")
    assert (await service.client.wait(run)).state == "success"
