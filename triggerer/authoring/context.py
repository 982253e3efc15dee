"""The `context` that a task's code and templates see."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from datetime import datetime
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode

import msgspec

from triggerer import values
from triggerer.authoring.graph import Graph
from triggerer.authoring.parameters import identifier
from triggerer.connections.variable import Accessor
from triggerer.errors import UsageError, nearest
from triggerer.host import host
from triggerer.memory import Memory, decode_state, encode_state
from triggerer.settings import from_environment

RETURN_VALUE = "return_value"


class Job(msgspec.Struct, array_like=True, gc=False):
    """One claim of a task: all that a process needs to run its next step. Times are seconds since the epoch."""

    id: int
    token: int
    dag_id: str
    file: str | None
    run_id: str
    task_id: str
    try_number: int
    logical_date: float
    interval_start: float
    conf: str | None  # None when it is large, and then fetched on use.
    has_events: bool
    first_started: float
    deadline: float | None  # Of a sensor's `timeout`.
    try_deadline: float | None  # Of `execution_timeout`.
    woken_at: float = 0  # When its event was stored, if one woke it.
    method: str | None = None
    kwargs: str | None = None
    event: str | None = None
    memory: str | None = None  # A `Memory`, as stored.
    first_step: bool = True  # Of this try.
    waits: int = 0  # How many it has been through since `execute` began.
    sensor: str | None = None  # With `method` and `kwargs`: the `Resume`.
    starts_over: bool = False  # Its last try failed, and no wait has stored the memory since.
    inputs: str | None = None  # JSON: by name, the small results of upstream tasks that had ended at the claim.
    acked: bool = False  # Its `event` was acknowledged.


class Event(dict[str, Any]):
    """An asset event that started the run, with `asset`, `payload`, `key` and `at` as items and as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class TaskInstance:
    """`context["ti"]`: this task in this run, and the way to other tasks' results."""

    def __init__(self, job: Job, dag: Graph) -> None:
        self._job, self._dag = job, dag
        self.dag_id, self.run_id, self.task_id, self.try_number = job.dag_id, job.run_id, job.task_id, job.try_number
        self.start_date = dag.local(job.first_started)

    def xcom_push(self, key: str, value: Any) -> None:
        """Store a value under `key`, for later tasks of this run."""
        text = values.encode(value, f"the value pushed as {key!r}")
        host().ask("xcom_push", self._job.id, self._job.token, identifier(key, "key"), text)

    def xcom_pull(
        self, task_ids: str | Iterable[str] | None = None, key: str = RETURN_VALUE, default: Any = None
    ) -> Any:
        """A task's result, or what it pushed under `key`. Several task ids give a list; none gives the latest push."""
        names = None if task_ids is None else [task_ids] if isinstance(task_ids, str) else list(task_ids)
        found = self._stored(names, key or RETURN_VALUE)
        if not key or key == RETURN_VALUE:  # A task that returned None has no result.
            found = {name: None if text == "null" else text for name, text in found.items()}
        if names is None:
            return next((values.decode(text) for text in reversed(found.values()) if text is not None), default)
        for name in names:
            if name not in found:
                raise UsageError(f"this run has no task {name!r} to pull from{nearest(name, self._dag.task_dict)}")
        pulled = [default if found[name] is None else values.decode(found[name]) for name in names]
        return pulled[0] if isinstance(task_ids, str) else pulled

    def _stored(self, names: list[str] | None, key: str) -> dict[str, Any]:
        if names and key == RETURN_VALUE and self._job.inputs:
            inputs: dict[str, str] = msgspec.json.decode(self._job.inputs)
            if inputs.keys() >= set(names):
                return inputs
        return dict(host().ask("xcom_pull", self._job.id, names, key))


def ts_nodash(value: datetime) -> str:
    """A repeated hour's second pass has its offset too, so that two runs never write to one name."""
    return value.strftime("%Y%m%dT%H%M%S%z" if getattr(value, "fold", 0) else "%Y%m%dT%H%M%S")


def _conf(context: Context) -> Any:
    return values.decode(context.job.conf or host().ask("conf", context.job.id)[0][0])


def _params(context: Context) -> Any:
    return fresh({name: context["conf"].get(name, value) for name, value in context.declared_params().items()})


