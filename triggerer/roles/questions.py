"""Puts the questions of child processes to our store."""

import asyncio
from typing import Any

import msgspec

from triggerer.connections.masking import mask
from triggerer.errors import PassingFault
from triggerer.runtime.messages import Ask
from triggerer.store.database import QUESTIONS, Database, Unavailable
from triggerer.store.keys import Keyring
from triggerer.waits.records import Claim, Deferral, Outcome


class Questions:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self._asking = asyncio.Semaphore(2)  # This leaves connections free for the node's own writes.

    async def answer(self, ask: Ask) -> list[Any]:
        if ask.question not in QUESTIONS:
            raise LookupError(ask.question)
        if ask.question == "hold_wait":
            return await self._hold_wait(*ask.args)
        if ask.question == "report_wait":
            outcome = Outcome(*ask.args[0])
            outcome.error = outcome.error and mask(outcome.error)
            ask.args[0] = msgspec.structs.astuple(outcome)
        if ask.question == "store_on_kill":
            ask.args[0] = self._keyring.seal(ask.args[0])
        if ask.patient:
            async with self._asking:
                return await self._database.insist(ask.question, *ask.args)
        try:  # It blocks a loop, so it must not queue behind those that wait out an outage.
            return await self._database.fetch(ask.question, *ask.args, timeout=1)
        except Unavailable as error:
            raise PassingFault(f"triggerer's database is away: {error}") from None

    async def _hold_wait(self, task: int, token: int, fields: list[Any] | None) -> list[Any]:
        """A child has no key."""
        row = None
        if fields:
            deferral = Deferral(*fields)
            deferral.about, deferral.spec = self._keyring.seal(deferral.about), self._keyring.seal(deferral.spec)
            row = msgspec.structs.astuple(deferral)
        async with self._asking:
            claims = [Claim(*found) for found in await self._database.insist("hold_wait", task, token, row)]
        for claim in claims:
            claim.spec = self._keyring.unseal(claim.spec)
        return [msgspec.structs.astuple(claim) for claim in claims]
