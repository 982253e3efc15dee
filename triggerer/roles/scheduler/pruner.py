"""Asks the store to delete what is past its retention."""

import asyncio

from triggerer.roles.lease import Lease

PRUNE_SECONDS = 60.0
_LONGEST_RETENTION_DAYS = 365_000  # Much more would reach past the start of PostgreSQL's calendar.


async def prune(lease: Lease, retention_days: float) -> None:
    retention = min(retention_days, _LONGEST_RETENTION_DAYS) * 86400
    while True:
        [(more,)] = await lease.database.insist("prune", retention)
        await asyncio.sleep(0.05 if more else min(PRUNE_SECONDS, max(retention, 1)))
