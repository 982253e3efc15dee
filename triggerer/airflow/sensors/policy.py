"""The cluster policy. Airflow imports this while it is still starting, so the rest is imported on use."""

from typing import Any

from airflow.policies import hookimpl


@hookimpl(trylast=True)  # type: ignore[untyped-decorator]
def task_policy(task: Any) -> None:
    """Runs after users' own policies, which therefore see each sensor's real class."""
    cls = getattr(task, "operator_class", type(task))
    if any(base.__name__ == "BaseSensorOperator" for base in getattr(cls, "__mro__", ())):
        from triggerer.airflow.sensors.worker import adopt

        adopt(task)
