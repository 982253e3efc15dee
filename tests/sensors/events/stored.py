"""What the store holds of assets and watchers."""

import contextlib

import asyncpg

from tests.rig import until
from triggerer import values
from triggerer.waits.checklog import read_check_log

WATCH = """
from triggers import AwaitMessageTrigger, FileChangesTrigger, PostgresNotifyTrigger, S3ChangesTrigger
from triggers import SqsTrigger, WebhookTrigger
def watch(name, trigger, **options):
    asset = Asset(name, watchers=[AssetWatcher(name="w", trigger=trigger, **options)])
    with DAG(name, schedule=asset, is_paused_upon_creation=True):
        EmptyOperator(task_id="t")
"""


async def payloads(service, asset):
    rows = await service.sql("select payload from asset_event where asset = $1 order by id", asset)
    return [values.decode(row[0]) for row in rows]


async def has_events(service, asset, count):
    """Wait for at least `count` events of an asset, and return the payloads of all."""

    async def enough():
        return len(found := await payloads(service, asset)) >= count and found

    return await until(enough, step=0.2)


async def holds(service, condition, *arguments):
    """Wait until an SQL condition is true."""

    async def true():
        return (await service.sql(f"select {condition}", *arguments))[0][0]

    await until(true, step=0.2)


async def has_fault(service, asset, words):
    """Wait until a fault with these words is on the record of an asset's watcher."""

    async def recorded():
        rows = await service.sql("select report from check_log join watcher w on task = w.wait where asset = $1", asset)
        return any(entry.fault and words in entry.reason for row in rows for entry in read_check_log(row[0]).entries)

    await until(recorded, step=0.2)


@contextlib.asynccontextmanager
async def events_blocked(service):
    """A store that has fallen behind: it takes no event while the block runs."""
    connection = await asyncpg.connect(service.url)
    try:
        await connection.execute("begin; lock triggerer.asset_event in share mode")
        yield
    finally:
        await connection.close()
