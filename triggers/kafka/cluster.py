"""The requests for which aiokafka's consumer has no public call.

It would have the broker create a topic that it asks about, and it drops the cluster's id and a commit's metadata.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from triggerer import PassingFault, UsageError

from .settings import Settings

_COORDINATOR_TRIES = 8

Partition = tuple[str, int]
T = TypeVar("T")


class Cluster:
    def __init__(self, client: Any, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._coordinator: int | None = None
        self._brokers: list[int] = []  # In the order in which to ask them.
        self.id = ""  # Known once `partitions` has answered.

    async def partitions(self, topics: Collection[str]) -> set[Any]:
        """Those that exist now."""
        from aiokafka import TopicPartition, errors

        answer = await self._metadata(topics)
        # Brokers before 0.10.1 have no id.
        self.id = getattr(answer, "cluster_id", None) or ",".join(self._settings.servers)
        found: set[Any] = set()
        for code, topic, *_, partitions in answer.topics:
            if (error := errors.for_code(code)) is errors.TopicAuthorizationFailedError:
                raise UsageError(f"Kafka ({self._settings.conn_id}) does not let this user read the topic {topic!r}")
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError, errors.LeaderNotAvailableError):
                raise error(topic)
            found.update(TopicPartition(topic, number) for _, number, *_ in partitions)
        return found

    async def _metadata(self, topics: Collection[str]) -> Any:
        from aiokafka.errors import KafkaError
        from aiokafka.protocol.metadata import MetadataRequest

        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        known = [each.nodeId for each in self._client.cluster.brokers()]
        brokers = [node for node in dict.fromkeys(self._brokers + known) if node in known]
        for place, node in enumerate(brokers, 1):
            self._brokers = brokers[place:] + brokers[:place]  # If it hangs, the next look starts with another.
            try:
                answer = await self._client.send(node, request)
            except (KafkaError, OSError):
                continue
            self._brokers.insert(0, node)
            self._client.cluster.update_metadata(answer)
            return answer
        raise PassingFault(f"Kafka ({self._settings.conn_id}) cannot be reached")

    async def committed(self, partitions: Iterable[Partition]) -> dict[Partition, tuple[int, str]]:
        """The group's offset and its metadata, for the partitions that have one."""
        from aiokafka.protocol.commit import OffsetFetchRequest

        request = OffsetFetchRequest(self._settings.group, by_topic((each, each[1]) for each in partitions))
        return {
            (topic, number): (offset, text or "")
            for topic, entries in (await self._ask_coordinator(request)).topics
            for number, offset, text, _ in entries
            if offset >= 0
        }

    async def commit(self, offsets: Mapping[Partition, tuple[int, str]]) -> None:
        from aiokafka import errors
        from aiokafka.protocol.commit import OffsetCommitRequest

        entries = by_topic((each, (each[1], *written)) for each, written in offsets.items())
        try:  # As no member of the group, and for as long as the broker keeps offsets.
            await self._ask_coordinator(OffsetCommitRequest(self._settings.group, -1, "", -1, entries))
        except (errors.UnknownMemberIdError, errors.IllegalGenerationError, errors.RebalanceInProgressError):
            raise UsageError(
                f"Kafka takes no offsets for the group {self._settings.group!r} while another program is a member; "
                f"give the connection {self._settings.conn_id!r} a group.id of its own"
            ) from None

    async def _ask_coordinator(self, request: Any) -> Any:
        from aiokafka.errors import KafkaError

        for _ in range(_COORDINATOR_TRIES - 1):  # It may be moving, or loading the group's offsets.
            try:
                return await self._ask_once(request)
            except KafkaError as error:
                if not error.retriable:
                    raise
            await asyncio.sleep(0.25)
        return await self._ask_once(request)

    async def _ask_once(self, request: Any) -> Any:
        from aiokafka.client import CoordinationType
        from aiokafka.errors import for_code

        node, self._coordinator = self._coordinator, None
        if node is None:
            node = await self._client.coordinator_lookup(CoordinationType.GROUP, self._settings.group)
        answer = await self._client.send(node, request)
        codes = [getattr(answer, "error_code", 0), *(entry[-1] for _, entries in answer.topics for entry in entries)]
        if code := next(filter(None, codes), None):
            raise for_code(code)(f"for the group {self._settings.group!r}")
        self._coordinator = node
        return answer


def by_topic(entries: Iterable[tuple[Partition, T]]) -> list[tuple[str, list[T]]]:
    topics: dict[str, list[T]] = {}
    for (topic, _), entry in entries:
        topics.setdefault(topic, []).append(entry)
    return list(topics.items())
