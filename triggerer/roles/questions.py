"""Puts the questions of child processes to our store."""

import asyncio
import json
from typing import Any

import msgspec

from triggerer.client.shown import for_store
from triggerer.connections.masking import mask
from triggerer.errors import PassingFault
from triggerer.runtime.messages import Ask
from triggerer.store.database import QUESTIONS, Database, Unavailable
from triggerer.store.keys import Keyring
from triggerer.waits.records import Claim, Deferral, Outcome

#: Every task may ask these, so those that wait for a connection share one statement.
_BATCHED = ("xcom_pull", "xcom_push")

_Asked = tuple[list[Any], asyncio.Future[list[Any]]]


class Questions:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self._asking = asyncio.Semaphore(2)  # This leaves connections free for the node's own writes.
        self._batches: dict[str, list[_Asked]] = {}
        self._sending: set[asyncio.Task[None]] = set()

    async def answer(self, ask: Ask) -> list[Any]:
        if ask.question not in QUESTIONS:
            raise LookupError(ask.question)
        if ask.question == "hold_wait":
            return await self._hold_wait(*ask.args)
        if ask.question == "report_wait":
            outcome = Outcome(*ask.args[0])
            outcome.error = outcome.error and mask(outcome.error)
            ask.args[0] = msgspec.structs.astuple(outcome)
        if ask.question == "xcom_push":
            ask.args[-1] = for_store(ask.args[-1])
        if ask.question == "store_on_kill":
            ask.args[0] = self._keyring.seal(ask.args[0])
        if ask.patient and ask.question in _BATCHED:
            return await self._join_batch(ask)
        if ask.patient:
            async with self._asking:
                return await self._database.insist(ask.question, *ask.args)
        try:  # It blocks a loop, so it must not queue behind those that wait out an outage.
            if ask.question in _BATCHED:
                return [row[1:] for row in await self._database.fetch(ask.question, *_columns([ask.args]), timeout=1)]
            return await self._database.fetch(ask.question, *ask.args, timeout=1)
        except Unavailable as error:
            raise PassingFault(f"triggerer's database is away: {error}") from None

    def _join_batch(self, ask: Ask) -> asyncio.Future[list[Any]]:
        if ask.question not in self._batches:
            self._batches[ask.question] = []
            self._sending.add(task := asyncio.create_task(self._send_batch(ask.question)))
            task.add_done_callback(self._sending.discard)
        self._batches[ask.question].append((ask.args, answer := asyncio.Future[list[Any]]()))
        return answer

    async def _send_batch(self, question: str) -> None:
        async with self._asking:
            await self._answer_all(question, self._batches.pop(question))

    async def _answer_all(self, question: str, batch: list[_Asked]) -> None:
        if not (batch := [asked for asked in batch if not asked[1].done()]):
            return
        try:
            rows = await self._database.insist(question, *_columns([args for args, _ in batch]))
        except Exception as error:
            if len(batch) > 1:  # A bad value fails only its own asker.
                for asked in batch:
                    await self._answer_all(question, [asked])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        found: list[list[Any]] = [[] for _ in batch]
        for place, *cells in rows:
            found[place - 1].append(cells)
        for (_, answer), own in zip(batch, found, strict=True):
            if not answer.done():
                answer.set_result(own)

    async def _hold_wait(self, task: int, token: int, fields: list[Any] | None) -> list[Any]:
        """A child has no key."""
        row = None
        if fields:
            deferral = Deferral(*fields)
            deferral.about, deferral.spec = self._keyring.seal_text(deferral.about), self._keyring.seal(deferral.spec)
            row = msgspec.structs.astuple(deferral)
        async with self._asking:
            claims = [Claim(*found) for found in await self._database.insist("hold_wait", task, token, row)]
        for claim in claims:
            claim.spec = self._keyring.unseal(claim.spec)
        return [msgspec.structs.astuple(claim) for claim in claims]


def _columns(askers: list[list[Any]]) -> list[list[Any]]:
    """PostgreSQL has no arrays of uneven arrays, so a list goes as JSON."""
    return [
        [json.dumps(each) if type(each) is list else each for each in column] for column in zip(*askers, strict=True)
    ]
