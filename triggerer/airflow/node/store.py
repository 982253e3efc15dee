"""Airflow's database, as a node's loops see it."""

import functools
import itertools
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping

import msgspec

from triggerer.airflow.node import decisions
from triggerer.airflow.node.membership import Membership
from triggerer.airflow.node.outcomes import Claimed, Outcomes, Write
from triggerer.airflow.node.service import Service
from triggerer.airflow.records import Details, Row
from triggerer.roles.wakeup import Wakeup
from triggerer.waits.options import WaitOptions
from triggerer.waits.records import NOT_FINAL, Claim, News, Outcome, Stored
from triggerer.waits.specs import Spec, write_spec
from triggerer.waits.store import Answer, WaitStore

POLL_SECONDS = 0.07  # Airflow announces no deferral.
_LATE_COMMIT_SECONDS = 2.0  # Ids are not committed in order. One that is later still is found by the census.
_SHED_SECONDS = 3.0  # For how long what was given up is left to the others.
_DOUBT_SECONDS = 5.0
_BATCH = 2000
_OPTIONS = WaitOptions()


class AirflowWaits(WaitStore):
    """Run `take_census` beside it. `notice` is the role's."""

    def __init__(self, tables: Service, membership: Membership, outcomes: Outcomes) -> None:
        self._tables, self._membership, self._outcomes = tables, membership, outcomes
        self.notice: Callable[[str, Collection[int]], None] = lambda kind, tokens: None
        self.on_report: Callable[[int, str], None] = lambda trigger_id, text: None
        self.rows: dict[int, Claimed] = {}  # By id, from the claim until the outcome is stored.
        self._ending: set[int] = set()
        self._tokens = itertools.count(1)
        self._strays: list[int] = []  # Rows of this job that no loop runs.
        self._given_up: list[int] = []
        self._search = True  # Whether older rows may be free, too.
        self._newest: deque[tuple[float, int]] = deque([(0.0, 0)])
        self._shed_at = -_SHED_SECONDS
        self._surplus = 0
        self._lapses, self._doubt_until = 0, 0.0
        self._wakeup, self._census_wakeup = Wakeup(), Wakeup()
        membership.on_beat = self._on_beat

    def _on_beat(self, one_left: bool) -> None:
        self._outcomes.held_wakeup.set()
        if one_left:
            self._shed_at = -_SHED_SECONDS
            self._search_now()

    def _search_now(self) -> None:
        self._search = True
        self._wakeup.set()

    async def claim(self, holding: int, most: int) -> list[Claim]:
        job, now = self._membership.id, time.monotonic()
        if ids := [each for each in self._strays[:most] if each not in self.rows]:
            del self._strays[:most]
            self._wakeup.set()
            rows = await self._tables.insist("read", job, ids, returns=list[Row])
        else:
            del self._strays[:most]
            while len(self._newest) > 1 and self._newest[1][0] < now - _LATE_COMMIT_SECONDS:
                self._newest.popleft()
            shedding = now < self._shed_at + _SHED_SECONDS
            if search := self._search and not shedding:
                self._search = False
            after = None if search else self._newest[-1 if shedding else 0][1]
            beside_stock = None in self._membership.triggerers.values()
            rows = await self._tables.insist("claim", job, most, after, beside_stock, returns=list[Row])
            self._search |= search and len(rows) == most
        if rows:
            self._newest.append((now, max(self._newest[-1][1], *(row.id for row in rows))))
        return [self._claim_of(row) for row in rows if self._is_new(row)]

    def _is_new(self, row: Row) -> bool:
        if row.id in self.rows:  # It left and came back before the census noticed, so it is still running.
            return False
        token, is_task = next(self._tokens), row.owner == "task"
        self.rows[row.id] = Claimed(row.id, token, is_task, row.has_timeout)
        self._outcomes.exits.expect(row)
        return True

    def _claim_of(self, row: Row) -> Claim:
        spec = write_spec(Spec(row.classpath, row.details, _OPTIONS))
        kind = row.classpath.rpartition(".")[2]
        # A callback that moves runs twice, and watchers that are parted no longer share their stream.
        return Claim(row.id, self.rows[row.id].token, kind, spec, shareable=row.owner == "task")

    async def renew(self, held: Mapping[int, int]) -> list[Claim]:
        rows = await self._tables.insist("read", self._membership.id, list(held.values()), returns=list[Row])
        claims = [self._claim_of(row) for row in rows if self._running(row.id, held)]
        for trigger_id in set(held.values()).difference(claim.id for claim in claims):
            if self._running(trigger_id, held):
                del self.rows[trigger_id]
        return claims

    def _running(self, trigger_id: int, tokens: Collection[int]) -> Claimed | None:
        row = self.rows.get(trigger_id)
        return row if row and row.token in tokens and trigger_id not in self._ending else None

    def report(self, news: News, answer: Answer) -> None:
        for trigger_id, text in news.reports:
            self.on_report(trigger_id, text)
        for event in news.emitted:
            tell = functools.partial(_tell, answer, event.token, event.place)
            if row := self._running(event.id, (event.token,)):
                self._outcomes.add(Write(row, event.key, event.payload, tell))
            else:
                tell(False)
        for outcome in news.outcomes:
            if outcome.kind not in NOT_FINAL:
                self._end(outcome, answer)

    def _end(self, outcome: Outcome, answer: Answer) -> None:
        def done(stored: bool) -> None:
            self._ending.discard(outcome.id)
            self.rows.pop(outcome.id, None)
            if outcome.kind == "event":
                _tell(answer, outcome.token, 0, stored)

        if not (row := self._running(outcome.id, (outcome.token,))):
            if outcome.kind == "event":
                _tell(answer, outcome.token, 0, False)
        elif outcome.kind == "returned":
            self._ending.add(row.id)
            self._given_up.append(row.id)
            self._census_wakeup.set()
        elif outcome.kind == "done":  # As in stock, it starts again if its row is still there.
            done(True)
        else:
            self._ending.add(row.id)
            form, _, text = (outcome.value or "").partition(" ")
            is_event = outcome.kind == "event"
            self._outcomes.add(Write(row, form, text, done) if is_event else Write(row, None, outcome.error, done))

    async def _release(self, ids: list[int]) -> None:
        await self._outcomes.events_written(set(ids))
        for start in range(0, len(ids), _BATCH):
            self._shed_at = time.monotonic()
            await self._tables.insist("release", self._membership.id, ids[start : start + _BATCH])
        for trigger_id in ids:
            self._ending.discard(trigger_id)
            self.rows.pop(trigger_id, None)

    async def take_census(self) -> None:
        """Compare the rows with what runs here, each second or as often as takes a tenth of the time."""
        while True:
            given_up, self._given_up = self._given_up, []
            await self._release(given_up)
            began, job, known = time.monotonic(), self._membership.id, list(self.rows.values())
            loads = {owner: (count, total) for owner, count, total in await self._tables.insist("census")}
            took, others = time.monotonic() - began, self._membership.triggerers
            if loads.keys() - others.keys() - {job}:
                self._search_now()
            if loads.get(job, (0, 0)) != (len(known), sum(row.id for row in known)):
                owned = set(await self._tables.insist("owned", job))
                self._strays = sorted(owned.difference(self.rows, (row.id for row in known)))
                await self._let_go([row for row in known if row.id not in owned])
            if self._lapses != self._membership.lapses:
                self._lapses, self._doubt_until = self._membership.lapses, float("inf")
            elif self._doubt_until == float("inf"):
                self._doubt_until = time.monotonic() + _DOUBT_SECONDS
            peers = [
                (loads.get(peer, (0, 0))[0], label.capacity)
                for peer, label in others.items()
                if label and label.routing == self._membership.label.routing
            ]
            self._surplus = 0 if None in loads and given_up else decisions.surplus(len(self.rows), peers)
            await self._census_wakeup.wait(min(max(1, took * 10), 5))

    async def _let_go(self, lost: list[Claimed]) -> None:
        """Stop triggers whose rows have left this job. `on_kill` is only for those that a person ended."""
        if not (lost := [row for row in lost if self._running(row.id, (row.token,))]):
            return
        moved = set()
        for start in range(0, len(lost), _BATCH):
            moved.update(await self._tables.insist("existing", [row.id for row in lost[start : start + _BATCH]]))
        # A row is also gone when another triggerer took it and it fired there. That needs this job to have lapsed.
        await self._membership.beat()
        lost = [row for row in lost if self._running(row.id, (row.token,))]
        if self._lapses == self._membership.lapses and time.monotonic() > self._doubt_until:
            self.notice("cancel", [row.token for row in lost if row.id not in moved])
        self.notice("revoke", [row.token for row in lost])
        for row in lost:
            del self.rows[row.id]

    async def hand_back(self) -> None:
        await self._release([trigger_id for trigger_id in self.rows if trigger_id not in self._ending])
        await self._outcomes.written()

    async def until_more(self) -> None:
        await self._wakeup.wait(POLL_SECONDS)

    def surplus(self) -> int:
        return self._surplus if self._membership.connected else 0

    async def name(self, wait_id: int) -> str:
        for row in await self._tables.insist("read", self._membership.id, [wait_id], returns=list[Row]):
            if task := msgspec.json.decode(row.details, type=Details).task:
                return f"{task['dag_id']}.{task['task_id']} of run {task['run_id']}"
        return f"trigger {wait_id}"


def _tell(answer: Answer, token: int, place: int, stored: bool) -> None:
    answer(Stored(token, stored, place))
