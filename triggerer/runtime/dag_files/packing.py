"""Packs a DAG's sensors in a parent, so that a check process reads them without copying their memory.

To use an object changes its reference count, and so copies its page into the fork. A process that checks every sensor
in turn would end with most of the DAG as its own. It unpacks a new sensor for each check instead, from bytes.
"""

import marshal
import sys
from array import array
from typing import Any

from triggerer.authoring.context import Context, Job
from triggerer.authoring.dag import DAG
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.sensor import BaseSensorOperator
from triggerer.runtime.dag_files.finding import find_dag, find_task

_LONGEST_NAME = 100


class Packed:
    def __init__(self, dag: DAG) -> None:
        self._bytes = bytearray()
        self._numbers: dict[str, int] = {}
        self._bounds = array("Q", [0])
        self._objects: list[Any] = []  # The values that must stay the objects that they are.
        places: dict[int, int] = {}

        def place(value: object) -> int:
            if id(value) not in places:
                places[id(value)] = len(self._objects)
                self._objects.append(value)
            return places[id(value)]

        for task_id, task in dag.task_dict.items():
            if isinstance(task, BaseSensorOperator) and task.task_id == task_id:
                own = vars(task)
                kept = {name: place(own[name]) for name in own if name != "task_id" and not _can_copy(own, name)}
                self._numbers[task_id] = len(self._numbers)
                self._bytes += marshal.dumps((place(type(task)), own | dict.fromkeys([*kept, "task_id"]), kept))
                self._bounds.append(len(self._bytes))

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._numbers

    def sensor(self, task_id: str) -> BaseOperator:
        number = self._numbers[task_id]
        cls, own, kept = marshal.loads(self._bytes[self._bounds[number] : self._bounds[number + 1]])
        for name in kept:
            own[name] = self._objects[kept[name]]
        sensor: BaseOperator = object.__new__(self._objects[cls])
        vars(sensor).update(own, task_id=task_id)
        return sensor


def _can_copy(holder: Any, key: Any) -> bool:
    """Whether no code could tell a copy of `holder[key]` from the value itself, as it could of a sentinel."""
    is_shared = sys.getrefcount(holder[key]) > 2  # The holder has one, and this call.
    value = holder[key]
    kind = type(value)
    if value is None or kind is bool or (kind is int and 0 <= value <= 256):  # Python has one of each.
        return True
    if is_shared:
        return kind is str and _is_name(value)
    if kind is dict:
        return all(type(name) is str and _is_name(name) and _can_copy(value, name) for name in value)
    if kind is list or kind is tuple:
        return all(_can_copy(value, index) for index in range(len(value)))
    return kind is str or kind is float or kind is int


def _is_name(text: str) -> bool:
    """An interned string is unpacked as itself."""
    return len(text) <= _LONGEST_NAME and sys.intern(text) is text


def pack(dag: DAG) -> bool:
    """Whether it had any sensor to pack. `task_for_run` knows a task by its identity, so it needs the task itself."""
    if dag.task_for_run or not any(isinstance(task, BaseSensorOperator) for task in dag.task_dict.values()):
        return False
    vars(dag)["_packed"] = Packed(dag)
    return True


def find_packed(job: Job) -> tuple[BaseOperator, Context]:
    dag = find_dag(job)
    if job.task_id in (packed := vars(dag).get("_packed", ())):
        return packed.sensor(job.task_id), Context(job, dag)
    return find_task(job)
