"""Gathers the lines of triggers' logs, and sends them to the node in batches."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from triggerer.airflow.records import LogBatch
from triggerer.errors import Explained
from triggerer.host import host
from triggerer.waits.wait import Waits

_GATHER_SECONDS = 0.2
_MOST_CHARS = 32_000_000


class LogLines:
    """Any thread may add. While the logs cannot be written fast enough, lines are dropped, and memory stays bounded."""

    def __init__(self, waits: Waits) -> None:
        self._waits = waits
        self._batches: dict[int, LogBatch] = {}
        self._chars = self._dropped = 0
        self._sending = False
        self._lock = threading.RLock()

    def add(self, trigger_id: int, batch: Callable[[], LogBatch], line: str) -> None:
        with self._lock:
            if self._chars > _MOST_CHARS:
                self._dropped += 1
                return
            self._chars += len(line)
            self._batch(trigger_id, batch).lines.append(line)

    def end(self, trigger_id: int, batch: Callable[[], LogBatch]) -> None:
        with self._lock:
            self._batch(trigger_id, batch).ended = True

    def _batch(self, trigger_id: int, batch: Callable[[], LogBatch]) -> LogBatch:
        if not self._sending:
            self._sending = True
            if threading.current_thread() is threading.main_thread():
                self._start()  # At once, so that a loop that is stopping waits for it.
            else:
                self._waits.loop.call_soon_threadsafe(self._start)
        return self._batches.get(trigger_id) or self._batches.setdefault(trigger_id, batch())

    def _start(self) -> None:
        self._waits.keep(contextvars.Context().run(self._waits.sink.spawn, self._send(), 0))

    async def _send(self) -> None:
        while True:
            await asyncio.sleep(_GATHER_SECONDS)
            with self._lock:
                batches, dropped = list(self._batches.values()), self._dropped
                self._batches, self._chars, self._dropped, self._sending = {}, 0, 0, bool(batches)
            if dropped:
                print(
                    f"{dropped} lines of triggers' logs were dropped; they come faster than they can be written",
                    file=sys.__stderr__,
                )
            if not batches:
                return
            for start in range(0, len(batches), 500):
                with suppress(Explained):
                    await host().query("write", batches[start : start + 500])
