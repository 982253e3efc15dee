"""What several sensors do with what they have found."""

from typing import Any

from triggerer import BaseSensorOperator


def push_found(sensor: BaseSensorOperator, context: Any, key: str, items: list[Any]) -> None:
    """Push a list under a sensor's fixed key. The parts of one task share that, so each adds to it."""
    earlier = context["ti"].xcom_pull(context["task_id"], key) or [] if sensor.part_path else []
    context["ti"].xcom_push(key, [*earlier, *(item for item in items if item not in earlier)])


def uses_event(sensor: BaseSensorOperator) -> bool:
    """Whether anything reads what the sensor finds."""
    return bool(sensor.do_xcom_push) or type(sensor).execute_complete is not BaseSensorOperator.execute_complete
