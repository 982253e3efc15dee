"""What tasks and their contexts know of their DAG, and the callbacks that both a task and a DAG take."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Protocol, TypeAlias
from zoneinfo import ZoneInfo

from triggerer.errors import UsageError

Callback: TypeAlias = Callable[..., Any]
Callbacks: TypeAlias = Callback | Sequence[Callback] | None


class Graph(Protocol):
    """A `DAG`, as its tasks see it."""

    dag_id: str
    default_args: dict[str, Any]
    params: dict[str, Any]
    user_defined_macros: dict[str, Any]
    timezone: ZoneInfo
    task_dict: dict[str, Any]
    task_for_run: Callable[[Any, Any], Any] | None

    def local(self, timestamp: float) -> datetime: ...
    def add_task(self, task: Any) -> None: ...
    def remove_task(self, task: Any) -> None: ...
    def unused_task_id(self, name: str) -> str: ...


#: The DAG of the innermost `with DAG(...)`.
current_dag: ContextVar[Graph | None] = ContextVar("current_dag", default=None)


def as_callbacks(**given: Callbacks) -> dict[str, list[Callback]]:
    callbacks = {}
    for kind, value in given.items():
        if value:
            callbacks[kind] = list(value) if isinstance(value, Sequence) else [value]
            if not all(map(callable, callbacks[kind])):
                raise UsageError(f"on_{kind}_callback must be a function or a list of them; got {value!r}")
            if any(getattr(each, "makes_callbacks", False) for each in callbacks[kind]):
                raise UsageError(f"on_{kind}_callback has notify itself; call it with a connection's id")
    return callbacks
