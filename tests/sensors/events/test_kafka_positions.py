"""Kafka positions are in the store, under the cluster's id, whatever becomes of the broker's offsets."""

import hashlib
import time

import pytest

from sensors import AwaitMessageSensor
from tests.rig import MODES, free_port, until
from tests.rig.kafka import PARTITIONS, Kafka
from tests.sensors.events.stored import WATCH, has_events, holds, payloads
from triggerer import BaseOperator
from triggerer.memory import encode_state
from triggerer.testing import run_task
from triggers import AwaitMessageTrigger
from triggers.kafka.reader import open_reader

DAGS = f"""
from sensors import AllOf, AnyOf, AwaitMessageSensor, PythonSensor
def wanted(message, conf):
    return conf.get("want") in (None, text := message.value().decode()) and text
class Resumes(AwaitMessageSensor):
    def execute_complete(self, context, event):
        return event
for name, mode in {MODES!r}.items():
    with DAG(name):
        AwaitMessageSensor(task_id="t", topics=TOPIC, apply_function=wanted, timeout=0, **mode)
with DAG("resumes"):
    Resumes(task_id="t", topics=TOPIC, apply_function=wanted, timeout=0, deferrable=True)
with DAG("part"):
    never = PythonSensor(task_id="never", python_callable=lambda: False)
    AllOf(task_id="t", sensors=[AwaitMessageSensor(task_id="m", topics=TOPIC), never], deferrable=True)
with DAG("either"):
    parts = [PythonSensor(task_id="p", python_callable=lambda: time.sleep(0.5) or True)]
    AnyOf(task_id="t", sensors=[*parts, AwaitMessageSensor(task_id="m", topics=TOPIC)], deferrable=True)
with DAG("long"):
    AwaitMessageSensor(task_id="t", topics=TOPIC, deferrable=True, poke_interval=1)
"""


@pytest.fixture
def topic(kafka, service, monkeypatch):
    name = kafka.new_topic()
    service.environment["TRIGGERER_CONN_KAFKA_DEFAULT"] = kafka.connection(name)
    monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection(name))
    service.write(f"TOPIC = {name!r}" + DAGS)
    return name


async def take(service, want=None, dag_id="deferrable"):
    return (await service.run(dag_id, {"want": want})).task("t").result


async def set_offsets(topic, offset, metadata=""):
    """Overwrite the group's offset in the first partition. With -1 it has none in any, as when they have expired."""
    async with open_reader("kafka_default", [topic]) as reader:
        ends = await reader.ends()
        await reader.commit({each: (offset, metadata) for each in ends if offset < 0 or each[1] == 0})


async def test_a_message_is_taken_once_in_every_mode_though_the_brokers_offsets_expire_or_go_back(
    service, kafka, topic
):
    kafka.send(topic, *"abcdefg")
    await service.serve()
    for count, dag_id in enumerate([*MODES, "resumes"], 1):
        assert await take(service, dag_id=dag_id) == "abcd"[count - 1]
        await until(lambda count=count: kafka.committed(topic, topic)[0] == count)
        await set_offsets(topic, -1 if count % 2 else 0)
    await service.client.start("part")
    await until(lambda: kafka.committed(topic, topic)[0] == 5)
    await set_offsets(topic, -1)
    assert await take(service) == "f"
    await holds(service, "count(*) = $1 from log_position", PARTITIONS)


async def test_a_message_is_taken_by_an_any_of_only_if_it_is_in_the_result(service, kafka, topic):
    kafka.send(topic, "a", "b")
    await service.serve()
    found = await take(service, dag_id="either")
    assert await take(service) == ("b" if "m" in found else "a")


async def test_a_position_is_stored_with_its_event_or_not_at_all(service, kafka, topic):
    await service.serve()
    await service.sql("alter table log_position add constraint refused check (taken is null)")
    kafka.send(topic, "a")
    assert (await service.run("deferrable")).task("t").state == "failed"
    await service.sql("alter table log_position drop constraint refused")
    assert await take(service) == "a"


async def test_a_message_that_was_passed_over_is_kept_for_a_day_by_our_clock(service, kafka, topic):
    kafka.send(topic, "old", timestamp=int(time.time() - 9 * 86400) * 1000)
    kafka.send(topic, "future", timestamp=int(time.time() + 9 * 86400) * 1000)
    kafka.send(topic, "last")
    await service.serve()
    assert [await take(service, want) for want in ("last", "old", "old")] == ["last", "old", None]
    await service.sql("update log_position set at = at - interval '25 hours'")
    assert await take(service, "future") is None


