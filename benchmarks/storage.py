"""What a wait and a finished task take up in the database, and a node's connections. It needs no quiet machine."""

from tests.rig import until

TASKS_PER_RUN = 10
# Sized like a wait for an object: a key of usual length is its argument, and its result.
DAG = f"""
class Landed(BaseTrigger):
    def __init__(self, key):
        self.key = key

    async def run(self):
        while not flag("landed"):
            await asyncio.sleep(3)
        yield TriggerEvent(self.key)

class Wait(BaseOperator):
    def execute(self, context):
        key = f"s3://lake/orders/{{context['ds']}}/{{context['run_id']}}/{{self.task_id}}/_SUCCESS"
        self.defer(Landed(key), timeout=86400)

    def execute_complete(self, context, event):
        return event

with DAG("orders"):
    for number in range({TASKS_PER_RUN}):
        Wait(task_id=f"landed_{{number}}")
"""
SIZE = """
select sum(pg_total_relation_size(oid))::bigint from pg_class
where relkind = 'r' and relnamespace = 'triggerer'::regnamespace
"""
CONNECTIONS = """
select count(*) from pg_stat_activity where datname = current_database() and application_name like 'triggerer-%'
"""


async def measure(bench):
    waits = 2_000 if bench.quick else 20_000
    async with bench.service() as service:

        async def size():
            return (await service.sql(SIZE))[0][0]

        async def packed_size():
            await service.sql("vacuum full")
            return await size()

        async def reach(state):
            await service.reach(state, waits, timeout=600)

        service.write(DAG)
        await service.serve("--slots", "4", "--lease", "60")
        empty = await packed_size()
        await service.client.start_many("orders", [None] * (waits // TASKS_PER_RUN))
        await service.client.close()  # Its connections are not the node's.
        await reach("deferred")
        await until(lambda: all_owned(service), timeout=600)
        bench.record("Database per deferred wait, before any vacuum", (await size() - empty) / waits, "bytes")
        bench.record("Database per deferred wait, packed", (await packed_size() - empty) / waits, "bytes")
        service.raise_flag("landed")
        await reach("success")
        # A node keeps the connections that it has opened, so this is the most that it needed at once.
        bench.record("Connections of a node with every role", (await service.sql(CONNECTIONS))[0][0], "connections")
        bench.record("Database per finished task, packed", (await packed_size() - empty) / waits, "bytes")


async def all_owned(service):
    return not await service.sql("select 1 from trigger where node is null limit 1")
