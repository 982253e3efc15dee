"""Drives a trigger that is made of others. Each part is a wait like any other, which reports to the whole."""

from __future__ import annotations

import asyncio
import contextlib
import math
import zlib
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any

import msgspec

from triggerer import values
from triggerer.authoring.trigger import BaseTrigger, TriggerEvent, kill
from triggerer.errors import UsageError
from triggerer.host import host
from triggerer.taken import Taken
from triggerer.waits.options import SENSOR_TIMEOUT, Trouble, WaitOptions, verdict
from triggerer.waits.part_records import PartRecord, PartRecords
from triggerer.waits.parts import CombinedTrigger
from triggerer.waits.records import Outcome
from triggerer.waits.specs import Spec, write_spec
from triggerer.waits.wait import CLEANUP_SECONDS, Wait, Waits, log, until


class _Part(Waits):
    """Stands, for one part's wait, for both the process's waits and their sink. Parts have the whole's token."""

    def __init__(self, whole: CombinedWait, name: str, record: PartRecord) -> None:
        self.whole, self.name, self.record = whole, name, record
        self.sink, self.loop, self.far, self.live = self, whole.waits.loop, whole.waits.far, {}
        self.wait: Wait | None = None
        self.running = False  # From its start until its outcome is taken, which may be after it has left `live`.

    def outcome(self, outcome: Outcome) -> None:
        if outcome.kind == "event" and self.whole.rivals_of(self):
            self.keep(self.spawn(self._take_in_turn(outcome), outcome.token))
        else:
            self._take(outcome)

    async def _take_in_turn(self, outcome: Outcome) -> None:
        await self.whole.let_rivals_look(self)
        self._take(outcome)

    def _take(self, outcome: Outcome) -> None:
        if self.whole.live and (final := self.whole.take(self, outcome)):
            self.whole.finish(final)

    async def store(self, outcome: Outcome) -> bool:
        whole = self.whole
        await whole.let_rivals_look(self)
        if whole.live and whole.needs_more_than(self):
            await self._push(outcome)
        if not whole.live:
            return False
        if final := whole.take(self, outcome):
            if final.kind in ("event", "success"):
                whole.detach()
                whole.stop_parts()
                if not final.acked:
                    await whole.keep_memory()
                stored = await whole.waits.sink.store(final)
                whole.kill_the_rest(stored)
                return stored
            stored = await whole.keep_memory()  # While the claim still holds.
            whole.finish(final)
            return stored and self.record.end == "event"
        return await whole.keep_memory()

    async def _push(self, outcome: Outcome) -> None:
        """The event is about to leave its source, and a task that ends without it keeps only what it has pushed."""
        await host().query("xcom_push", outcome.id, outcome.token, self.path, outcome.value)
        log.info("the event of %s is kept as the pushed value %r, should the wait fail", self.name, self.path)

    @property
    def path(self) -> str:
        return f"{outer.path}.{self.name}" if isinstance(outer := self.whole.waits, _Part) else self.name

    def report(self, wait_id: int, text: str) -> None:
        if self.live and self.whole.live:  # The end of a part is no news by itself.
            self.whole.report()

    def stuck(self, kind: str) -> None:
        self.whole.waits.sink.stuck(kind)

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return self.whole.waits.sink.spawn(work, token)

    def keep(self, task: asyncio.Task[None]) -> None:
        self.whole.waits.keep(task)

    def keep_cancelled(self, task: asyncio.Task[None], kind: str) -> None:
        self.whole.waits.keep_cancelled(task, kind)

    def has_looked(self, since: float) -> bool:
        """One whose outcome is on its way has not."""
        return not self.running or bool(self.live and self.wait and self.wait.has_looked(since))

    def took_signal(self, name: str) -> None:
        self.record.signals = sorted({*self.record.signals, name})

    def said(self) -> tuple[str, bool]:
        """Its latest reason, and whether that is a fault."""
        if self.record.end is None and self.wait and self.wait.log.entries:
            return self.wait.log.reason, self.wait.log.faulted
        return self.record.reason, self.record.faulted


