"""One process of a pool, and the requests that it is working on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, Protocol, cast

from triggerer.roles.children.child import Child
from triggerer.roles.children.parents import Contents, Version
from triggerer.runtime.messages import (
    Call,
    Called,
    Done,
    Forget,
    Loaded,
    NameRuns,
    RunCallback,
    Spent,
    Step,
    StepBatch,
    Waiting,
)

QUICK = 0.003  # Steps as short as this pass through a few processes faster than through many.
Request = Step | Call | RunCallback | NameRuns
Output = Callable[[str], None]
Started = Callable[["PooledProcess"], None]


class Crashed(Exception):
    """The process died before it answered. The message says how."""


class Order(asyncio.Future[Any]):
    """A request, and in time its answer. Cancelling it stops its process, and it ends once that has stopped."""

    __slots__ = ("_stopping", "made", "output", "process", "request", "started", "version", "wanted")

    def __init__(
        self, loop: asyncio.AbstractEventLoop, request: Request, output: Output, started: Started | None
    ) -> None:
        super().__init__(loop=loop)
        self.request, self.output, self.started, self.made = request, output, started, loop.time()
        self.version: Version | None = None
        self.process: PooledProcess | None = None
        self.wanted = True

    def cancel(self, msg: Any = None) -> bool:
        was_wanted, self.wanted = self.wanted, False
        if self.process and not self.done():
            self.process.stop_batch()  # It may turn out to have run, or never to start.
        if not self.process or self.done():
            return super().cancel(msg)
        if not was_wanted:
            self.process.child.kill()
            return super().cancel(msg)
        self._stopping = asyncio.create_task(self.process.child.stop())
        self._stopping.add_done_callback(lambda _: self.cancel(msg))
        return True


class Pool(Protocol):
    """What a process needs of its pool."""

    loop: asyncio.AbstractEventLoop
    serve: Callable[[Child, Any], None]

    def put_back(self, orders: list[Order]) -> None: ...
    def learn(self, process: PooledProcess, order: Order, answer: Done | Called) -> None: ...
    def release(self, process: PooledProcess) -> None: ...


class PooledProcess:
    """A pooled process, with what it is doing."""

    def __init__(self, pool: Pool, child: Child, contents: Contents) -> None:
        self._pool, self.child, self.contents = pool, child, contents
        self.since = pool.loop.time()  # When it last became busy, or idle.
        self.loaded = self.waiting = False  # Whether it has its request's DAG file; whether it is in a wait.
        self.spent = False  # Whether its present request is its last.
        self._files = dict(contents.files)
        self._outdated: list[str] = []
        self.forget_outdated()
        self._order: Order | None = None
        self._batch: list[Order] = []
        child.on_message, child.before_output = self._hear, self.stop_batch
        child.exited.add_done_callback(self._died)

    @property
    def is_busy(self) -> bool:
        return bool(self._order or self._batch)

    def can_run(self, version: Version | None) -> bool:
        """A file that a parent has is never imported again."""
        return version is None or self._files.get(version.file, None if version.shared else version) is version

    def forget_outdated(self) -> None:
        for file in [file for file, version in self._files.items() if not version.current]:
            del self._files[file]
            self._outdated.append(file)

    def _send(self, request: Request | StepBatch) -> None:
        if self._outdated:
            self.child.send(Forget(self._outdated))
            self._outdated = []
        self.child.send(request)

    def take(self, order: Order) -> None:
        self._send(order.request)
        self.since = self._pool.loop.time()
        self._attend(order)

    def take_batch(self, orders: list[Order]) -> None:
        self.child.channel.allow(len(orders) - 1)
        self._send(StepBatch([cast(Step, order.request) for order in orders]))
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
            self._pool.learn(self, order, answer)
            if order.wanted:
                order.set_result(answer)
        current, *unstarted = orders[len(answers) :]
        self._attend(current)
        self._pool.put_back(unstarted)

    def _attend(self, order: Order) -> None:
        self._order, order.process, self.child.on_output = order, self, order.output
        self.loaded = bool(order.version and order.version.file in self._files)
        if order.started:
            order.started(self)

    def _hear(self, message: Any) -> None:
        self.stop_batch()
        order = self._order
        if type(message) is Done or type(message) is Called:
            self._order, self.loaded = None, True
            self.child.read_output(finish=True)
            if order and order.wanted:
                order.set_result(message)
                self._pool.learn(self, order, message)
                self._pool.release(self)
            else:
                self.child.kill()  # It was being stopped, and its code has unwound.
        elif type(message) is Waiting:
            self.waiting = message.active
        elif type(message) is Spent:
            self.spent = True
        elif type(message) is Loaded:
            self.loaded = True
            if order and order.version:
                self._files[order.version.file] = order.version
            if order and order.started and order.wanted:
                order.started(self)
        else:
            self._pool.serve(self.child, message)

    def _died(self, _: object) -> None:
        order, self._order = self._order, None  # Its answer may still be read, if it was the zygote that died.
        if order and order.wanted:
            order.set_exception(Crashed(self.child.death()))
