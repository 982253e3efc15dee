"""The one loop that receives from a queue for all the watchers and waits of a process.

SQS gives a message to one receiver, while a queue's watchers may run on other nodes, or be between two starts. So
before a message is deleted, each watcher here has stored its event, and each other one has a copy in the store (a
parcel), which it reads as if it had come from the queue.
"""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from triggerer import UsageError
from triggerer.sdk import host, source_id, values

from .queue import BATCH, LONGEST_POLL, Message, Queue
from .readers import Taker, Watcher

MOST_UNSETTLED = 20  # Batches that are received and not yet stored and deleted.
SETTLE_SECONDS = 1.0
LOOK_SECONDS = 5.0  # How long a check goes on through messages that it does not want.
PARCEL_SECONDS = 3.0
_REMEMBERED = 100
_USUAL_VISIBILITY = 30

log = logging.getLogger("trigger")

T = TypeVar("T")
Offers = dict[Watcher, asyncio.Future[list[Message] | None]]


class Receiver:
    def __init__(self, queue: Queue) -> None:
        self._queue, self._source, self._loop = queue, source_id(queue.identity), asyncio.get_running_loop()
        self._watchers: list[Watcher] = []
        self._takers: dict[Taker, None] = {}  # The longest wait first.
        self._tasks: set[asyncio.Task[Any]] = set()
        self._unsettled: dict[asyncio.Task[bool], float] = {}
        self._passed_over: dict[str, tuple[float, Message]] = {}  # Wanted by nobody here, and hidden until then.
        self._receiving = self._collecting = self._caught_up = self._listening = self._healthy = False
        self._parcels, self._opening = asyncio.Event(), asyncio.Lock()

    @staticmethod
    def of(queue: Queue) -> Receiver:
        key = asyncio.get_running_loop(), queue
        return _receivers.get(key) or _receivers.setdefault(key, Receiver(queue))

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := self._loop.create_task(work, context=contextvars.Context()))
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any] | None = None) -> None:
        self._tasks.discard(task)
        if not (self._tasks or self._watchers or self._takers) and _receivers.get((self._loop, self._queue)) is self:
            del _receivers[self._loop, self._queue]

    def _start(self) -> None:
        if not self._receiving:
            self._receiving = True
            self._spawn(self._receive())

    def add_watcher(self, watcher: Watcher) -> None:
        self._watchers.append(watcher)
        self._parcels.set()
        self._start()
        if not self._collecting:
            self._collecting = True
            self._spawn(self._collect())

    def remove_watcher(self, watcher: Watcher) -> None:
        self._watchers.remove(watcher)
        watcher.close()
        self._parcels.set()

    async def check(self, taker: Taker) -> None:
        """Return once the wait has its messages, or the queue has none for it now."""
        if taker not in self._takers:
            if taker.messages:
                return
            self._takers[taker] = None
            now = self._loop.time()
            if hidden := [each for until, each in self._passed_over.values() if until > now and taker.events_of(each)]:
                for message in hidden:
                    del self._passed_over[message["MessageId"]]
                self._spawn(self._queue.release(hidden))
        if self._listening:  # A long poll is under way, and would have answered if there were a message.
            return
        self._start()
        checking = taker.checking = self._loop.create_future()
        while not checking.done() and not (await asyncio.wait([checking], timeout=LOOK_SECONDS))[0]:
            if self._healthy and not taker.messages:
                checking.set_result(None)
        checking.result()

    def remove_taker(self, taker: Taker) -> asyncio.Task[None] | None:
        """Stop taking messages for a wait. Those that it holds go back, through the task that is returned."""
        self._takers.pop(taker, None)
        taker.answer()
        release = self._spawn(self._queue.release(taker.messages)) if taker.messages else None
        self._ended()
        return release

    async def _receive(self) -> None:
        try:
            while await self._may_receive():
                began, everyone = self._loop.time(), [each.trigger for each in self._watchers]
                everyone += [each.trigger for each in self._takers]
                # Receiving counts towards a queue's limit for dead letters, so ask for no more than can be used.
                most = BATCH if self._watchers else min(sum(taker.room for taker in self._takers), BATCH)
                self._listening = self._caught_up and not any(taker.checking for taker in self._takers)
                wait = LONGEST_POLL if self._listening else min(each.wait_time_seconds for each in everyone)
                asked = [each.visibility_timeout for each in everyone if each.visibility_timeout is not None]
                messages = await self._queue.receive(most, wait, visibility := max(asked, default=None))
                self._listening = False
                if messages and self._watchers and self._queue.name.endswith(".fifo"):
                    await self._open_parcels()  # They hold the messages that came before these.
                self._healthy = True
                self._caught_up = None not in [self._passed_over.pop(each["MessageId"], None) for each in messages]
                self._share_out(messages, _USUAL_VISIBILITY if visibility is None else visibility)
                if self._caught_up:  # A server that answers at once, or hides nothing, must not be asked in a spin.
                    await asyncio.sleep(began + 1 - self._loop.time())
        except Exception as fault:
            self._fail(fault)
        finally:
            self._receiving = self._caught_up = self._listening = self._healthy = False

    async def _may_receive(self) -> bool:
        """While the store is slow or away, messages are better left in the queue than received again and again."""
        while self._unsettled:
            oldest, since = next(iter(self._unsettled.items()))
            if len(self._unsettled) < MOST_UNSETTLED and self._loop.time() < since + SETTLE_SECONDS:
                break
            await asyncio.wait([oldest])
            self._unsettled.pop(oldest, None)
        await asyncio.sleep(0)  # A wait whose check has just ended leaves now.
        return bool(self._watchers or self._takers)

    def _fail(self, fault: Exception) -> None:
        """Receiving starts again with a wait's next check, or a watcher's next start, so it keeps to their pace."""
        for watcher in self._watchers:
            watcher.inbox.put_nowait(fault)
        for taker in list(self._takers):
            if taker.messages:
                self._finish(taker)
            elif not taker.answer(fault) and taker.wake and self._healthy:
                taker.wake()

    def _finish(self, taker: Taker) -> None:
        del self._takers[taker]
        if not taker.answer() and taker.wake:
            taker.wake()

    def _share_out(self, messages: list[Message], hidden_for: float) -> None:
        offers, left, surplus = {}, list(messages), set[str]()
        watched = set[str]()
        for watcher in self._watchers:
            wanted, offers[watcher] = watcher.offer(messages)
            watched.update(message["MessageId"] for message in wanted)
            if not watcher.trigger.deletes:
                self._remember(wanted, 0)
        if messages:
            batch = self._spawn(self._settle(messages, offers))
            self._unsettled[batch] = self._loop.time()
            batch.add_done_callback(lambda task: self._unsettled.pop(task, None))
        if not (self._watchers or self._takers):
            surplus = {message["MessageId"] for message in messages}
        for taker in list(self._takers):
            before = len(left)
            surplus.update(message["MessageId"] for message in taker.take(left))
            if len(left) < before:
                taker.batches.add(batch)
            if taker.messages and (self._caught_up or not taker.room):
                self._finish(taker)
            elif self._caught_up and taker.answer() and not taker.wake:
                del self._takers[taker]
        left = [message for message in left if message["MessageId"] not in watched]
        self._remember([message for message in left if message["MessageId"] not in surplus], hidden_for)
        if unused := [message for message in left if message["MessageId"] in surplus]:
            self._spawn(self._queue.release(unused))

    def _remember(self, messages: Sequence[Message], hidden_for: float) -> None:
        for message in messages:
            self._passed_over[message["MessageId"]] = self._loop.time() + hidden_for, message
        while len(self._passed_over) > _REMEMBERED:
            del self._passed_over[next(iter(self._passed_over))]

    async def _settle(self, messages: list[Message], offers: Offers) -> bool:
        """Returns whether every watcher of the queue, wherever it runs, now has the messages in the store."""
        served = await _stored(offers)
        try:
            bodies = [values.encode(message, "a message") for message in messages]
            with suppress(UsageError):  # In a unit test there is no store, and so no watcher.
                ids, keys = [watcher.id for watcher in served], [message["MessageId"] for message in messages]
                await host().query("leave_parcels", self._source, ids, keys, bodies)
        except Exception as error:
            log.warning("messages stay in the queue %s, and will come again: %s", self._queue.name, error)
            return False
        await self._delete(served)
        return True

    async def _delete(self, served: dict[Watcher, list[Message]]) -> None:
        deleting = {watcher: wanted for watcher, wanted in served.items() if wanted and watcher.trigger.deletes}
        done = {message["MessageId"]: message for wanted in deleting.values() for message in wanted}
        problem = await self._queue.delete(list(done.values()))
        for watcher in deleting:
            watcher.wait.note(problem or "messages have come", fault=bool(problem))

    async def _collect(self) -> None:
        unsubscribe = host().subscribe(f"parcel:{self._source}", self._parcels.set)
        try:
            while self._watchers:
                self._parcels.clear()
                try:
                    await self._open_parcels()
                except Exception as error:
                    log.warning("cannot read what was kept from the queue %s: %s", self._queue.name, error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._parcels.wait(), PARCEL_SECONDS)
        finally:
            self._collecting = False
            unsubscribe()

    async def _open_parcels(self) -> None:
        async with self._opening:
            while rows := await host().query("read_parcels", self._source, [each.id for each in self._watchers]):
                parcels = [(values.decode(body), addressees) for body, addressees in rows]
                theirs = {each: [message for message, to in parcels if each.id in to] for each in self._watchers}
                served = await _stored({watcher: watcher.offer(messages)[1] for watcher, messages in theirs.items()})
                await self._delete(served)
                if opened := [(each.id, message["MessageId"]) for each in served for message in theirs[each]]:
                    await host().query("drop_parcels", self._source, *map(list, zip(*opened, strict=True)))


async def _stored(offers: Offers) -> dict[Watcher, list[Message]]:
    """The watchers that have stored what they wanted of an offer, with that."""
    return {watcher: wanted for watcher, stored in offers.items() if (wanted := await stored) is not None}


_receivers: dict[tuple[asyncio.AbstractEventLoop, Queue], Receiver] = {}