def read_event(dag: Graph, asset: str, key: str | None, payload: str, at: float) -> Event:
    return Event(asset=asset, key=key, payload=values.decode(payload), at=dag.local(at))


def _events(context: Context) -> list[Event]:
    rows = host().ask("events", context.job.id) if context.job.has_events else []
    return [read_event(context.dag, *row) for row in rows]


def _url(context: Context) -> str:
    settings = from_environment()
    base = settings.base_url.rstrip("/") or f"http://127.0.0.1:{settings.web_port or settings.port}"
    return f"{base}/task?{urlencode({name: context[name] for name in ('dag_id', 'run_id', 'task_id')})}"


_MAKERS: dict[str, Callable[[Context], Any]] = {
    "dag_id": lambda context: context.job.dag_id,
    "run_id": lambda context: context.job.run_id,
    "task_id": lambda context: context.job.task_id,
    "try_number": lambda context: context.job.try_number,
    "logical_date": lambda context: context.dag.local(context.job.logical_date),
    "data_interval_start": lambda context: context.dag.local(context.job.interval_start),
    "data_interval_end": lambda context: context["logical_date"],
    "ds": lambda context: context["logical_date"].date().isoformat(),
    "ds_nodash": lambda context: context["logical_date"].strftime("%Y%m%d"),
    "ts": lambda context: context["logical_date"].isoformat(),
    "ts_nodash": lambda context: ts_nodash(context["logical_date"]),
    "conf": _conf,
    "params": _params,
    "events": _events,
    "state": lambda context: decode_state(context.job.memory),
    "ti": lambda context: TaskInstance(context.job, context.dag),
    "task_instance": lambda context: context["ti"],
    "dag": lambda context: context.dag,
    "task": lambda context: context.dag.task_dict.get(context.job.task_id),
    "url": _url,
    "var": lambda context: SimpleNamespace(value=Accessor(as_json=False), json=Accessor(as_json=True)),
    "dag_run": lambda context: SimpleNamespace(
        **{name: context[name] for name in ("dag_id", "run_id", "conf", "logical_date")}
    ),
}
CONTEXT_NAMES = frozenset(_MAKERS)


def fresh(value: Any, leaf: Callable[[Any], Any] = lambda value: value) -> Any:
    """A copy of plain containers at any depth, so that no step sees what another changed. `leaf` maps the rest."""
    kind = type(value)
    if kind is dict:
        return {key: fresh(item, leaf) for key, item in value.items()}
    if kind in (list, tuple, set):
        return kind(fresh(item, leaf) for item in value)
    return leaf(value)


class Context(MutableMapping[str, Any]):
    """A mapping that works each value out when it is first read: most steps read few."""

    __slots__ = ("_made", "callback", "dag", "ended", "job", "sensors", "settled", "signals", "turn")
    job: Job
    dag: Graph

    def __init__(self, job: Job, dag: Graph) -> None:
        self.job, self.dag = job, dag
        self._made: dict[str, Any] = {}
        self.signals: list[str] | None = None  # For the `poke` of a part: the names of those that it has been given.
        self.callback: str | None = None  # The kind of the stored callback that it is given to.
        self.ended: Any = None  # The step's end, once a wait has decided it.
        self.settled: Memory | None = None  # The memory as it was before a sensor built its trigger.
        self.sensors: list[Any] = []  # Keeps alive those that the step's code made, and that a trigger refers to.
        self.turn = threading.Lock()  # A task has one wait at a time, whichever threads it starts.

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            self._made[name] = _MAKERS[name](self)
        return self._made[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._made[name] = value

    def __delitem__(self, name: str) -> None:
        del self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in _MAKERS or name in self._made

    def __iter__(self) -> Iterator[str]:
        return iter(_MAKERS | self._made)

    def __len__(self) -> int:
        return len(_MAKERS | self._made)

    def declared_params(self) -> dict[str, Any]:
        """The DAG's and the task's `params`, before the run's `conf` overrides any."""
        return self.dag.params | getattr(self.dag.task_dict.get(self.job.task_id), "params", {})

    def stored_state(self) -> str | None:
        """The task's memory, with `context["state"]` as it is now."""
        return encode_state(self._made["state"], self.job.memory) if "state" in self._made else self.job.memory
