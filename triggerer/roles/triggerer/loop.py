"""What a node knows of one loop's process, and of each wait that it runs."""

from __future__ import annotations

import asyncio

from triggerer.roles.children.child import Child
from triggerer.runtime.hosts.progress import open_cell
from triggerer.waits.records import Message

SAMPLE_SECONDS = 0.05


class Held:
    """What the node keeps of a wait that it has claimed. The rest is in the loop, and in the store."""

    __slots__ = ("id", "kind", "loop", "shareable")

    def __init__(self, wait_id: int, kind: str, shareable: bool) -> None:
        self.id, self.kind, self.shareable = wait_id, kind, shareable
        self.loop: Loop | None = None


class Loop:
    """One process with one event loop. It takes messages before it has started."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.size = 0
        self.child: Child
        self.cell: memoryview
        self.started = self.retired = False
        self.stopped = asyncio.Event()
        self.turns, self.still, self.empty = -1, 0.0, 0.0
        self.hung: int | None = None  # The token that it was running, if the node killed it for hanging.
        self.cpu: float | None = None
        self.line = ""
        self.named = False  # Whether the line of the present block has been asked for.
        self._early: list[Message] = []

    def send(self, message: Message) -> None:
        self.child.send(message) if self.started else self._early.append(message)

    def stalled_seconds(self) -> float:
        """How much of the last sample counts against a loop that made no progress: not its wait for a busy core."""
        runnable, cpu = self.child.activity()
        used, self.cpu = cpu - (cpu if self.cpu is None else self.cpu), cpu
        return min(used, SAMPLE_SECONDS) if runnable else SAMPLE_SECONDS

    def attach(self, child: Child) -> None:
        self.child, self.cell, self.started = child, open_cell(child.notes.fileno()), True
        while self._early:
            child.send(self._early.pop(0))
