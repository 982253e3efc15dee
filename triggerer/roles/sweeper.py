"""Asks the store to do what time alone brings about: takeovers, retries and overdue waits. Every node does."""

from collections.abc import Callable

from triggerer.roles.lease import Lease


async def sweep(lease: Lease, tasks_queued: Callable[[], None]) -> None:
    while True:
        [(pause, queued)] = await lease.call("sweep")
        if queued:
            tasks_queued()
        await lease.sweeps.wait(lease.poll_seconds if pause is None else min(max(pause, 0) + 0.001, lease.poll_seconds))
