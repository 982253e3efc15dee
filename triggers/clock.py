"""Waits for a moment in time, by the database's clock."""

from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from triggerer import NotYet, PollingTrigger, TriggerEvent, UsageError, sdk
from triggerer.sdk import host, path_of, sensor_began

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RUN_BY_A_WAIT = ("check", "check_many", "run", "watch", "cleanup", "on_kill")


class DateTimeTrigger(PollingTrigger):
    """Fires at `moment`, a datetime or ISO text, and gives it in UTC. One with no offset is read as UTC."""

    def __init__(self, moment: datetime | str) -> None:
        self.moment = sdk.moment(moment, "moment")

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """A subclass that only works out a moment is stored as that moment, so that it is not worked out again."""
        own = [vars(base) for base in type(self).__mro__ if base not in DateTimeTrigger.__mro__]
        if not (methods := [name for name in _RUN_BY_A_WAIT if any(name in each for each in own)]):
            return path_of(DateTimeTrigger), {"moment": self.moment}
        if isinstance(self, TimeDeltaTrigger):
            raise UsageError(
                f"{type(self).__name__} has its own `{methods[0]}`, but a TimeDeltaTrigger is stored as its moment; "
                "subclass DateTimeTrigger instead"
            )
        return super().serialize()

    async def check(self) -> TriggerEvent | NotYet:
        left = self.moment.timestamp() - host().now()
        return TriggerEvent(self.moment) if left <= 0 else NotYet(f"it is not yet {self.describe()}", check_in=left)

    def not_before(self) -> datetime:
        return self.moment

    def describe(self) -> str:
        return self.moment.isoformat(" ", "seconds")


class TimeDeltaTrigger(DateTimeTrigger):
    """Fires `delta` after it was made. The moment is fixed then, so a restart does not move it.

    In a sensor's `build_trigger` it counts from the task's first start, as the sensor's `timeout` does.
    """

    def __init__(self, delta: timedelta | float) -> None:
        began = sensor_began.get() or host().now()
        super().__init__(datetime.fromtimestamp(began + sdk.seconds(delta, "delta"), UTC))


class DayOfWeekTrigger(PollingTrigger):
    """Fires when today, in `timezone`, is one of `days` (0 is Monday), and gives the date. `on` stands in for today."""

    def __init__(self, days: Collection[int], timezone: str = "UTC", on: date | None = None) -> None:
        self.days, self.zone, self.on = sorted(days), ZoneInfo(timezone), on

    async def check(self) -> TriggerEvent | NotYet:
        now = host().now()
        today = datetime.fromtimestamp(now, self.zone).date()
        day = self.on or today
        if day.weekday() in self.days:
            return TriggerEvent(day)
        midnight = datetime.combine(today + timedelta(days=1), time(), self.zone)
        return NotYet(f"{day} is a {DAYS[day.weekday()].title()}", check_in=midnight.timestamp() - now)

    def describe(self) -> str:
        return " or ".join(DAYS[day].title() for day in self.days)
