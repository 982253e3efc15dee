"""A wait of each built-in sensor in each mode: the conformance suite's "later" scene, across the upgrade."""

import importlib.resources
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.rig import MODES
from tests.sensors.conformance.stage import Stage
from tests.upgrade.runs import CENTURY, PRELUDE, RUN, each_task, results, start, waits


class Later(Stage):
    interval, patience = 2, CENTURY

    def __init__(self, case, *rig):
        # Under other names, since some servers are shared with the conformance suite.
        super().__init__(type(f"Old{case.__name__}", (case,), {"scenes": ("later",)})(*rig))

    async def prepare(self):
        for name in self.names("later"):
            await self.case.prepare(name)

    async def leave(self, old):
        await start(old, self.dag_id)
        await each_task(old, self.dag_id, lambda row: waits(row) and (row["checked"] or not self.case.polls))

    async def finish(self):
        for name in self.names("later"):
            await self.case.make_ready(name)
        for name, value in (await results(self.service, self.dag_id)).items():
            assert self.case.comparable(value) == self.case.expected(name), name


class Moments:
    """The sensors of time. Theirs is the queue `aside`, whose old node stops before the moment comes."""

    SENSORS = ("DateTimeSensor", "TimeDeltaSensor", "TimeSensor")

    def __init__(self, service, moment=None):
        self.service = service
        self.moment = moment or datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=20)

    def write(self):
        zone = f"Etc/GMT{self.moment.hour - 12:+d}"  # There it is about noon, so no midnight comes between.
        source = f"""
with DAG("moments", timezone={zone!r}, default_args=dict(queue="aside")):
    for name, mode in MODES.items():
        sensors.DateTimeSensor(task_id=f"moment_{{name}}", target_time="{self.moment.isoformat()}", **mode)
        sensors.TimeDeltaSensor(task_id=f"delta_{{name}}", delta=timedelta(hours=1), **mode)
        sensors.TimeSensor(task_id=f"time_{{name}}", target_time="{self.moment.astimezone(ZoneInfo(zone)):%T}", **mode)
"""
        self.service.write(PRELUDE + source, "moments.py")

    async def leave(self, old):
        from_hour_before = (self.moment - timedelta(hours=1)).isoformat()
        await start(old, "moments", logical_date=from_hour_before)
        await each_task(old, "moments", waits)

    async def finish(self):
        assert list((await results(self.service, "moments")).values()) == [self.moment] * 9


class Weekday:
    """No test can wait for tomorrow, so today's nodes get rules for the DAG's zone that are a day ahead."""

    SENSORS = ("DayOfWeekSensor",)

    def __init__(self, service):
        self.service = service
        behind = 10 if datetime.now(UTC).hour in (11, 12) else 12  # Midnight there is not near.
        self.zone, self.ahead = f"Etc/GMT+{behind}", f"Etc/GMT-{24 - behind}"
        self.tomorrow = datetime.now(ZoneInfo(self.ahead)).date()

    def write(self):
        source = f"""
with DAG("weekday", timezone={self.zone!r}):
    for name, mode in MODES.items():
        sensors.DayOfWeekSensor(task_id=name, week_day="{self.tomorrow:%A}", **mode)
"""
        self.service.write(PRELUDE + source, "weekday.py")

    async def leave(self, old):
        await start(old, "weekday")
        await each_task(old, "weekday", waits)
        rules = self.service.folder / "zones" / self.zone
        rules.parent.mkdir(parents=True)
        rules.write_bytes((importlib.resources.files("tzdata.zoneinfo") / self.ahead).read_bytes())
        self.service.environment["PYTHONTZPATH"] = str(self.service.folder / "zones")

    async def finish(self):
        await self.service.client.poke("weekday", RUN)
        assert await results(self.service, "weekday") == dict.fromkeys(MODES, self.tomorrow)
