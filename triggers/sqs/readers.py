"""Those for whom a queue is read: watchers, which all see each message, and waits, of which one takes it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Protocol

from triggerer import TriggerEvent, current_wait

from .filter import Unreadable
from .queue import Message

MOST_CHARS = 512 * 1024  # With one more message of the greatest size, a wait's result can still be stored.


class Reading(Protocol):
    """What a trigger wants of its queue."""

    max_messages: int
    num_batches: int
    wait_time_seconds: int
    visibility_timeout: int | None
    deletes: bool

    def read(self, message: Message) -> list[TriggerEvent] | None: ...


def _unreadable(message: Message, error: Unreadable) -> str:
    return f"the message {message['MessageId']} cannot be read, and stays in the queue: {error}"


class Watcher:
    def __init__(self, trigger: Reading) -> None:
        self.trigger, self.wait = trigger, current_wait.get()
        self.id = self.wait.watcher or 0
        self.inbox: asyncio.Queue[TriggerEvent | Exception] = asyncio.Queue()
        self._unstored: set[asyncio.Future[list[Message] | None]] = set()

    def offer(self, messages: Sequence[Message]) -> tuple[list[Message], asyncio.Future[list[Message] | None]]:
        """The messages that it wants, and a future: those again once they are stored, or None if it stopped first."""
        wanted, events = [], []
        for message in messages:
            try:
                if (found := self.trigger.read(message)) is not None:
                    wanted.append(message)
                    events += found
            except Unreadable as error:
                self.wait.note(_unreadable(message, error), fault=True)
        stored: asyncio.Future[list[Message] | None] = asyncio.Future()

        async def confirm() -> None:
            if not stored.done():
                stored.set_result(wanted)

        if not events:
            stored.set_result(wanted)
            return wanted, stored
        self._unstored.add(stored)
        stored.add_done_callback(self._unstored.discard)
        events[-1].ack = confirm  # Events are stored in order.
        for event in events:
            self.inbox.put_nowait(event)
        return wanted, stored

    def close(self) -> None:
        for stored in self._unstored:
            if not stored.done():
                stored.set_result(None)


class Taker:
    """One wait. With `wake` it listens between its checks."""

    def __init__(self, trigger: Reading, wake: Callable[[], None] | None) -> None:
        self.trigger, self.wake = trigger, wake
        self.messages: list[Message] = []
        self.payloads: dict[str, list[object]] = {}  # By the id of their message.
        self.batches: set[asyncio.Task[bool]] = set()  # Of its messages; each tells whether deleting is safe.
        self.checking: asyncio.Future[None] | None = None
        self.remark = ""
        self.rounds = self.chars = 0

    @property
    def room(self) -> int:
        """How many messages it would take from the next answer."""
        return self.trigger.max_messages if self.rounds < self.trigger.num_batches and self.chars < MOST_CHARS else 0

    def events_of(self, message: Message) -> list[TriggerEvent]:
        try:
            return self.trigger.read(message) or []
        except Unreadable as error:
            self.remark = _unreadable(message, error)
            return []

    def take(self, messages: list[Message]) -> list[Message]:
        """Take those that it wants out of `messages`. Returns those that it wants and has no room for."""
        room, surplus = self.room, []
        for message in list(messages):
            if not (events := self.events_of(message)):
                continue
            if any(held["MessageId"] == message["MessageId"] for held in self.messages):
                # It came again, and only the latest receipt deletes it.
                next(held for held in self.messages if held["MessageId"] == message["MessageId"]).update(message)
            elif room > 0 and self.chars < MOST_CHARS:
                room -= 1
                self.chars += len(str(message))
                self.messages.append(message)
                self.payloads[message["MessageId"]] = [event.payload for event in events]
            else:
                surplus.append(message)
                continue
            messages.remove(message)
        self.rounds += bool(self.messages)
        return surplus

    def answer(self, fault: Exception | None = None) -> bool:
        """End the check that is under way, if there is one."""
        if self.checking is None or self.checking.done():
            return False
        self.checking.set_exception(fault) if fault else self.checking.set_result(None)
        return True
