"""The node's writer: it stores outcomes and claims tasks in one statement.

It writes at once when idle, and whatever arrives during a write makes the next batch.
"""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import structlog
from msgspec.structs import astuple

from triggerer.client.shown import for_store
from triggerer.connections.masking import mask
from triggerer.roles.lease import Lease
from triggerer.roles.log_writer import Printed
from triggerer.roles.wakeup import Wakeup
from triggerer.store.database import BadValue
from triggerer.waits.records import NOT_FINAL, Deferral, Driver, Kind, Outcome

BATCH = 1000
BATCH_BYTES = 32 * 1024 * 1024

T = TypeVar("T")
Adoption = tuple[int, int, asyncio.Future[list[Any] | None]]  # The arguments of `adopt`, and its answer.

log = structlog.get_logger()


def take(queue: deque[T], size: Callable[[T], int]) -> list[T]:
    """The next batch off a queue."""
    batch: list[T] = []
    weight = 0
    while queue and len(batch) < BATCH and weight < BATCH_BYTES:
        batch.append(item := queue.popleft())
        weight += size(item)
    return batch


def _outcome_size(outcome: Outcome) -> int:
    return len(outcome.value or "")


def _one_of_each(outcomes: list[Outcome]) -> Iterable[Outcome]:
    """A wait's last change of state, and its first end: of two in one statement, PostgreSQL would keep either."""
    kept: dict[tuple[int, str], Outcome] = {}
    for outcome in outcomes:
        if (key := (outcome.token, outcome.kind)) not in kept or outcome.kind in NOT_FINAL:
            kept[key] = outcome
    return kept.values()


def _apart(outcomes: Iterable[Outcome], kind: Kind) -> tuple[list[Any], list[Any]]:
    """The rows of that kind, and those of the others."""
    rows: tuple[list[Any], list[Any]] = [], []
    for outcome in outcomes:
        rows[outcome.kind != kind].append(astuple(outcome))
    return rows