async def test_what_the_broker_has_from_before_is_taken_over_once(service, kafka, topic):
    kafka.send(topic, *"abcde")
    await set_offsets(topic, 4, "triggerer 1 2 3")
    await service.serve()
    assert await take(service, "none") is None
    await set_offsets(topic, -1)
    assert [await take(service) for _ in range(3)] == ["b", "e", None]


@pytest.mark.parametrize("change", ["read_to = read_to + 9, spent_to = spent_to + 9", "taken = taken + 1"])
async def test_a_topic_that_was_made_again_is_read_from_its_start(service, kafka, topic, change):
    kafka.send(topic, "a", "b")
    await service.serve()
    assert await take(service) == "a"
    await until(lambda: kafka.committed(topic, topic)[0] == 1)
    await set_offsets(topic, -1)  # The mock cannot delete a topic, so the store is made to remember another.
    await service.sql(f"update log_position set {change} where part = 0")
    assert [await take(service) for _ in range(2)] == ["a", "b"]


async def test_a_new_list_of_brokers_skips_nothing_and_another_cluster_starts_afresh(service, kafka, topic):
    def connection(servers):
        return kafka.connection(topic, bootstrap_servers=servers, auto_offset_reset="latest")

    own = f"127.0.0.1:{kafka.port}"
    service.write(WATCH + f"watch('a', AwaitMessageTrigger({topic!r}, commit_offset=False))", "watch.py")
    node = await service.serve(TRIGGERER_CONN_KAFKA_DEFAULT=connection(own))
    run = await service.client.start("long")
    await holds(service, "(select memory like '%kafka%' from task) and (select memory like '%kafka%' from watcher)")
    await node.stop()
    kafka.send(topic, "meanwhile")
    node = await service.serve(TRIGGERER_CONN_KAFKA_DEFAULT=connection(f"{own},127.0.0.1:{free_port()}"))
    assert (await service.client.wait(run, timeout=30)).task("t").result == "meanwhile"
    assert await has_events(service, "a", 1) == ["meanwhile"]
    await node.stop()

    (other := Kafka()).send(topic, "elsewhere")
    await service.serve(TRIGGERER_CONN_KAFKA_DEFAULT=other.connection(topic))
    assert await take(service) == "elsewhere"
    assert await has_events(service, "a", 2) == ["meanwhile", "elsewhere"]


def older_key(kafka, group, *more):
    return "kafka " + hashlib.sha256(repr(((f"127.0.0.1:{kafka.port}",), group, *more)).encode()).hexdigest()[:12]


def test_a_wait_goes_on_from_the_state_that_the_first_release_stored(kafka, topic):
    class Stored(BaseOperator):
        def execute(self, context):
            places = {f"{topic}:{n}": [0, 0, None] for n in range(PARTITIONS)} | {f"{topic}:0": [2, 0, 0]}
            context["state"][older_key(kafka, topic, [topic])] = [older_key(kafka, topic, None, [], {}), places, []]
            self.defer(AwaitMessageTrigger(topic), timeout=600)

        def execute_complete(self, context, event):
            return event, len(context["state"])

    kafka.send(topic, *"abc")
    assert run_task(Stored(task_id="t")).result == ("c", 1)


async def test_a_watcher_goes_on_from_the_first_releases_cursor_and_a_new_one_from_the_store(service, kafka, topic):
    kafka.send(topic, *"abc")
    service.write(WATCH + f"watch('a', AwaitMessageTrigger({topic!r}))")
    await service.serve("--roles", "scheduler")
    await holds(service, "count(*) = 1 from watcher")
    cursor = {older_key(kafka, topic): {"topics": [topic], "offsets": {f"{topic}:0": 2}}}
    await service.sql("update watcher set memory = $1", encode_state(cursor))
    await service.serve("--roles", "triggerer")
    await until(lambda: kafka.committed(topic, topic)[0] == 3, step=0.2)
    assert await payloads(service, "a") == ["c"]

    await set_offsets(topic, -1)
    service.write(WATCH + f"watch('new', AwaitMessageTrigger({topic!r}))", "new.py")
    await holds(service, "count(*) = 2 from watcher where memory like '%kafka%'")
    kafka.send(topic, "d")
    assert await has_events(service, "new", 1) == ["d"]


def test_a_misspelt_topic_is_named_and_not_created(kafka, topic):
    result = run_task(AwaitMessageSensor(task_id="t", topics=[f"{topic}x"], timeout=0))
    assert f"there is no topic '{topic}x'" in result.error
    kafka.send(topic, "a")
    assert run_task(AwaitMessageSensor(task_id="t", topics=[topic, f"{topic}y"], timeout=0)).result == "a"
    assert not {f"{topic}x", f"{topic}y"} & kafka.topics()
