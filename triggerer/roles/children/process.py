"""One process of a pool, and the requests that it is working on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from triggerer.roles.children.child import Child
from triggerer.runtime.messages import Call, Called, Done, Loaded, RunCallback, Step, StepBatch, Waiting

if TYPE_CHECKING:
    from triggerer.roles.children.pool import ProcessPool

QUICK = 0.003  # Steps as short as this pass through a few processes faster than through many.
Request = Step | Call | RunCallback
Output = Callable[[str], None]
Started = Callable[["PooledProcess"], None]


class Crashed(Exception):
    """The process died before it answered. The message says how."""


class Order:
    """A request, from when it is made until it is answered."""

    __slots__ = ("answer", "made", "output", "process", "request", "started")

    def __init__(
        self, request: Request, output: Output, started: Started | None, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.request, self.output, self.started, self.made = request, output, started, loop.time()
        self.answer: asyncio.Future[Any] = loop.create_future()
        self.process: PooledProcess | None = None


class PooledProcess:
    """A pooled process, with what it is doing."""

    def __init__(self, pool: ProcessPool, child: Child, generation: int) -> None:
        self._pool, self.child, self.generation = pool, child, generation
        self.born = pool.loop.time()
        self.since = self.born  # When it last became busy, or idle.
        self.loaded = self.waiting = False  # Whether it has its request's DAG file; whether it is in a wait.
        self._files: set[str | None] = set()
        self._order: Order | None = None
        self._batch: list[Order] = []
        child.on_message, child.before_output = self._hear, self.stop_batch
        child.exited.add_done_callback(self._died)

    def take(self, order: Order) -> None:
        self.child.send(order.request)
        self.since = self._pool.loop.time()
        self._attend(order)

    def take_batch(self, orders: list[Order]) -> None:
        self.child.channel.allow(len(orders) - 1)
        self.child.send(StepBatch([cast(Step, order.request) for order in orders]))
        for order in orders:
            order.process = self
        self.since, self._batch = self._pool.loop.time(), orders
        self._late = self._pool.loop.call_later(QUICK, self.stop_batch)

    def stop_batch(self) -> None:
        """Settle the steps that are done, and give those that have not started back to the pool."""
        if not (orders := self._batch):
            return
        self._batch = []
        self._late.cancel()
        answers = self.child.channel.stop(len(orders) - 1)
        for order, answer in zip(orders, answers, strict=False):
            order.process = None
            self._pool.learn(self, answer)
            if not order.answer.done():
                order.answer.set_result(answer)
        current, *unstarted = orders[len(answers) :]
        self._attend(current)
        self._pool.put_back(unstarted)

    def _attend(self, order: Order) -> None:
        self._order, order.process, self.child.on_output = order, self, order.output
        self.loaded = bool((job := order.request.job) and job.file in self._files)
        if order.started:
            order.started(self)

    def _hear(self, message: Any) -> None:
        self.stop_batch()
        order = self._order
        if type(message) is Done or type(message) is Called:
            self._order, self.loaded = None, True
            self.child.read_output(finish=True)
            if order and not order.answer.done():
                order.answer.set_result(message)
                self._pool.learn(self, message)
                self._pool.release(self)
            else:
                self.child.kill()  # It was being stopped, and its code has unwound.
        elif type(message) is Waiting:
            self.waiting = message.active
        elif type(message) is Loaded:
            self.loaded = True
            self._files.add(message.file)
            if order and order.started and not order.answer.done():
                order.started(self)
        else:
            self._pool.serve(self.child, message)

    def _died(self, _: object) -> None:
        if self._order and not (answer := self._order.answer).done():
            answer.set_exception(Crashed(self.child.death()))
