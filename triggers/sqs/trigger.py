"""Waits for messages in an SQS queue. A message is deleted only after it is stored, and only if someone wants it."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import timedelta
from typing import Any, ClassVar

from triggerer import NotYet, PollingTrigger, TriggerEvent, UsageError, current_wait
from triggerer.sdk import Receipt, Taken, host, polls, source_id

from ..clients.aws import AWS_DRIVERS, DEFAULT_CONN_ID, Aws
from .filter import MessageFilter
from .queue import BATCH, LONGEST_POLL, Message, Queue
from .readers import Taker, Watcher
from .receiver import Receiver

_LONGEST_VISIBILITY = 12 * 3600


def _between(value: Any, name: str, least: int, most: int) -> int:
    number = int(value) if isinstance(value, str) and value.strip().isdecimal() else value  # A template gives text.
    if type(number) is not int or not least <= number <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}")
    return number


class SqsTrigger(PollingTrigger):
    """Fires with the list of messages that pass the filter. As a watcher, it makes an event of each such message."""

    drivers: ClassVar[dict[str, str | None]] = AWS_DRIVERS

    def __init__(
        self,
        sqs_queue: str,
        aws_conn_id: str | None = DEFAULT_CONN_ID,
        *,
        max_messages: int = 5,
        num_batches: int = 1,
        wait_time_seconds: int = 1,
        visibility_timeout: int | None = None,
        message_filtering: str | None = None,
        message_filtering_match_values: Any = None,
        message_filtering_config: str | None = None,
        delete_message_on_reception: bool = True,
        region_name: str | None = None,
        verify: bool | str | None = None,
        botocore_config: Mapping[str, Any] | None = None,
        poke_interval: float | timedelta = 60.0,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        self.conn_id = aws_conn_id
        self.queue = Queue.at(sqs_queue, Aws.of(aws_conn_id, region_name, verify, botocore_config))
        self.max_messages = _between(max_messages, "max_messages", 1, BATCH)
        self.num_batches = _between(num_batches, "num_batches", 1, 1000)
        self.wait_time_seconds = _between(wait_time_seconds, "wait_time_seconds", 0, LONGEST_POLL)
        self.visibility_timeout = visibility_timeout
        if visibility_timeout is not None:
            self.visibility_timeout = _between(visibility_timeout, "visibility_timeout", 0, _LONGEST_VISIBILITY)
        self.filter = MessageFilter(message_filtering, message_filtering_match_values, message_filtering_config)
        self.deletes = bool(delete_message_on_reception)
        self._wake: Callable[[], None] | None = None
        self._taker: Taker | None = None
        self._releasing: asyncio.Task[None] | None = None
        self._unstored: list[Message] = []

    def describe(self) -> str:
        return f"a message in the queue {self.queue.name}"

    def source(self) -> str | None:
        return self.queue.identity if polls(self) else None  # A subclass's own `run` would never read its parcels.

    def read(self, message: Message) -> list[TriggerEvent] | None:
        """A message's events, or None if it is not wanted. Raises `Unreadable`."""
        return [TriggerEvent(message, message["MessageId"])] if self.filter.matches(message.get("Body", "")) else None

    def watch(self, wake: Callable[[], None]) -> Callable[[], None]:
        self._wake = wake
        return self._leave

    def _leave(self) -> None:
        if taker := self._taker:
            self._taker = None
            self._releasing = Receiver.of(self.queue).remove_taker(taker)

    async def cleanup(self) -> None:
        if self._releasing:
            await self._releasing
        await self.queue.release(self._unstored)  # The event came second in an `AnyOf`, or after the wait had ended.

    async def check(self) -> TriggerEvent | NotYet:
        wait, repeats = current_wait.get(None), set[int]()
        while True:
            taker, messages = await self._receive()
            held = {self._fingerprint(message): message for message in messages}
            taken = {each for (each,) in await host().query("taken_messages", list(held))} if held and wait else set()
            if again := [held.pop(each) for each in taken]:  # An earlier wait had these, and its delete failed.
                self._unstored = list(held.values())
                await self._delete(taker, again)
            if held:
                break
            if taken <= repeats:
                return NotYet(taker.remark or f"the queue {self.queue.name} has no message that matches")
            repeats |= taken
        messages = list(held.values())
        payloads = [payload for message in messages for payload in taker.payloads[message["MessageId"]]]
        used_up = Taken(messages=tuple(held) if self.deletes else ())
        return TriggerEvent(payloads, ack=Receipt(used_up, functools.partial(self._acknowledge, taker, messages)))

    async def _receive(self) -> tuple[Taker, list[Message]]:
        taker = self._taker = self._taker or Taker(self, self._wake)
        try:
            await Receiver.of(self.queue).check(taker)
            if not taker.messages or self._taker is not taker:
                return taker, []
            self._unstored, taker.messages = taker.messages, []
            self._leave()
            return taker, self._unstored
        finally:
            taker.checking = None
            if not self._wake:
                self._leave()

    def _fingerprint(self, message: Message) -> int:
        return int(source_id(f"{self.queue.identity} {message['MessageId']}"), 16) % 10**18

    async def _acknowledge(self, taker: Taker, messages: list[Message]) -> None:
        self._unstored = []
        await self._delete(taker, messages)

    async def _delete(self, taker: Taker, messages: list[Message]) -> None:
        if all(await asyncio.gather(*map(asyncio.shield, taker.batches))) and self.deletes:
            await self.queue.delete(messages)

    async def stream(self) -> AsyncIterator[TriggerEvent]:
        receiver, watcher = Receiver.of(self.queue), Watcher(self)
        receiver.add_watcher(watcher)
        try:
            while not isinstance(item := await watcher.inbox.get(), Exception):
                yield item
            raise item
        finally:
            receiver.remove_watcher(watcher)
