"""AwaitMessageSensor, and Kafka watchers on real nodes."""

import asyncio
import json
import os
import ssl

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from sensors import AwaitMessageSensor
from tests.rig import MODES, until
from tests.rig.kafka import PARTITIONS
from tests.rig.processes import of_living
from tests.sensors.conformance.gate import Gate
from tests.sensors.events.stored import WATCH, has_events, has_fault, holds, payloads
from triggerer import BaseOperator, FailTask, UsageError
from triggerer.testing import run_task, run_trigger
from triggers import AwaitMessageTrigger
from triggers.kafka.offsets import MOST_TAKEN, Mark
from triggers.kafka.reader import open_reader
from triggers.kafka.settings import WATCHERS_GROUP


@pytest.fixture
def topic(kafka, monkeypatch):
    """A new topic, and a default connection whose group has the same name."""
    name = kafka.new_topic()
    monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection(name))
    return name


def sense(topic, function=None, conf=None, **options):
    sensor = AwaitMessageSensor(task_id="t", topics=[topic], apply_function=function, timeout=0, **options)
    return run_task(sensor, conf=conf)


def order(number, message, field="order"):
    return json.loads(message.value()).get(field) == number and message.offset() + 100


def test_a_message_is_taken_once_and_one_that_was_passed_over_is_kept_for_its_own_wait(kafka, topic):
    def find(number, **options):
        return sense(topic, order, apply_function_args=[number], **options)

    kafka.send(topic, '{"order": 0}', '{"order": 1}', '{"order": 2}', '{"order": 3}')
    assert find(9).state == "failed" and find(2, commit_offset=False).result == 102
    assert kafka.committed(topic, topic)[0] == 0
    assert find(2, xcom_push_key="found").pushed == {"found": 102}
    assert kafka.committed(topic, topic)[0] == 3
    assert [find(number).result for number in (2, 1, 1, 0, 3)] == [None, 101, None, 100, 103]


@pytest.mark.parametrize("commit_offset", [True, False])
def test_a_task_that_waits_for_one_message_after_another_misses_none(kafka, topic, monkeypatch, commit_offset):
    class Follows(BaseOperator):
        def execute(self, context, got=()):
            trigger = AwaitMessageTrigger(topic, order, apply_function_args=[wanted[len(got)]], **options)
            self.defer(trigger, kwargs={"got": got}, timeout=600)

        def execute_complete(self, context, event, got):
            assert len(context["state"]) == 1
            return [*got, event] if len(got) == 3 else self.execute(context, [*got, event])

    async def sends_after_the_first_check(self):
        answer = await check(self)
        while unsent:
            kafka.send(topic, json.dumps({"order": unsent.pop(0)}))
        return answer

    wanted, unsent, check = [2, 1, 2, 3], [1, 2, 2, 3], AwaitMessageTrigger.check
    options = {"commit_offset": commit_offset, "poll_timeout": 3600}
    monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection(topic, auto_offset_reset="latest"))
    monkeypatch.setattr(AwaitMessageTrigger, "check", sends_after_the_first_check)
    assert run_task(Follows(task_id="t")).result == [101, 100, 102, 103]


async def test_the_retry_of_a_sensor_whose_method_raised_gets_the_same_message(service, kafka, topic):
    cases = [(mode, commit, kafka.new_topic()) for mode in MODES.values() for commit in (True, False)]
    for *_, name in cases:
        kafka.send(name, "first")
        kafka.send(name, "second")
    service.write(f"""
        from sensors import AwaitMessageSensor
        class Loads(AwaitMessageSensor):
            def execute_complete(self, context, event):
                assert context["try_number"] > 1
                return event
        with DAG("d", default_args=dict(retries=1, retry_delay=0)):
            for mode, commit, topic in {cases!r}:
                Loads(task_id=topic, topics=topic, commit_offset=commit, **mode)
    """)
    await service.serve(TRIGGERER_CONN_KAFKA_DEFAULT=kafka.connection(topic))
    assert [(task.result, task.try_number) for task in (await service.run("d")).tasks] == [("first", 2)] * 6


def test_the_function_gets_confluents_methods_and_the_context(kafka, topic):
    async def describe(message, conf):
        return [conf["n"], message.topic(), message.partition(), message.key(), message.headers(), message.timestamp()]

    kafka.send(topic, None, partition=2, key="k", headers={"h": "v"}, timestamp=1234)
    assert sense(topic, describe, {"n": 1}).result == [1, topic, 2, b"k", [("h", b"v")], (1, 1234)]


