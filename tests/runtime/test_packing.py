"""A check process gets its sensors from their packed form, and no user's code can tell."""

from triggerer import DAG, BaseSensorOperator, EmptyOperator
from triggerer.runtime.dag_files.packing import Packed

UNSET = "<not given>"
SEEN = []


class Sensor(BaseSensorOperator):
    def __init__(self, number, **kwargs):
        super().__init__(**kwargs)
        self.own = {"path": f"in/{number}\udc80", "sizes": [number / 2, (number > 0, None)]}
        self.plain = [f"text {number}", 10**30 + number, float("inf")]
        self.sentinel, self.nested, self.seen = UNSET, {"default": [UNSET]}, SEEN
        self.function, self.buffer, self.by_number = lambda: number, bytearray(b"x"), {number: 1}


def packed_dag():
    with DAG("d") as dag:
        Sensor(1, task_id="one") >> Sensor(2, task_id="two", params={"a": 1}) >> EmptyOperator(task_id="after")
    return dag, Packed(dag)


def test_an_unpacked_sensor_has_the_same_attributes():
    dag, packed = packed_dag()
    assert "after" not in packed
    for task_id in ("one", "two"):
        sensor, task = packed.sensor(task_id), dag.task_dict[task_id]
        assert type(sensor) is Sensor and repr(vars(sensor)) == repr(vars(task))
        assert sensor.own is not task.own and sensor.plain is not task.plain


def test_a_value_that_other_code_holds_stays_the_same_object():
    sensor = packed_dag()[1].sensor("one")
    assert sensor.sentinel is UNSET and sensor.nested["default"][0] is UNSET and sensor.seen is SEEN


def test_what_a_check_changes_reaches_no_other_sensor():
    _, packed = packed_dag()
    packed.sensor("one").outlets.append("changed")
    assert packed.sensor("two").outlets == []
