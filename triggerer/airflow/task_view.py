"""A task instance of which only a few columns were read."""

from typing import Any

from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session

KEY = ("dag_id", "run_id", "task_id", "map_index")


class TaskView:
    """Any other attribute reads the whole row, once. Most triggers and log templates never need one."""

    __slots__ = ("_columns", "_whole")

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns, self._whole = columns, None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:
            raise AttributeError(name)
        if name in self._columns:
            return self._columns[name]
        if self._whole is None:
            self._whole = read_task(self._columns)
        return getattr(self._whole, name)


def read_task(columns: dict[str, Any]) -> Any:
    with create_session() as session:
        return session.query(TaskInstance).filter_by(**{name: columns[name] for name in KEY}).one()