class Writer:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self.wakeup = Wakeup()
        self.free_slots: Callable[[], int] = lambda: 0
        self.start: Callable[[list[Any]], None] = lambda jobs: None
        self.deferring: Callable[[Driver], None] = lambda driver: None
        self._from_waits: deque[Outcome] = deque()
        self._from_tasks: deque[Outcome] = deque()
        self._printed: dict[int, Printed] = {}
        self._deferrals: deque[Deferral] = deque()
        self._adoption: Adoption | None = None
        self._writing: list[Outcome | Deferral] = []
        self._waits_reported = self._waits_written = 0
        self._to_confirm: dict[int, Callable[[bool], None]] = {}

    def from_waits(self, outcomes: list[Outcome]) -> None:
        self._waits_reported += len(outcomes)
        self._from_waits.extend(map(masked, outcomes))
        self.wakeup.set()

    def from_task(self, outcome: Outcome, printed: Printed | None = None) -> None:
        """The rest of its log goes in the same commit, so whoever sees the task end can read all of it."""
        if printed:
            self._printed[outcome.token] = printed
        self._from_tasks.append(masked(outcome))
        self.wakeup.set()

    def defer(self, deferral: Deferral) -> None:
        keyring = self._lease.keyring
        deferral.about, deferral.spec = keyring.seal_text(deferral.about), keyring.seal(deferral.spec)
        self._deferrals.append(deferral)
        self.deferring(deferral.driver)  # First, so that the triggerer's `adopt` is in time for this write.
        self.wakeup.set()

    async def adopt(self, holding: int, most: int) -> list[Any]:
        """Claim waits. If the writer is busy, its next commit does it, and so takes the deferrals in that too."""
        if not self.idle:
            adopted = asyncio.Future[list[Any] | None]()
            self._adoption = holding, most, adopted
            if (waits := await adopted) is not None:
                return waits
        return await self._lease.call("adopt", holding, most)

    def confirm(self, token: int, tell: Callable[[bool], None]) -> None:
        """Call `tell` with whether this claim's event was stored."""
        self._to_confirm[token] = tell

    @property
    def idle(self) -> bool:
        return not (self._from_waits or self._from_tasks or self._deferrals or self._writing)

    async def waits_stored(self) -> None:
        """Return once all that waits have reported so far is in the store."""
        reported = self._waits_reported
        while self._waits_written < reported:
            await asyncio.sleep(0.002)

    def tokens(self) -> Iterable[int]:
        return (
            item.token for item in itertools.chain(self._from_waits, self._from_tasks, self._deferrals, self._writing)
        )

    def notice(self, kind: str, tokens: Collection[int]) -> None:
        """The store itself refuses the outcomes of lost claims."""

    async def run(self) -> None:
        while True:
            if self.idle and not self._adoption:
                await self.wakeup.wait(self._lease.poll_seconds)
            from_waits, from_tasks = take(self._from_waits, _outcome_size), take(self._from_tasks, _outcome_size)
            deferrals = take(self._deferrals, lambda deferral: len(deferral.spec) + len(deferral.kwargs or ""))
            self._writing = [*from_waits, *from_tasks, *deferrals]
            # A slot is free only once its last task's outcome is in this write or an earlier one.
            want = max(self.free_slots() - len(self._from_tasks) - len(self._deferrals), 0)
            if not (self._writing or want or self._adoption):
                continue
            adoption, self._adoption = self._adoption, None
            try:
                await self._write(_one_of_each(from_waits), from_tasks, deferrals, want, adoption)
            except BadValue as error:
                log.error("the database refused a batch, so each outcome is written alone", error=str(error))
                if adoption and not adoption[2].done():  # It goes alone too, or its fault would fail each task.
                    adoption[2].set_result(None)
                await self._write_singly(from_waits, from_tasks, deferrals)
            self._waits_written += len(from_waits)
            if self._to_confirm:
                await self._tell_stored(from_waits)
            self._writing = []

    async def _write(
        self,
        from_waits: Iterable[Outcome],
        from_tasks: list[Outcome],
        deferrals: list[Deferral],
        want: int = 0,
        adoption: Adoption | None = None,
    ) -> None:
        lists = *_apart(from_waits, "event"), *_apart(from_tasks, "success"), list(map(astuple, deferrals))
        # If the database refuses a value, `_write_singly` finds the logs still here.
        logs = {each.token: self._printed[each.token] for each in from_tasks if each.token in self._printed}
        arguments = *[rows or None for rows in lists], want, list(logs.values()) or None
        if adoption:
            holding, most, adopted = adoption
            [(jobs, waits)] = await self._lease.call("write_claim_and_adopt", *arguments, holding, most)
            if not adopted.cancelled():
                adopted.set_result(waits)
        else:
            jobs = await self._lease.call("write_and_claim", *arguments)
        for token in logs:
            del self._printed[token]
        if jobs:
            self.start(jobs)

    async def _write_singly(self, *kinds: list[Any]) -> None:
        """A value that PostgreSQL refuses fails its own task, and not the node or the rest of its batch."""
        for place, items in enumerate(kinds):
            for item in items:
                alone: list[Any] = [[item] if each == place else [] for each in range(len(kinds))]
                try:
                    await self._write(*alone)
                except BadValue as error:
                    failed = [Outcome(item.id, item.token, "failed", error=f"its outcome cannot be stored: {error}")]
                    await self._insist_on(failed)
        await asyncio.sleep(0 if any(kinds) else 1)  # With nothing to write, it was the claim that failed.
        self.wakeup.set()

    async def _insist_on(self, failed: list[Outcome]) -> None:
        try:
            await self._write(failed, failed, [])
        except BadValue as error:
            log.error("the database refused to fail a task; trying again", error=str(error))
            for outcome in failed:
                self._printed.pop(outcome.token, None)  # It may be the log that the database refuses.
            self._from_tasks.extend(failed)
            self.from_waits(failed)
            await asyncio.sleep(1)

    async def _tell_stored(self, written: list[Outcome]) -> None:
        if asked := [
            outcome for outcome in written if outcome.kind not in NOT_FINAL and outcome.token in self._to_confirm
        ]:
            rows = await self._lease.database.insist("stored_events", [outcome.id for outcome in asked])
            stored = {token for (token,) in rows}
            for outcome in asked:
                if tell := self._to_confirm.pop(outcome.token, None):
                    tell(outcome.token in stored)


def masked(outcome: Outcome) -> Outcome:
    if outcome.error:
        outcome.error = mask(outcome.error)
    if outcome.kind == "success" and outcome.value:
        outcome.value = for_store(outcome.value)
    return outcome
