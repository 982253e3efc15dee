"""Time comes by itself, so a "later" moment is a few seconds after the task's start.

A time of day and a weekday are fixed in the DAG file, so `test_calendar.py` plays their "later" on a clock that jumps.
"""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.sensors.conformance import Case

# In this zone it is about noon now, so no scene crosses a midnight.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


class Clock(Case):
    comes_by_itself = True
    dag_arguments = f"timezone={ZONE!r}"
    prelude = """
        from datetime import datetime, timedelta
        SECONDS = {"at_once": -5, "later": 2, "never": 3600}
    """

    async def make_ready(self, name):
        pass

    def comparable(self, value):
        return value.tzinfo, timedelta() < datetime.now(UTC) - value < timedelta(minutes=20)

    def expected(self, name):
        return UTC, True


class DateTime(Clock):
    sensor = "DateTimeSensor"
    arguments = 'target_time="{{ ti.start_date + macros.timedelta(seconds=%d) }}" % SECONDS[scene]'


class TimeDelta(Clock):
    sensor = "TimeDeltaSensor"
    arguments = "delta=timedelta(seconds=SECONDS[scene])"


class TimeOfDay(Clock):
    sensor = "TimeSensor"
    scenes = ("at_once", "never")
    arguments = 'target_time="09:00" if scene == "at_once" else "23:00"'

    def comparable(self, value):
        return value

    def expected(self, name):
        return datetime.combine(today(), time(9), ZoneInfo(ZONE))


class DayOfWeek(Clock):
    sensor = "DayOfWeekSensor"
    scenes = ("at_once", "never")

    @property
    def arguments(self):
        return f'week_day="{today():%A}" if scene == "at_once" else "{today() + timedelta(days=1):%A}"'

    def comparable(self, value):
        return value

    def expected(self, name):
        return today()


def today():
    return datetime.now(ZoneInfo(ZONE)).date()
