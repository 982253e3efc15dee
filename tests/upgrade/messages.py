"""Places in SQS, Kafka and a folder. The release takes "first" from each; today's code must take only "second"."""

import asyncio

from tests.rig import MODES, until
from tests.rig.kafka import shared_kafka
from tests.rig.moto import shared_moto
from tests.sensors.events.queues import Queue
from tests.upgrade.records import consumed
from tests.upgrade.runs import PATIENCE, PRELUDE, RUN, each_task, results, start, together, waits

SOURCE = """
AWS, KAFKA = dict(aws_conn_id="messages"), dict(kafka_config_id="kafka_waits")

def watch(name, trigger, text):
    with DAG(name, schedule=Asset(name, watchers=[AssetWatcher("w", trigger)])):
        task(lambda events: mark("events", asset=name, payloads=[text(each.payload) for each in events]), task_id="t")()

watch("sqs", triggers.SqsTrigger(QUEUES["watched"], **AWS), lambda message: message["Body"])
watch("kafka", triggers.AwaitMessageTrigger([TOPICS["watched"]], kafka_config_id="watched"), str)
watch("files", triggers.FileChangesTrigger(INBOX, poke_interval=0.5), lambda file: os.path.basename(file["path"]))

with DAG("sqs_part"):
    for name, mode in MODES.items():
        message = sensors.SqsSensor(task_id="message", sqs_queue=QUEUES[name], max_messages=1, **AWS)
        later = sensors.PythonSensor(task_id="later", python_callable=lambda: flag("sent"))
        sensors.AllOf(task_id=name, sensors=[message, later], **mode)

class TakesTwo(BaseOperator):
    def execute(self, context, got=()):
        self.defer(triggers.AwaitMessageTrigger([TOPICS["twice"]], commit_offset=False, **KAFKA), kwargs={"got": got})
    def execute_complete(self, context, event, got):
        return [*got, event] if got else self.execute(context, [event])

with DAG("kafka_twice"):
    TakesTwo(task_id="t")

with DAG("kafka_each_run"):
    for name, mode in MODES.items():
        sensors.AwaitMessageSensor(task_id=name, topics=[TOPICS[name]], **KAFKA, **mode)
"""
WATCHED = ("sqs", "kafka", "files")


class Messages:
    def __init__(self, service):
        self.service, self.inbox = service, service.folder / "inbox"

    def write(self):
        moto, self.kafka = shared_moto(), shared_kafka()
        self.queues = {name: Queue(moto, VisibilityTimeout=5) for name in (*MODES, "watched")}
        self.topics = {name: self.kafka.new_topic() for name in (*MODES, "watched", "twice")}
        self.inbox.mkdir()
        self.service.environment |= {
            "TRIGGERER_CONN_MESSAGES": moto.connection(),
            "TRIGGERER_CONN_KAFKA_WAITS": self.kafka.connection("upgrade-waits"),
            "TRIGGERER_CONN_WATCHED": self.kafka.connection("upgrade-watchers"),
        }
        urls = {name: queue.url for name, queue in self.queues.items()}
        names = f"QUEUES, TOPICS, INBOX = {urls!r}, {self.topics!r}, {str(self.inbox)!r}"
        self.service.write(PRELUDE + names + SOURCE, "messages.py")

    def send(self, text):
        for queue in self.queues.values():
            queue.send(text)
        for topic in self.topics.values():
            self.kafka.send(topic, text)
        (self.inbox / text).touch()

    async def leave(self, old):
        await asyncio.to_thread(self.send, "first")
        for dag_id in ("sqs_part", "kafka_twice", "kafka_each_run"):
            await start(old, dag_id)
        await each_task(old, "sqs_part", lambda row: waits(row) and '"acked":true' in (row["memory"] or ""))
        await each_task(old, "kafka_twice", lambda row: (row["state"], row["waits"]) == ("deferred", 2))
        assert (await old.call("wait", "kafka_each_run", RUN, timeout=PATIENCE))["state"] == "success"
        for asset in WATCHED:
            await consumed(self.service, asset, 1)
        await until(lambda: asyncio.to_thread(self._all_are_acknowledged), PATIENCE, 0.5)

    def _all_are_acknowledged(self):
        commits = [self.kafka.committed("upgrade-waits", self.topics[mode])[0] for mode in MODES]
        return all(commits) and not any(queue.size() for queue in self.queues.values())

    async def finish(self):
        await self.service.client.start("kafka_each_run", run_id="new")
        await asyncio.to_thread(self.send, "second")
        self.service.raise_flag("sent")
        await together(self._sqs_part(), self._kafka(), *map(self._watcher, WATCHED))

    async def _sqs_part(self):
        for mode, found in (await results(self.service, "sqs_part")).items():
            assert [message["Body"] for message in found["message"]] == ["first"], mode
            assert self.queues[mode].size() == 1, mode

    async def _kafka(self):
        assert await results(self.service, "kafka_twice") == {"t": ["first", "second"]}
        assert await results(self.service, "kafka_each_run", "new") == dict.fromkeys(MODES, "second")

    async def _watcher(self, asset):
        assert await consumed(self.service, asset, 2) == ["first", "second"], asset
