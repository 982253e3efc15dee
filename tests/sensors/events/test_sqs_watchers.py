"""Watchers and waits on one queue, on real nodes."""

import asyncio
import threading

from tests.rig import until
from tests.rig.postgres import Postgres
from tests.rig.service import Service
from tests.sensors.events.queues import Queue
from tests.sensors.events.stored import WATCH, has_events, has_fault, holds, payloads

TAGGED = """
def tagged(*tags):
    return dict(message_filtering="jsonpath", message_filtering_config="tags[*]", message_filtering_match_values=tags)
"""


async def test_25_watchers_and_many_waits_share_one_loop_and_each_gets_what_it_matches(service, moto, front):
    queue = Queue(moto, VisibilityTimeout=600)
    queue.send("not json", {"tags": ["nobody"]}, {"tags": ["wait 0"]}, {"tags": ["all"]})
    queue.send(*({"tags": [n, (n + 1) % 25]} for n in range(25)))
    watchers = f"for n in range(25): watch(f'a{{n}}', SqsTrigger({queue.url!r}, **tagged(n, 'all')))"
    waits = f"""
from sensors import SqsSensor
with DAG("waits", default_args=dict(deferrable=True, poke_interval=600, sqs_queue={queue.url!r}, max_messages=1)):
    for n in range(10):
        SqsSensor(task_id=f"t{{n}}", **tagged(f"wait {{n // 2}}"))
"""
    service.write(WATCH + TAGGED + watchers + waits)
    await service.serve("--slots", "2", TRIGGERER_CONN_AWS_DEFAULT=front.connection())
    for n in range(25):
        assert {message["Body"] for message in await has_events(service, f"a{n}", 3)} == {
            '{"tags": ["all"]}',
            f'{{"tags": [{n}, {(n + 1) % 25}]}}',
            f'{{"tags": [{(n - 1) % 25}, {n}]}}',
        }
    await has_fault(service, "a0", "its body is not JSON")
    await until(lambda: queue.size() == 3, step=0.2)

    run = await service.client.start("waits")
    await service.reach("success", 1)  # Its message was received before it began, and is hidden for ten minutes.
    await service.reach("deferred", 9)
    queue.send(*({"tags": [f"wait {n // 2}"]} for n in range(1, 10)))
    result = await service.client.wait(run, timeout=60)
    assert len({task.result[0]["MessageId"] for task in result.tasks}) == 10
    await until(lambda: queue.size() == 2, step=0.2)
    assert front.most_receiving == 1
    assert (await service.sql("select count(*) from asset_event"))[0][0] == 75


async def test_no_watcher_loses_a_message_to_one_that_runs_elsewhere_or_sooner(service, moto):
    queue = Queue(moto, ".fifo", FifoQueue="true", ContentBasedDeduplication="true", VisibilityTimeout=3)
    queue.send(*map(str, range(30)), MessageGroupId="one")
    service.environment["TRIGGERER_CONN_AWS_DEFAULT"] = moto.connection()
    service.write(WATCH + f"watch('near', SqsTrigger({queue.url!r}))", "near.py")
    service.write(WATCH + f"time.sleep(3); watch('far', SqsTrigger({queue.url!r}), queue='far')", "far.py")
    await service.serve("--roles", "scheduler,triggerer")
    await until(lambda: queue.size() == 0, step=0.2)
    assert (len(await payloads(service, "near")), len(await payloads(service, "far"))) == (30, 0)

    await service.serve("--roles", "triggerer", "--queues", "far")
    for start in range(30, 60, 5):
        queue.send(*map(str, range(start, start + 5)), MessageGroupId="one")
    for asset in ("near", "far"):
        assert [message["Body"] for message in await has_events(service, asset, 60)] == list(map(str, range(60)))
    await until(lambda: queue.size() == 0, step=0.2)
    await holds(service, "not exists (select from parcel)")


async def test_a_message_stays_in_its_queue_while_the_database_is_away(tmp_path, moto, front):
    stopped = threading.Event()

    async def stop_first(operation, parameters, ask):
        answer = await ask(parameters)
        if b"ReceiptHandle" in answer.body and not stopped.is_set():
            await asyncio.to_thread(postgres.stop, "immediate")
            stopped.set()
        return answer

    queue, front.handle = Queue(moto, VisibilityTimeout=1), stop_first
    with Postgres() as postgres:
        async with Service(tmp_path, await postgres.new_database()) as service:
            service.write(WATCH + f"watch('a', SqsTrigger({queue.url!r}))")
            await service.serve("--roles", "scheduler,triggerer", TRIGGERER_CONN_AWS_DEFAULT=front.connection())
            queue.send("precious")
            await until(stopped.is_set)
            before = len(front.of("ReceiveMessage"))
            await until(lambda: queue.sizes() == (1, 0) and not front.receiving, step=0.2)
            assert not front.of("DeleteMessageBatch")
            assert len(front.of("ReceiveMessage")) <= before + 2  # More would send it to a queue for dead letters.
            postgres.start()
            await until(lambda: queue.size() == 0, step=0.2)
            assert [message["Body"] for message in await payloads(service, "a")] == ["precious"]


async def test_copies_for_a_watcher_that_never_runs_are_kept_no_longer_than_a_queue_could(service):
    database = await service.client.database()
    await service.sql("insert into watcher (asset, name, digest, source) values ('a', 'w', 'digest', 'queue')")
    await service.sql("select leave_parcels('queue', '{}', '{old,young}', '{1,2}')")
    await service.sql("update parcel set left_at = now() - interval '1 day' * case key when 'old' then 15 else 13 end")
    await database.value("prune", 0)
    assert [row["key"] for row in await service.sql("select key from parcel")] == ["young"]
