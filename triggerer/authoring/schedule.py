"""When a DAG's schedule fires. Pure functions of the schedule and a moment."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
from cronsim import CronSim, CronSimError

from triggerer.authoring.errors import UsageError, nearest

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
ONCE = "@once"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)
_LARGEST_CLOCK_CHANGE = timedelta(hours=3)


class Schedule(msgspec.Struct, frozen=True, tag_field="version", tag=2, omit_defaults=True):
    """A cron line in a zone, or an interval, between two optional dates. All moments in and out are in UTC."""

    cron: str | None = None
    every: float | None = None
    zone: str = "UTC"
    start: datetime | None = None
    end: datetime | None = None
    catchup: bool = False

    def after(self, moment: datetime) -> datetime | None:
        """The first firing later than `moment`."""
        if self.start:
            moment = max(moment, self.start - _INSTANT)
        fired = self._step(moment, forward=True)
        return None if fired and self.end and fired > self.end else fired

    def latest(self, moment: datetime) -> datetime | None:
        """The last firing at or before `moment`."""
        fired = self._step(min(moment, self.end or moment) + _INSTANT, forward=False)
        return None if fired and self.start and fired < self.start else fired

    def between(self, first: datetime, last: datetime) -> Iterator[datetime]:
        fired = self.after(first - _INSTANT)
        while fired and fired <= last:
            yield fired
            fired = self.after(fired)

    def without_limits(self) -> "Schedule":
        """The same firings, also before `start` and after `end`. An interval keeps its phase."""
        if self.cron == ONCE:
            return self
        start = None
        if self.every and self.start:
            start = _LONG_AGO + (self.start - _LONG_AGO) % timedelta(seconds=self.every)
        return msgspec.structs.replace(self, start=start, end=None)

    def interval_start(self, fired: datetime) -> datetime:
        """The start of the data interval that ends at a firing: the firing before it."""
        return self._step(fired, forward=False) or fired

    def wall_time(self, fired: datetime) -> datetime:
        """The local time that a firing stands for: what the clocks showed, unless they jumped over it."""
        zone = ZoneInfo(self.zone)
        shown = fired.astimezone(zone).replace(tzinfo=None)
        if self.cron and self.cron != ONCE:
            meant = next(CronSim(self.cron, shown + timedelta(seconds=1), reverse=True), shown)
            if first_instant(meant, zone) == fired:
                return meant
        return shown

    def _step(self, moment: datetime, forward: bool) -> datetime | None:
        if self.cron == ONCE:
            once = self.start or _EPOCH
            return once if (once > moment if forward else once < moment) else None
        if self.every:
            step, anchor = timedelta(seconds=self.every), self.start or _EPOCH
            return anchor + step * ((moment - anchor) // step + 1 if forward else -((anchor - moment) // step) - 1)
        assert self.cron
        # Cron runs on wall-clock times, each mapped to one instant, so one that is skipped or repeated fires once.
        zone = ZoneInfo(self.zone)
        offsets = [
            (moment + side * _LARGEST_CLOCK_CHANGE).astimezone(zone).utcoffset() or timedelta() for side in (-1, 1)
        ]
        origin = moment.replace(tzinfo=None) + (min(offsets) if forward else max(offsets) + timedelta(seconds=1))
        for wall in CronSim(self.cron, origin, reverse=not forward):
            fired = first_instant(wall, zone)
            if fired > moment if forward else fired < moment:
                return fired
        return None


def first_instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the zone's clocks first show `wall`, or jump past it."""
    while (instant := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return instant


def run_id_of(fired: datetime) -> str:
    """One id for each firing, so that a scheduler and a backfill cannot both make its run."""
    return f"scheduled__{fired.isoformat()}"


def cron_line(text: str) -> str:
    """A checked cron line, from one as a user typed it or from a preset."""
    line = " ".join(text.lower().split())
    if line == ONCE:
        return line
    try:
        CronSim(line := PRESETS.get(line, line), _EPOCH)
    except CronSimError as error:
        raise UsageError(
            f"schedule {text!r} is neither a cron line nor a preset ({error}){nearest(line, [*PRESETS, ONCE])}"
        ) from None
    if len(line.split()) != 5:
        raise UsageError(f"schedule {text!r} must have five fields; for seconds, use a timedelta")
    return line
