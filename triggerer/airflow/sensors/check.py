"""One check of a sensor, by its own `execute`, so that Airflow's code decides timeouts, back-off and failure flags."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from triggerer.airflow.sensors.current import version
from triggerer.airflow.sensors.rules import class_of


class Result(NamedTuple):
    due: float | None  # None if it passed.
    value: Any = None


class PokeRaised(BaseException):
    """Carries an error past `silent_fail`, `soft_fail` and `never_fail`."""


def check(task: Any, context: Any, started: float, *, on_a_worker: bool) -> Result:
    """In reschedule mode `execute` pokes once. The sensor's own code still sees the mode that it was given."""
    mode, poke, own, guard = task.mode, task.poke, vars(task), version.ExecutorSafeguard
    had_poke, was_testing = "poke" in own, guard.test_mode

    def poke_as_given(*arguments: Any, **keywords: Any) -> Any:
        own["mode"] = mode
        try:
            return poke(*arguments, **keywords)
        except Exception as error:
            if on_a_worker or isinstance(error, version.exceptions.AirflowRescheduleException):
                raise
            raise PokeRaised from error
        finally:
            own["mode"] = "reschedule"

    own.update(mode="reschedule", poke=poke_as_given)
    guard.test_mode = True  # Else it warns that `execute` is called by other code than Airflow's.
    try:
        with version.started_at(context["ti"], datetime.fromtimestamp(started, UTC)):
            return Result(None, class_of(task).execute(task, context))
    except version.exceptions.AirflowRescheduleException as pause:
        return Result(pause.reschedule_date.timestamp())
    finally:
        own.update(mode=mode, poke=poke)
        guard.test_mode = was_testing
        if not had_poke:
            del own["poke"]