def test_an_error_in_the_function_fails_the_try_unless_a_later_message_matches(kafka, topic):
    def refuses(message):
        raise FailTask("not this one")

    kafka.send(topic, b"\xff not json")
    outcome = sense(topic, order, apply_function_args=[1])
    assert outcome.retryable and f"the message {topic}:0:0: test_kafka.py" in outcome.error
    assert not sense(topic, refuses).retryable
    assert "cannot load no.such" in sense(topic, "no.such").error
    kafka.send(topic, '{"id": 1}', "Grüße")
    by_hand = AwaitMessageTrigger(topic, order, apply_function_args=[1], apply_function_kwargs={"field": "id"})
    assert run_trigger(by_hand, timeout=600).result == 101
    assert sense(topic).result == "Grüße"


def test_a_backlog_of_many_fetches_is_read_to_its_end(kafka, topic):
    for partition in range(PARTITIONS):
        kafka.send(topic, *["{}"] * 700, partition=partition, key="k" * 500)
    kafka.send(topic, '{"order": 1}', partition=3)
    assert sense(topic, order, apply_function_args=[1]).result == 800


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"auto_offset_reset": "LATEST"}, "timeout of 0 s passed"),
        ({"auto_offset_reset": "error"}, "auto.offset.reset must be one of"),
        ({"sasl_kerberos_keytab": "x"}, "'sasl.kerberos.keytab', which is not offered"),
        ({"security_protocol": "SASL_SSL"}, "needs sasl.username"),
        ({"bootstrap_servers": ""}, "needs a host"),
    ],
)
def test_the_connections_settings_apply_or_are_refused(kafka, topic, monkeypatch, extra, words):
    monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection(topic, **extra))
    kafka.send(topic, "old")
    assert words in sense(topic).error


async def test_a_certificate_that_is_not_trusted_fails_the_try_and_a_trusted_one_gets_further(kafka, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    gate = Gate(kafka.port, open=True)
    async with await asyncio.start_server(gate._serve, "127.0.0.1", 0, ssl=context) as server:
        options = {"port": server.sockets[0].getsockname()[1], "security_protocol": "ssl"}
        monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection("tls", **options))
        with pytest.raises(UsageError, match="TLS with Kafka"):
            async with open_reader("kafka_default", ["a"]):
                pass
        with authority.cert_pem.tempfile() as path:
            monkeypatch.setenv("TRIGGERER_CONN_KAFKA_DEFAULT", kafka.connection("tls", ssl_ca_location=path, **options))
            async with open_reader("kafka_default", ["a"]) as reader:
                assert reader.settings.group == "tls"


@given(st.permutations(range(12)))
def test_waits_in_any_order_each_find_their_own_message_and_leave_nothing_behind(order):
    mark = Mark(0, 0)
    for offset in order:
        assert not mark.is_spent(offset)
        passed_over = next((each for each in range(offset) if not mark.is_spent(each)), None)
        mark = Mark.read(*mark.after(offset + 1, passed_over, offset).written())
        assert mark.is_spent(offset)
    assert mark.written() == (12, "triggerer 12")


def test_a_commits_metadata_stays_within_the_brokers_limit():
    mark = Mark(10**18, 10**18)
    for offset in range(10**18 + 1, 10**18 + 4 * MOST_TAKEN, 2):
        mark = mark.after(offset + 1, mark.floor, offset)
    assert len(mark.taken) == MOST_TAKEN and len(mark.written()[1]) < 4096


@pytest.mark.parametrize("kills", [2, pytest.param(5, marks=pytest.mark.slow)])
async def test_1000_messages_are_stored_once_across_kills_and_the_offset_never_leads(service, kafka, topic, kills):
    async def send(numbers):
        for n in numbers:
            await asyncio.to_thread(kafka.send, topic, str(n), partition=n % PARTITIONS)

    async def offsets_follow():
        committed = await asyncio.to_thread(kafka.committed, topic, topic)
        stored = {int(text) for text in await payloads(service, "a")}
        for partition, offset in enumerate(committed):
            assert stored.issuperset(range(partition, offset * PARTITIONS, PARTITIONS))
        return sum(committed) == 1000

    async def stored_more_than(count):
        await offsets_follow()
        return len(await payloads(service, "a")) > count

    service.write(WATCH + f"watch('a', AwaitMessageTrigger([{topic!r}]))")
    service.environment |= {"TRIGGERER_CONN_KAFKA_DEFAULT": kafka.connection(topic), "TRIGGERER_LEASE": "2"}
    share = 1000 // kills
    for start in range(0, 1000, share):
        node = await service.serve("--roles", "scheduler,triggerer")
        await send([start])
        await until(lambda start=start: stored_more_than(start))
        sending = asyncio.create_task(send(range(start + 1, start + share)))
        await until(lambda start=start: stored_more_than(start + 10), step=0)
        node.kill()
        await sending
        await offsets_follow()
    await service.serve("--roles", "scheduler,triggerer")
    await until(offsets_follow, step=0.2)
    assert sorted(map(int, await payloads(service, "a"))) == list(range(1000))


