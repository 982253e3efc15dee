"""Gives a triggerer one more shared loop, up to one for each core, whenever a loop fills its core."""

import asyncio
import os
from collections import Counter

import structlog

from triggerer.roles.triggerer.supervisor import Supervisor

_FULL = 0.8  # Of a core. Under a CPU quota two loops each get less, so no third is added.
_FULL_SECONDS = 8  # Longer than a burst, or than the start of many waits.

log = structlog.get_logger()


async def use_every_core(supervisor: Supervisor) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    used: dict[str, float] = {}
    full: Counter[str] = Counter()
    while len(supervisor.sharing) < cores:
        await asyncio.sleep(1)
        for name in list(supervisor.sharing):
            if not (loop := supervisor.all.get(name)) or not loop.started:
                continue
            before, used[name] = used.get(name, 0), loop.child.activity()[1]
            full[name] = full[name] + 1 if used[name] - before > _FULL and loop.size > 1 else 0
            if full[name] >= _FULL_SECONDS:
                log.info("a loop fills its core, so half of its waits move to a new one", loop=name, waits=loop.size)
                await supervisor.split(loop)
                full.clear()
                break
