"""A client's connection to the database, and its secret key."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

from triggerer import settings as configuration
from triggerer.errors import UsageError
from triggerer.settings import Settings
from triggerer.store.database import Database, Refused, Unavailable, open_database
from triggerer.store.keys import Keyring

_PATIENCE = 30.0


class Session:
    """With no `database_url`, the settings come from the environment, as they do for the command."""

    def __init__(
        self, database_url: str | None = None, *, settings: Settings | None = None, database: Database | None = None
    ) -> None:
        self.settings = settings or configuration.load(database_url=database_url)
        self._database = database
        self._keyring: Keyring | None = None
        self._stack = AsyncExitStack()
        self._opening = asyncio.Lock()

    async def database(self) -> Database:
        if self._database is None:
            async with self._opening:
                if self._database is None:
                    self._database = await self._stack.enter_async_context(open_database(self.settings))
                    self._stack.callback(setattr, self, "_database", None)  # So that a closed client can open again.
        return self._database

    def keyring(self) -> Keyring | None:
        """The secret key, if this process has one. Looking never makes one."""
        if self._keyring is None:
            with suppress(OSError):
                kept = self.settings.home_folder / "secret_key"
                self._keyring = Keyring(self.settings.secret_key or kept.read_text("utf-8-sig"))
        return self._keyring

    async def _fetch(self, name: str, *args: Any) -> list[Any]:
        """Rides out a short outage, so the statement must be safe to run twice."""
        return await self._fetch_within(_PATIENCE, name, *args)

    async def _fetch_within(self, patience: float, name: str, *args: Any) -> list[Any]:
        database = await self.database()
        give_up = asyncio.get_running_loop().time() + patience
        while True:
            try:
                return await database.fetch(name, *args)
            except Unavailable as error:
                if isinstance(error, Refused) and error.lasting:
                    (await database.connect()).terminate()  # It says so if the cause is an upgrade.
                    raise UsageError(f"the database refused: {error}") from None
                if asyncio.get_running_loop().time() > give_up:
                    raise UsageError(f"the database does not answer: {error}") from None
                await asyncio.sleep(0.25)

    async def _finish(self, runs: list[int] | None) -> None:
        """Carry a large change through, a chunk at a time. If this process ends first, the nodes do."""
        while runs and (await self._fetch("advance", runs))[0][0]:
            pass

    async def close(self) -> None:
        await self._stack.aclose()

    async def __aenter__(self) -> Self:
        await self.database()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
