"""The client that the API and the pages share."""

import asyncio
from datetime import timedelta
from typing import Any

from triggerer.client import Client
from triggerer.client.census import wait_counts_of
from triggerer.client.records import ServiceStatus, WaitCounts
from triggerer.roles.node import Node
from triggerer.store.database import Unavailable
from triggerer.web.access import expiry_of

_CONNECTIONS = 2
_MOST_TRIGGERS = 200
_QUERY_SECONDS = 20  # With the wait for a connection.


class NodeClient(Client):
    """Leaves connections free for the node's own work, and fails at once where a command would wait."""

    report_patience = 0.1
    report_lifetime = timedelta(seconds=1)

    def __init__(self, node: Node) -> None:
        super().__init__(settings=node.settings, database=node.lease.database)
        self._keyring = node.lease.keyring
        self._turns = asyncio.Semaphore(_CONNECTIONS)
        #: The commonest classes of triggers when the waits were last counted, for pages that need not count them.
        self.triggers: list[str] = []

    async def _fetch(self, name: str, *args: Any) -> list[Any]:
        try:
            async with asyncio.timeout(_QUERY_SECONDS), self._turns:
                return await (await self.database()).fetch(name, *args)
        except TimeoutError:
            raise Unavailable("no answer in time") from None

    async def overview(self) -> tuple[ServiceStatus, WaitCounts]:
        """`status(ended=False)` and `wait_counts()`, from one reading of the waits."""
        (status, census), [troubled] = await asyncio.gather(self._status(False), self._fetch("count_troubled"))
        return status, self._noted(wait_counts_of(census, *troubled))

    async def wait_counts(self) -> WaitCounts:
        return self._noted(await super().wait_counts())

    def _noted(self, counts: WaitCounts) -> WaitCounts:
        self.triggers = [kind.trigger for kind in counts.triggers[:_MOST_TRIGGERS]]
        return counts

    async def end_session(self, name: str) -> None:
        await self._fetch("end_session", name, expiry_of(name))

    async def has_ended(self, session: str) -> bool:
        return bool(await self._fetch("ended_session", session))
