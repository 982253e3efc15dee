"""The client that the API and the pages share."""

import asyncio
from datetime import timedelta
from typing import Any

from triggerer.client import Client
from triggerer.roles.node import Node

_CONNECTIONS = 2
_QUERY_SECONDS = 20


class NodeClient(Client):
    """Leaves connections free for the node's own work, and fails at once where a command would wait."""

    report_patience = 0.1
    report_lifetime = timedelta(seconds=1)

    def __init__(self, node: Node) -> None:
        super().__init__(settings=node.settings, database=node.lease.database)
        self._keyring = node.lease.keyring
        self._turns = asyncio.Semaphore(_CONNECTIONS)

    async def _fetch(self, name: str, *args: Any) -> list[Any]:
        async with self._turns:
            return await (await self.database()).fetch(name, *args, timeout=_QUERY_SECONDS)