GROUP = """
import json
from sensors import AwaitMessageSensor
def even(message):
    if message.value() == b"not json" and flag("mended"):
        return -2
    return json.loads(message.value()) % 2 == 0 and message.value()
watch("even", AwaitMessageTrigger(TOPIC, even, poll_interval=0.2))
watch("late", AwaitMessageTrigger(TOPIC), queue="late")
with DAG("waits", default_args=dict(deferrable=True, poke_interval=600, poll_interval=0, kafka_config_id="waits")):
    for n in range(40):
        AwaitMessageSensor(task_id=f"t{n}", topics=TOPIC, apply_function=lambda m, n=n: m.value() == b"%d" % n and [n])
"""


async def test_readers_of_one_group_each_see_every_partition_and_an_error_holds_only_its_own(service, kafka, topic):
    service.write(WATCH + f"TOPIC = {topic!r}" + GROUP)
    service.environment["TRIGGERER_CONN_KAFKA_DEFAULT"] = kafka.connection(topic)
    service.environment["TRIGGERER_CONN_WAITS"] = kafka.connection(f"{topic}-waits", auto_offset_reset="latest")
    node = await service.serve("--slots", "2", TRIGGERER_CHECK_PROCESSES="4")
    run = await service.client.start("waits")
    await holds(service, "count(*) = 40 from task where state = 'deferred' and memory like '%kafka%'")
    by_process = of_living(lambda process: process.net_connections(), node.tree())
    sockets = [each for own in by_process for each in own if each.raddr[1:] == (kafka.port,)]
    assert len(sockets) <= 6

    kafka.send(topic, "not json")
    for partition in range(PARTITIONS):
        kafka.send(topic, *map(str, range(partition, 40, PARTITIONS)), partition=partition)
    assert [task.result for task in (await service.client.wait(run, timeout=60)).tasks] == [[n] for n in range(40)]
    await has_fault(service, "even", f"the message {topic}:0:0")
    assert list(map(int, await has_events(service, "even", 10))) == list(range(2, 40, 4))
    service.raise_flag("mended")
    assert list(map(int, await has_events(service, "even", 21)))[10:] == [-2, *range(0, 40, 4)]
    assert kafka.committed(topic, topic) == [0] * PARTITIONS

    await service.serve("--roles", "triggerer", "--queues", "late")
    assert len(await has_events(service, "late", 41)) == 41
    await until(lambda: kafka.committed(topic, topic) == [11, 10, 10, 10], step=0.2)


async def test_watchers_and_waits_never_move_each_other_past_a_message(service, kafka, topic, monkeypatch):
    monkeypatch.setenv("TRIGGERER_CONN_NO_GROUP", kafka.connection(None))
    for name in ("TRIGGERER_CONN_NO_GROUP", "TRIGGERER_CONN_KAFKA_DEFAULT"):
        service.environment[name] = os.environ[name]
    service.write(WATCH + f"watch('a', AwaitMessageTrigger({topic!r}))")
    service.write(WATCH + f"watch('b', AwaitMessageTrigger({topic!r}, kafka_config_id='no_group'))", "b.py")
    await service.serve("--roles", "scheduler,triggerer")
    kafka.send(topic, "first")
    await until(lambda: all(kafka.committed(group, topic)[0] for group in (topic, WATCHERS_GROUP)), step=0.2)
    assert [sense(topic, kafka_config_id=name).result for name in ("kafka_default", "no_group")] == ["first"] * 2

    service.write(WATCH + f"watch('new', AwaitMessageTrigger({topic!r}))", "new.py")
    await holds(service, "count(*) = 3 from watcher where memory like '%kafka%'")
    kafka.send(topic, "second")
    assert await has_events(service, "a", 2) == ["first", "second"]
    assert await has_events(service, "new", 1) == ["second"]
    await until(lambda: kafka.committed(WATCHERS_GROUP, topic)[0] == 2, step=0.2)
    assert [sense(topic).result for _ in range(2)] == ["second", None]
