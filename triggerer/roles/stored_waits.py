"""Our store, as a node's loops see it."""

import asyncio
import functools
from collections import deque
from collections.abc import Mapping
from typing import Any

from cryptography.exceptions import InvalidTag
from msgspec.structs import astuple

from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import LogWriter
from triggerer.roles.wakeup import Wakeup
from triggerer.roles.writer import Writer, take
from triggerer.settings import Settings
from triggerer.waits.records import Claim, Emitted, News, Outcome, Stored
from triggerer.waits.store import Answer, WaitStore


class StoredWaits(WaitStore):
    def __init__(self, lease: Lease, writer: Writer, logs: LogWriter, settings: Settings) -> None:
        self._lease, self._writer, self._logs = lease, writer, logs
        self._patience = str(settings.missing_code_timeout)
        self.wakeup, self._events_wakeup = Wakeup(), Wakeup()
        self._emitted: deque[tuple[Emitted, Answer]] = deque()
        self._storing = self._claiming = False

    async def claim(self, holding: int, most: int) -> list[Claim]:
        self._claiming = True
        try:
            return self._unsealed(await self._writer.adopt(holding, most))
        finally:
            self._claiming = False

    async def renew(self, held: Mapping[int, int]) -> list[Claim]:
        await self._writer.waits_stored()
        rows = await self._lease.database.insist("read_waits", list(held.values()))
        return self._unsealed([row for row in rows if row["token"] in held])

    def _unsealed(self, rows: list[Any]) -> list[Claim]:
        self.skew, claims = self._lease.skew, []
        for row in rows:
            claim = Claim(*row)
            try:
                claim.spec = self._lease.keyring.unseal(claim.spec)
                claims.append(claim)
            except (KeyError, InvalidTag):
                problem = "its arguments cannot be decrypted"
                self._writer.from_waits([Outcome(claim.id, claim.token, "missing", self._patience, problem)])
        return claims

    def report(self, news: News, answer: Answer) -> None:
        def tell(token: int, stored: bool) -> None:
            answer(Stored(token, stored))

        for token in news.confirm:
            self._writer.confirm(token, functools.partial(tell, token))
        for wait_id, text in news.reports:
            self._logs.report(wait_id, text)
        for wait_id, try_number, text in news.printed:
            self._logs.write(wait_id, try_number, text)
        if news.emitted:
            self._emitted.extend((event, answer) for event in news.emitted)
            self._events_wakeup.set()
        if news.outcomes:
            self._writer.from_waits(news.outcomes)

    async def store_events(self) -> None:
        """Store watchers' events, then tell each watcher how far that got, so that it may acknowledge and go on."""
        while True:
            if not self._emitted:
                self._storing = False
                await self._events_wakeup.wait(3600)
            self._storing = True
            if batch := take(self._emitted, lambda entry: len(entry[0].payload)):
                columns = zip(*(astuple(event) for event, _ in batch), strict=True)
                [(kept,)] = await self._lease.call("store_events", *columns)
                for (token, answer), place in {(event.token, answer): event.place for event, answer in batch}.items():
                    answer(Stored(token, token in kept, place))

    async def hand_back(self) -> None:
        while self._emitted or self._storing or self._claiming:
            await asyncio.sleep(0.002)
        await self._writer.waits_stored()
        while not (await self._lease.call("hand_over"))[0][0]:
            pass

    async def until_more(self) -> None:
        await self.wakeup.wait(self._lease.poll_seconds)

    def surplus(self) -> int:
        return self._lease.surplus if self._lease.connected and self._writer.idle else 0

    async def name(self, wait_id: int) -> str:
        return str((await self._lease.database.insist("name_wait", wait_id))[0][0])