class CombinedWait(Wait):
    __slots__ = ("_checks_before", "_make", "_parts", "_records", "_taken", "_writing")
    trigger: CombinedTrigger

    def __init__(
        self,
        waits: Waits,
        wait_id: int,
        token: int,
        trigger: Any,
        options: WaitOptions,
        make: Callable[[Spec], Awaitable[Wait]],
    ) -> None:
        super().__init__(waits, wait_id, token, trigger, options)
        self._make = make
        self._records = PartRecords()
        self._parts: list[_Part] = []
        self._taken = Taken()  # By the parts whose events are in `_records`.
        self._writing = asyncio.Lock()
        self._checks_before = 0

    @property
    def checking(self) -> bool:
        """Whether anything but a timer is under way."""
        running = [part.wait for part in self._parts if part.running]
        return self.task is not None or any(getattr(wait, "checking", True) for wait in running)

    def begin(self, moved: bool) -> None:
        try_number = 0 if self.trigger.same_in_every_try else self.try_number
        keys = {name: self._key(name) for name in self.trigger.parts}
        found = self._records = PartRecords.read(self.memory).taken_over_by(self.options.number, try_number, keys)
        found.parts = {name: found.parts.get(name, PartRecord()) for name in self.trigger.parts}
        self._parts = [_Part(self, name, record) for name, record in found.parts.items()]
        self._checks_before = self.log.checks
        self.task = self.waits.sink.spawn(self._start(moved), self.token)

    def _key(self, name: str) -> str:
        return f"{name} {zlib.crc32(repr(self.trigger.parts[name]).encode()):x}"

    async def _start(self, moved: bool) -> None:
        parts = [part for part in self._parts if part.record.end is None]
        try:
            for part in parts:
                spec = Spec(*self.trigger.parts[part.name], self._options_of(part), self.try_number)
                part.wait = await self._make(spec)
            final, self.task = self._decide(), None
            if final:
                self.finish(final)
                return
            for part in parts:
                assert part.wait
                part.wait.waits, part.wait.memory, part.wait.try_number = part, part.record.state, self.try_number
                part.live[self.token], part.running = part.wait, True
                part.wait.begin(moved)
        except (Exception, SystemExit) as error:
            self.task = None
            self.options.silent_fail = False  # With a part missing there is nothing to go on with.
            self.finish(self.error_outcome(error) or Outcome(self.id, self.token, "error", error=str(error)))

    def _options_of(self, part: _Part) -> WaitOptions:
        own = {"finishes": False, "soft_fail": False, "never_fail": False, **self.trigger.options[part.name]}
        limit = own.pop("limit_seconds", math.inf)
        if self.options.started + limit < (self.options.deadline or math.inf):
            own |= {"deadline": self.options.started + limit, "limit_seconds": limit, "limit_name": SENSOR_TIMEOUT}
            own["timeout_at"] = ""
        return msgspec.structs.replace(self.options, tentative=True, late_at=None, **own)

    def rivals_of(self, part: _Part) -> list[_Part]:
        """The parts that are listed before it, and would win if they were ready too."""
        return (
            [] if self.trigger.needs_all else [each for each in self._parts[: self._parts.index(part)] if each.running]
        )

    def needs_more_than(self, part: _Part) -> bool:
        return self.trigger.needs_all and any(each.record.end != "event" for each in self._parts if each is not part)

    async def let_rivals_look(self, part: _Part) -> None:
        """So that a cut-off does not win over data that has come since its last check."""
        rivals, now = self.rivals_of(part), host().now()
        for rival in rivals:
            if rival.wait and rival.live and not rival.said()[1]:
                rival.wait.poke()
        await until(lambda: not self.live or all(rival.has_looked(now) for rival in rivals))

    def has_looked(self, since: float) -> bool:
        return self.task is None and all(part.has_looked(since) for part in self._parts)

    def has_missed(self, moment: float) -> bool:
        running = [part for part in self._parts if part.running]
        return self.task is None and all(part.live and part.wait and part.wait.has_missed(moment) for part in running)

    def turn_late(self, fault: str | None = None) -> None:
        self._sum_up()
        super().turn_late(fault)

    def with_parts(self) -> Iterator[Wait]:
        for part in self._parts:
            if part.wait and part.live:
                yield from part.wait.with_parts()

    def take(self, part: _Part, outcome: Outcome) -> Outcome | None:
        """Record what a part reports, and return the whole's outcome if that settles it."""
        record, wait = part.record, part.wait
        assert wait
        record.state = wait.memory
        if outcome.kind != "progress":
            record.reason, record.faulted = part.said()
            part.running = False
        if outcome.kill == "timeout" and wait.options.deadline == self.options.deadline:
            pass  # It has made its last check, at the whole's deadline.
        elif outcome.kind in ("event", "success"):
            record.end, record.value, record.reason, record.faulted = "event", outcome.value, "", False
            record.signals, record.acked = sorted({*record.signals, *_signals_of(wait)}), outcome.acked
            record.part = self._key(part.name) if outcome.acked else ""
        elif outcome.kind in ("failed", "skipped"):
            record.end, record.reason = outcome.kind, outcome.error or ""
            record.faulted &= bool(outcome.kill)
            if outcome.kill:
                self._kill(part, outcome.kill)
        elif outcome.kind != "progress":
            kind = "skipped" if outcome.kind == "error" and self.options.never_fail else outcome.kind
            return msgspec.structs.replace(outcome, kind=kind, error=f"{part.name}: {outcome.error}")
        before = self.memory
        self._remember()
        final = None if outcome.kind == "progress" else self._decide()
        if final and final.kind in ("event", "success"):  # An outer wait may yet leave this event unused.
            final.taken = (self._taken + Taken.read(outcome.taken)).text()
        elif outcome.taken:
            self._count_as_taken(Taken.read(outcome.taken))
        if final is None and self.memory != before:
            self.waits.keep(self.waits.sink.spawn(self._keep_quietly(), self.token))
        return final

    def _count_as_taken(self, taken: Taken) -> None:
        """The outermost whole stores it with each write of its memory."""
        if isinstance(part := self.waits, _Part):
            part.whole._count_as_taken(taken)
        else:
            self._taken += taken

    def _remember(self) -> None:
        """Bring the memory up to date, and that of each whole that this is a part of."""
        self.memory = self._records.written_in(self.memory)
        if isinstance(part := self.waits, _Part):
            part.record.state = self.memory
            part.whole._remember()

    def _decide(self) -> Outcome | None:
        needs_all = self.trigger.needs_all
        done = [part for part in self._parts if part.record.end == "event"]
        out = [part for part in self._parts if part.record.end in ("failed", "skipped")]
        open_parts = [part for part in self._parts if part.record.end is None]
        if done and (not needs_all or len(done) == len(self._parts)):
            try:
                final = self.event_outcome(TriggerEvent({part.name: values.decode(part.record.value) for part in done}))
            except UsageError as error:
                return Outcome(self.id, self.token, "failed", error=str(error))
            self._records.fired = True
            self._remember()
            # By hand, a retry may start new jobs, so it gets only the acknowledged parts again, not the whole event.
            is_replayed = self.trigger.same_in_every_try or isinstance(self.waits, _Part)
            final.memory, final.acked = self.memory, is_replayed and any(part.record.acked for part in done)
            return final
        if out and (needs_all or not open_parts):
            failed = [part.record for part in out if part.record.end == "failed"]
            trouble = Trouble.FAIL if failed else Trouble.SKIP
            if any(record.faulted for record in failed):
                trouble = Trouble.TIMEOUT_IN_FAULT
            kind = verdict(msgspec.structs.replace(self.options, limit_name=SENSOR_TIMEOUT), trouble) or "failed"
            return Outcome(self.id, self.token, kind, error="; ".join(f"{p.name}: {p.record.reason}" for p in out))
        if self.task or any(part.running for part in open_parts):  # Parts are starting, or are under way.
            return None
        self._sum_up()
        return self.timeout_outcome()  # Each open part has made its last check.

    def finish(self, final: Outcome) -> None:
        self.stop(final)
        self.kill_the_rest(final.kind in ("event", "success", "failed", "skipped") and not final.kill)

    def kill_the_rest(self, for_good: bool) -> None:
        """A part that is no longer needed may have a remote job to end."""
        for part in self._parts:
            if for_good and part.record.end is None:
                self._kill(part, "cancelled")

    def _kill(self, part: _Part, reason: str) -> None:
        async def contained(trigger: Any) -> None:
            try:
                await asyncio.wait_for(kill(trigger, reason), CLEANUP_SECONDS)
            except Exception:  # As a stored callback it is tried again, and its error is shown.
                spec = write_spec(Spec(*self.trigger.parts[part.name], WaitOptions()))
                await host().query("store_on_kill", spec, self.id, reason)

        if part.wait and type(part.wait.trigger).on_kill is not BaseTrigger.on_kill:
            self.waits.keep(self.waits.sink.spawn(contained(part.wait.trigger), self.token))

    async def keep_memory(self) -> bool:
        """Store the parts' records, and return whether that worked. One write at a time, so the latest stays."""
        if isinstance(self.waits, _Part):
            return await self.waits.whole.keep_memory()
        async with self._writing:
            return bool(await host().query("keep_parts", self.id, self.token, self.memory, self._taken.text()))

    async def _keep_quietly(self) -> None:
        with contextlib.suppress(Exception):  # At worst a part is checked again.
            await self.keep_memory()

    def _sum_up(self) -> None:
        """Bring the whole's log up to date with those of its parts."""
        waits = [part.wait for part in self._parts if part.wait]
        for wait in waits:
            if isinstance(wait, CombinedWait):
                wait._sum_up()
        lacking = [(part.name, *part.said()) for part in self._parts if part.record.end != "event"]
        reason = "; ".join(f"{name}: {reason or 'waiting'}" for name, reason, _ in lacking)
        if self.trigger.needs_all:
            reason = f"{len(self._parts) - len(lacking)} of {len(self._parts)} are ready; {reason}"
        checks = self._checks_before + max((wait.log.checks for wait in waits), default=0)
        if lacking and (checks > self.log.checks or reason != self.log.reason):
            self.log.add(reason, any(faulted for *_, faulted in lacking), host().now())
        self.log.checks = checks
        self.log.next_at = min((wait.log.next_at for wait in waits if wait.live and wait.log.next_at), default=None)

    def report(self) -> None:
        self._sum_up()
        super().report()

    def poke(self) -> None:
        for part in self._parts:
            if part.wait and part.live:
                part.wait.poke()

    def stop(self, outcome: Outcome | None = None) -> None:
        super().stop(outcome)
        self.stop_parts()

    def stop_parts(self) -> None:
        for part in self._parts:
            if part.wait and part.live:
                part.wait.stop()


def _signals_of(wait: Wait) -> list[str]:
    if isinstance(wait, CombinedWait):
        return wait._records.signals()
    return [name] if (name := type(wait.trigger).awaited_signal(wait.trigger)) else []
