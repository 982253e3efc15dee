"""Keeps an ExternalTaskSensor of Airflow 2 pointed at the same run.

There a run is dated from the start of its interval, and here from the end. Between two DAGs with different periods,
the distance between their dates therefore changes.
"""

import ast
import itertools
from datetime import UTC, datetime, timedelta

from triggerer import DAG
from triggerer.audit.edits import Change
from triggerer.audit.port.plan import Port
from triggerer.audit.tasks import Site
from triggerer.authoring.cron import cron_line
from triggerer.authoring.schedule import Schedule
from triggerer.errors import UsageError

_WHY = "Airflow 2 dates a run from its interval's start, and we from its end"


def port_delta(port: Port, site: Site) -> None:
    tasks, constants = port.tasks, port.tasks.constants
    arguments = tasks.arguments(site)
    name = constants.get(arguments, "external_dag_id")
    dags = [each for script in tasks.project.scripts for each in tasks.sites(script) if each.ours is DAG]
    others = [each for each in dags if isinstance(name, str) and _dag_id(port, each) == name]
    own, other = _schedule(port, tasks.dag_of(site)), _schedule(port, others[0] if len(others) == 1 else None)
    if isinstance(own, str | timedelta) and own == other:
        return
    periods = _period(own), _period(other)
    if not (periods[0] and periods[1]):
        fix = "to execution_delta add this DAG's period, and subtract that DAG's"
        port.note(site.node, f"{_WHY}, so unless the other DAG runs as often as this one, {fix}")
    elif shift := periods[0] - periods[1]:
        delta = constants.get(arguments, "execution_delta") or timedelta()
        if arguments.node("execution_date_fn") or not isinstance(delta, timedelta):
            port.note(
                site.node,
                f"{_WHY}: subtract {_written(periods[0])} from the date that execution_date_fn gets and add "
                f"{_written(periods[1])} to what it gives, or add {_written(shift)} to execution_delta",
            )
        elif (function := _timedelta_name(port)) and _is_sure(port, site):
            written = _written(delta + shift, function)
            port.edits.entries[site.node]["execution_delta"] = Change("execution_delta", written)
            port.note(site.node, f"{_WHY}, so execution_delta is now {written}, which is the same run")
        else:
            port.note(
                site.node, f"{_WHY}, so for a file of Airflow 2, set execution_delta to {_written(delta + shift)}"
            )


def _is_sure(port: Port, site: Site) -> bool:
    """Whether the call takes the new argument, and the file cannot be Airflow 3's, which reads the old imports too."""
    given = site.keywords.given.get("execution_delta")
    return "schedule_interval" in port.script.text and not site.classes and (not given or given.holder is site.node)


def _dag_id(port: Port, dag: Site) -> object:
    by_position = dag.node.args[:1] if isinstance(dag.node, ast.Call) else []
    given = dag.keywords.node("dag_id") or next(iter(by_position), None)
    return port.tasks.constants.value(given) if given else dag.function and dag.function.name


def _schedule(port: Port, dag: Site | None) -> object:
    given = (dag.keywords.node("schedule") or dag.keywords.node("schedule_interval")) if dag else None
    return port.tasks.constants.value(given)


def _period(schedule: object) -> timedelta | None:
    """The time between a schedule's firings, if it is always the same."""
    if not isinstance(schedule, str):
        return schedule if isinstance(schedule, timedelta) else None
    try:
        line = cron_line(schedule)
    except UsageError:
        return None
    if not set(line.split()[2:4]) <= {"*", "?"}:
        return None
    firings = Schedule(line).between(datetime(2001, 1, 1, tzinfo=UTC), datetime(2001, 1, 23, tzinfo=UTC))
    gaps = {later - earlier for earlier, later in itertools.pairwise(firings)}
    return gaps.pop() if len(gaps) == 1 else None


def _timedelta_name(port: Port) -> str | None:
    spellings = {"datetime.timedelta": "{}", "datetime": "{}.timedelta"}
    for name, alias, dotted in port.script.imports():
        if dotted in spellings and next(port.script.scopes(alias)) is port.script.tree:
            return spellings[dotted].format(name)
    return None


def _written(span: timedelta, function: str = "timedelta") -> str:
    sign, size = "-" * (span < timedelta()), abs(span)
    amounts = {"days": size.days, "hours": size.seconds // 3600, "minutes": size.seconds // 60 % 60}
    amounts |= {"seconds": size.seconds % 60, "microseconds": size.microseconds}
    return f"{function}({', '.join(f'{unit}={sign}{amount}' for unit, amount in amounts.items() if amount) or 0})"
