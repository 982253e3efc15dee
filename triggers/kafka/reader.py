"""Reads Kafka topics from given offsets.

A reader assigns itself every partition and never joins its group, which only shows the lag. Members would split the
partitions, so that each wait or watcher saw a part of the messages, and every start would rebalance the others.
"""

from __future__ import annotations

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any

from triggerer import PassingFault, UsageError

from ..clients.tls import untrusted
from .cluster import Cluster, Partition
from .message import Row
from .settings import WAITS_GROUP, Settings

REQUEST_SECONDS = 20
FETCH_SECONDS = 3.0
MOST_RECORDS = 500
_NEVER_MS = 10**12


class Reader:
    """Any number of waits may share one, each with offsets of its own."""

    def __init__(self, consumer: Any, cluster: Cluster, settings: Settings, topics: Collection[str]) -> None:
        self._consumer, self.cluster, self.settings, self._topics = consumer, cluster, settings, topics
        self._looking, self._reading, self.committing = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._looked_at = -1.0
        self._ends: dict[Partition, int] = {}
        self._at: dict[Partition, int] = {}
        self._last_read: tuple[dict[Partition, int], list[Row], dict[Partition, int]] = {}, [], {}

    async def ends(self) -> dict[Partition, int]:
        """The next offset of every partition that exists now. Those who ask at the same time share the requests."""
        consumer, now = self._consumer, asyncio.get_running_loop().time
        asked_at = now()
        async with self._looking, _translated(self.settings):
            if self._looked_at > asked_at:
                return self._ends
            began = now()
            known = await self.cluster.partitions(self._topics)
            if known and not known <= consumer.assignment():  # It is told only of topics that exist.
                async with self._reading:
                    consumer.assign(known)
                    consumer.pause(*known)
                    self._at = {}
            self._ends, self._looked_at = dict(await consumer.end_offsets(known) if known else {}), began
            return self._ends

    async def read(
        self, offsets: dict[Partition, int], seconds: float, read_ahead: bool = False
    ) -> tuple[list[Row], dict[Partition, int]]:
        """Some messages from these offsets on, and the offsets after them, which also pass transactions' markers."""
        consumer = self._consumer
        async with self._reading, _translated(self.settings, seconds):
            if self._last_read[0] == offsets:
                return self._last_read[1:]
            for partition, offset in offsets.items():
                if self._at.pop(partition, None) != offset:
                    consumer.seek(partition, offset)
            consumer.resume(*offsets)
            try:
                batches = await consumer.getmany(*offsets, timeout_ms=seconds * 1000, max_records=MOST_RECORDS)
                self._at |= (after := {partition: await consumer.position(partition) for partition in offsets})
            finally:
                if not read_ahead:  # A fetch that waits for more would hold up the next reader.
                    consumer.pause(*offsets)
            rows: list[Row] = [
                (each.topic, each.partition, each.offset, each.timestamp_type, each.timestamp, each.key, each.value,
                 list(each.headers))
                for batch in batches.values()
                for each in batch
            ]  # fmt: skip
            if rows:
                self._last_read = dict(offsets), rows, after
            return rows, after

    async def committed(self, partitions: Collection[Partition]) -> dict[Partition, tuple[int, str]]:
        """The group's offset and its metadata, for the partitions that have one."""
        async with _translated(self.settings):
            return await self.cluster.committed(partitions) if partitions else {}

    async def commit(self, offsets: Mapping[Partition, tuple[int, str]]) -> None:
        if offsets:
            async with _translated(self.settings):
                await self.cluster.commit(offsets)


@asynccontextmanager
async def open_reader(
    conn_id: str, topics: Collection[str], fetch_seconds: float = 0.1, default_group: str = WAITS_GROUP
) -> AsyncIterator[Reader]:
    from aiokafka import AIOKafkaClient, AIOKafkaConsumer
    from aiokafka.errors import KafkaConnectionError

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It logs every retry, and the wait shows the fault.
    settings = Settings.of(conn_id, default_group)
    options = await settings.socket_options()
    common = {"bootstrap_servers": list(settings.servers), "request_timeout_ms": REQUEST_SECONDS * 1000, **options}
    client = AIOKafkaClient(metadata_max_age_ms=_NEVER_MS, **common)  # By itself it would ask about every topic.
    consumer = AIOKafkaConsumer(
        enable_auto_commit=False,
        auto_offset_reset="earliest",  # For an offset that the topic no longer has: pass over as little as possible.
        isolation_level=settings.isolation_level,
        fetch_max_wait_ms=int(min(fetch_seconds, REQUEST_SECONDS / 2) * 1000),
        fetch_max_bytes=8 * 1024 * 1024,
        retry_backoff_ms=250,
        **common,
    )
    try:
        async with _translated(settings, REQUEST_SECONDS):
            try:
                await client.bootstrap()
                await consumer.start()
            except KafkaConnectionError:
                await _find_cause(settings, options)
                raise
        yield Reader(consumer, Cluster(client, settings), settings, topics)
    finally:
        await asyncio.wait(list(map(asyncio.ensure_future, (consumer.stop(), client.close()))), timeout=2)


async def _find_cause(settings: Settings, options: dict[str, Any]) -> None:
    """aiokafka reports a wrong password or certificate as a broker that is away. One more connection tells which."""
    from aiokafka.conn import collect_hosts, create_conn

    if options["security_protocol"] != "PLAINTEXT":
        host, port, _ = collect_hosts(list(settings.servers))[0]
        (await create_conn(host, port, request_timeout_ms=REQUEST_SECONDS * 1000, **options)).close()


@asynccontextmanager
async def _translated(settings: Settings, more_seconds: float = 0) -> AsyncIterator[None]:
    from aiokafka import errors

    where = f"Kafka ({settings.conn_id})"
    try:
        async with asyncio.timeout(REQUEST_SECONDS + more_seconds):  # Several of aiokafka's calls retry for ever.
            yield
    except ssl.SSLCertVerificationError as error:
        raise untrusted(where, error) from None
    except (TimeoutError, errors.KafkaTimeoutError):
        raise PassingFault(f"{where} gave no answer in time") from None
    except errors.UnsupportedCodecError as error:
        raise UsageError(f"{where}: {error}; run: pip install 'aiokafka[lz4,snappy,zstd]'") from None
    except (OSError, errors.KafkaError) as error:
        kind = PassingFault if getattr(error, "retriable", True) else UsageError
        raise kind(f"{where}: {error}") from None
