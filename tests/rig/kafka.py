"""librdkafka's mock cluster on loopback. It speaks Kafka's protocol, and makes a topic on first use."""

import atexit
import functools
import json
import uuid

import confluent_kafka
import pytest

PARTITIONS = 4


class Kafka:
    def __init__(self):
        self._producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 3, "linger.ms": 1})
        self._members = {}
        self.port = next(iter(self._producer.list_topics(timeout=60).brokers.values())).port

    def connection(self, group, port=None, **extra):
        """The value of a `TRIGGERER_CONN_<ID>` variable. Underscores in a keyword stand for dots."""
        extra = {"bootstrap_servers": f"127.0.0.1:{port or self.port}", "group_id": group, **extra}
        extra = {"auto.offset.reset": "earliest"} | {name.replace("_", "."): value for name, value in extra.items()}
        return json.dumps({"conn_type": "kafka", "extra": extra})

    def new_topic(self):
        name = f"topic-{uuid.uuid4().hex[:12]}"
        self._producer.list_topics(name, timeout=60)
        return name

    def send(self, topic, *values, partition=0, **options):
        for value in values:
            self._producer.produce(topic, value, partition=partition, **options)
        assert self._producer.flush(60) == 0

    def _member(self, group):
        if group not in self._members:
            settings = {"bootstrap.servers": f"127.0.0.1:{self.port}", "group.id": group, "log_level": 3}
            self._members[group] = confluent_kafka.Consumer(settings)
            atexit.register(self._members[group].close)
        return self._members[group]

    def topics(self):
        return set(self._producer.list_topics(timeout=60).topics)

    def committed(self, group, topic):
        """The group's offset in each partition, or 0."""
        asked = [confluent_kafka.TopicPartition(topic, number) for number in range(PARTITIONS)]
        return [max(found.offset, 0) for found in self._member(group).committed(asked, timeout=60)]


@functools.cache
def shared_kafka():
    return Kafka()


@pytest.fixture(scope="session")
def kafka():
    return shared_kafka()
