"""Triggers that are not ours but have Airflow's three methods. test_real_airflow.py runs Airflow's own."""

import collections
import enum
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from tests.rig import MODES, until
from triggerer import values
from triggerer.waits.airflow_triggers import plain

FOREIGN = """
import enum, time
from types import SimpleNamespace
from marks import mark

time.sleep(0.5)

class State(str, enum.Enum):
    SUCCESS, FAILED, SKIPPED = "success", "failed", "skipped"

class Event(SimpleNamespace):
    pass

class Foreign:
    def __init__(self, what):
        self.what = what
    def serialize(self):
        return "foreign.Foreign", {"what": self.what}
    async def run(self):
        import asyncio
        ti = self.task_instance
        mark("run", what=self.what)
        if self.what in ("success", "failed", "skipped"):
            yield Event(payload="", task_instance_state=State(self.what), xcoms={"return_value": 7, "rows": [1]})
        elif self.what == "raises":
            raise OSError("no such cluster")
        elif self.what == "payload":
            yield Event(payload=[State.FAILED, ti and ti.dag_id, ti and ti.task_id, ti and ti.map_index])
        await asyncio.sleep(600)
    async def cleanup(self):
        mark("cleanup", what=self.what)
    async def on_kill(self):
        mark("killed", what=self.what)
"""


async def test_a_foreign_trigger_resumes_ends_and_is_killed_as_in_airflow(service):
    (service.folder / "lib" / "foreign.py").write_text(FOREIGN)
    service.write(f"""
        from foreign import Foreign, State
        class Defers(BaseOperator):
            def execute(self, context):
                what = State.SUCCESS if self.task_id == "success" else self.task_id
                self.defer(trigger=Foreign(what), timeout=1 if what == "late" else None)
            def execute_complete(self, context, event):
                return ["resumed", event]
        class Sensor(BaseSensorOperator):
            def build_trigger(self, context):
                return Foreign("payload")
        with DAG("d"):
            made = [Defers(task_id=what) for what in ("success", "payload", "failed", "skipped", "raises", "late")]
            made[0] >> task(lambda ti: ti.xcom_pull("success", "rows"), task_id="pulls")()
            for name, mode in {MODES}.items():
                Sensor(task_id=name, **mode)
        with DAG("endless"):
            Defers(task_id="endless")
        with DAG("watched", schedule=Asset("a", watchers=[AssetWatcher("w", Foreign("payload"))])):
            task(lambda events: mark("watched", payload=events[0].payload), task_id="t")()
    """)
    await service.serve()
    tasks = {task.task_id: task for task in (await service.run("d")).tasks}
    assert {name: (task.state, task.result) for name, task in tasks.items()} == {
        "payload": ("success", ["resumed", ["failed", "d", "payload", -1]]),
        "success": ("success", 7),
        "pulls": ("success", [1]),
        "skipped": ("skipped", None),
        **dict.fromkeys(("failed", "raises", "late"), ("failed", None)),
        **{name: ("success", ["failed", "d", name, -1]) for name in MODES},
    }
    assert "Foreign yielded Event" in tasks["failed"].error
    assert "no such cluster" in tasks["raises"].error
    assert (await until(lambda: service.marks("watched")))[0]["payload"] == ["failed", None, None, None]

    run = await service.client.start("endless")
    await until(lambda: service.marks("run", what="endless"))
    assert {row[0] for row in await service.sql("select classpath from trigger")} == {"Foreign"}
    await service.client.cancel(run)
    await until(lambda: service.marks("killed") and service.marks("cleanup", what="endless"))
    assert [mark["what"] for mark in service.marks("killed")] == ["endless"]


class Moment(datetime):
    pass


class Span(timedelta):
    pass


@given(st.datetimes(timezones=st.sampled_from([None, UTC, ZoneInfo("Europe/Berlin")])), st.timedeltas())
def test_subclasses_of_times_are_stored_as_the_times(moment, span):
    derived = [
        Moment(*moment.timetuple()[:6], moment.microsecond, moment.tzinfo, fold=moment.fold),
        Span(span.days, span.seconds, span.microseconds),
    ]
    back = values.decode(values.encode(plain(derived), "it"))
    assert repr(back) == repr([moment, span])


def test_enums_and_containers_become_stored_values():
    color = enum.IntEnum("Color", "RED")
    pair = collections.namedtuple("Pair", "a b")
    given = collections.OrderedDict({color.RED: pair(frozenset([color.RED]), [date(2027, 1, 2), time(9, 30)])})
    assert values.decode(values.encode(plain(given), "it")) == {1: ({1}, [date(2027, 1, 2), time(9, 30)])}
