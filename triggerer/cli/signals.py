"""What signals do to a node."""

import os
import signal
from typing import Protocol

import anyio
import structlog

from triggerer.cli.command import INTERRUPTED
from triggerer.settings import Settings

log = structlog.get_logger()


class Node(Protocol):
    settings: Settings

    async def describe(self) -> None: ...


async def obey_signals(node: Node, stop: anyio.Event) -> None:
    """The first SIGINT or SIGTERM sets `stop`, and a second exits at once. SIGUSR2 logs what is going on."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGUSR2) as signals:
        async with anyio.create_task_group() as group:
            async for number in signals:
                if number == signal.SIGUSR2:
                    group.start_soon(node.describe)
                elif stop.is_set():
                    os._exit(INTERRUPTED)  # The zygote sees this, and kills every child.
                else:
                    log.info("stopping; a second signal exits at once", grace_period=node.settings.grace_period)
                    stop.set()
