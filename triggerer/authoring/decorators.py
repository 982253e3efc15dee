"""`@task`, `@task.sensor` and `@dag`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn, overload

from triggerer.authoring.dag import DAG, current_dag
from triggerer.authoring.errors import UsageError
from triggerer.authoring.links import Output
from triggerer.authoring.operators import CallsPython, PythonOperator
from triggerer.authoring.parameters import constructor_parameters, refuse_unknown
from triggerer.authoring.sensor import PythonSensor

Function = Callable[..., Any]


class TaskFunction:
    """A decorated function. Each call inside a DAG makes a task; `function` is the plain function, for tests."""

    def __init__(self, operator: type[CallsPython], function: Function, settings: dict[str, Any]) -> None:
        if not callable(function):
            raise UsageError(f"@task takes its settings by name, as in @task(task_id={function!r})")
        settings.pop("multiple_outputs", None)  # Any result can be indexed, so there is nothing to switch on.
        known = constructor_parameters(operator) | {"default_args"}
        refuse_unknown("@task", {name: settings[name] for name in settings if name not in known}, known)
        functools.update_wrapper(self, function)
        self.function, self._operator, self._settings = function, operator, settings

    def override(self, **settings: Any) -> TaskFunction:
        """The same function with other task settings, such as another `task_id`."""
        return TaskFunction(self._operator, self.function, self._settings | settings)

    def expand(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError("task mapping is not offered; make the tasks in a loop, or start one run for each item")

    partial = expand_kwargs = expand

    def __call__(self, *args: Any, **kwargs: Any) -> Output:
        settings = dict(self._settings)
        name = settings.pop("task_id", None) or getattr(self.function, "__name__", "")
        dag = settings.get("dag") or current_dag()
        if dag is None:
            raise UsageError(f"{name}() makes a task, so call it inside a DAG; {name}.function is the plain function")
        task_id = dag.unused_task_id(name)
        return self._operator(
            task_id=task_id, python_callable=self.function, op_args=args or None, op_kwargs=kwargs or None, **settings
        ).output


class _TaskDecorator:
    def __init__(self, operator: type[CallsPython]) -> None:
        self._operator = operator

    @overload
    def __call__(self, function: Function, /, **settings: Any) -> TaskFunction: ...
    @overload
    def __call__(self, /, **settings: Any) -> Callable[[Function], TaskFunction]: ...
    def __call__(self, function: Function | None = None, /, **settings: Any) -> Any:
        """Turn a function into a maker of tasks. The settings are those of any operator."""
        if function is None:
            return functools.partial(self, **settings)
        return TaskFunction(self._operator, function, settings)


class _Task(_TaskDecorator):
    sensor = _TaskDecorator(PythonSensor)

    @property
    def branch(self) -> NoReturn:
        raise UsageError("@task.branch is not offered; raise SkipTask at the start of the branch that should not run")


task = _Task(PythonOperator)


def dag(dag_id: str | Function | None = None, **settings: Any) -> Any:
    """Turn a function that makes tasks into one that makes a DAG of them. Call it once at the end of the file."""
    if callable(dag_id):
        return dag(**settings)(dag_id)

    def decorate(function: Function) -> Callable[..., DAG]:
        @functools.wraps(function)
        def make(*args: Any, **kwargs: Any) -> DAG:
            with DAG(dag_id or function.__name__, **settings) as made:
                function(*args, **kwargs)
            return made

        return make

    return decorate
