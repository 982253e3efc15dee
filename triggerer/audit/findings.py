"""Finds a file's sensors, and how each waits."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from triggerer import BaseSensorOperator
from triggerer.audit import airflow_sensors, offer
from triggerer.audit.constants import UNKNOWN, Given, Keywords
from triggerer.audit.script import Script
from triggerer.audit.tasks import Site, Tasks, calls_of
from triggerer.authoring.parameters import seconds
from triggerer.errors import UsageError

# Those that ask the clock, the disk, the scheduler or the user's own code.
_INWARD = (
    *("BaseSensorOperator", "PythonSensor", "task", "BashSensor", "FileSensor", "ExternalTaskSensor", "WebhookSensor"),
    *("AllOf", "AnyOf", "AssetEventSensor"),
)
_OF_THE_CLOCK = ("DateTimeSensor", "DayOfWeekSensor", "TimeDeltaSensor", "TimeSensor", "WaitSensor")
_MOST_COPIES = 1_000_000


@dataclass
class Sensor:
    """None stands for what the source does not tell. Times are seconds."""

    site: Site
    task_id: str | None
    mode: str
    interval: float | None
    timeout: float | None
    copies: int | None  # How many tasks the loops around it make.
    slots: int
    obstacle: str | None  # Why `deferrable=True` cannot simply be set.

    @property
    def kind(self) -> str:
        """The name of the outside class that it rests on."""
        return offer.split(self.site.root)[0].removesuffix("Async")

    @property
    def waits_for_the_clock(self) -> bool:
        return self.kind in _OF_THE_CLOCK

    @property
    def polls_outside(self) -> bool:
        return self.kind not in (*_INWARD, *_OF_THE_CLOCK)


class Finder:
    def __init__(self, tasks: Tasks, default_deferrable: bool) -> None:
        self._tasks, self._default_deferrable = tasks, default_deferrable
        self._project, self._constants = tasks.project, tasks.constants

    def sensors(self, script: Script) -> list[Sensor]:
        sites = [site for site in self._tasks.sites(script) if self._is_sensor(site)]
        combined = [site for site in sites if offer.split(site.root)[0] in ("AllOf", "AnyOf")]
        parts = {
            self._project.meaning(node)
            for site in combined
            for node in ast.walk(site.node)
            if node is not site.node
            if isinstance(node, ast.Name | ast.Call)
        }
        return [self._read(script, site) for site in sites if site.node not in parts]

    def _is_sensor(self, site: Site) -> bool:
        # Another library's class may be a thermometer.
        return offer.is_sensor(site.root) and (_is_known(site) or "task_id" in site.keywords.given)

    def _read(self, script: Script, site: Site) -> Sensor:
        arguments = self._tasks.arguments(site)
        arguments.open |= not _is_known(site)
        cls = site.ours or BaseSensorOperator
        paced_by = "poll_interval" if "poll_interval" in arguments.given else "poke_interval"
        interval = _seconds(self._constants.get(arguments, paced_by, offer.default_of(cls, "poke_interval")))
        timeout = _seconds(self._constants.get(arguments, "timeout", offer.default_of(cls, "timeout")))
        slots = self._constants.get(arguments, "pool_slots", 1)
        return Sensor(
            site=site,
            task_id=self._task_id(site, arguments),
            mode=self._mode(site, arguments),
            interval=interval,
            timeout=timeout,
            copies=None if site.mapped else self._copies(script, site.node),
            slots=slots if type(slots) is int and 0 < slots <= _MOST_COPIES else 1,
            obstacle=self._obstacle(site, arguments),
        )

    def _task_id(self, site: Site, arguments: Keywords) -> str | None:
        found = self._constants.get(arguments, "task_id", site.function and site.function.name)
        if not isinstance(found, str):
            positional = site.node.args if isinstance(site.node, ast.Call) and not site.classes else []
            found = self._constants.value(site.keywords.node("task_id") or next(iter(positional), None))
        return found if isinstance(found, str) else None

    def _mode(self, site: Site, arguments: Keywords) -> str:
        executes = site.methods("execute")
        defers = any(next(calls_of("defer", method), None) for method in executes)
        if airflow_sensors.always_defers(site.root) or (defers and not _asks_whether_to_defer(site)):
            return "deferrable"
        if defers or "deferrable" in arguments.given or _takes_deferrable(site):
            deferrable = self._constants.get(arguments, "deferrable")
            if deferrable is UNKNOWN:
                return "unknown"
            pokes_anyway = airflow_sensors.refuses_to_defer(site.root, self._set_names(arguments))
            if (self._default_deferrable if deferrable is None else deferrable) and not pokes_anyway:
                return "deferrable"
        mode = str(self._constants.get(arguments, "mode", "poke")).strip().lower()
        return mode if mode in ("poke", "reschedule") else "unknown"

    def _obstacle(self, site: Site, arguments: Keywords) -> str | None:
        if not offer.is_ours(site.root):
            if not _is_known(site):
                return "its class is another library's"
            after_port = "; here it can, after --port" if site.ours else ""
            if not _takes_deferrable(site) and "deferrable" not in site.keywords.given:
                return f"Airflow's class at this import is not known to take deferrable{after_port}"
            if site.methods("poke"):
                return f"Airflow would defer without this subclass's poke{after_port}"
            if lost := airflow_sensors.lost_by_deferring(site.root, self._set_names(arguments)):
                return f"Airflow cannot defer it and keep {' and '.join(lost)}{after_port}"
        if site.methods("execute"):
            return "its class has its own execute, which would stop where it defers"
        written = site.keywords.given.get("deferrable")
        if arguments.open or (written and written.holder is not site.node):
            return "some of its arguments are written elsewhere"
        if written and not isinstance(written.value, ast.Constant):
            return "its deferrable is worked out elsewhere"
        probe = Given(site.node, site.node)
        if self._tasks.arguments(site, Keywords({"deferrable": probe})).given.get("deferrable") != probe:
            return "its class does not pass deferrable on"
        return None

    def _set_names(self, arguments: Keywords) -> list[str]:
        return [name for name in arguments.given if self._constants.get(arguments, name)]

    def _copies(self, script: Script, node: ast.AST) -> int | None:
        sizes = []
        for above in script.ancestors(node):
            if isinstance(above, ast.While):
                return None
            for loop in [above] if isinstance(above, ast.For) else getattr(above, "generators", ()):
                sizes.append(self._size(loop.iter))
        return None if None in sizes else min(math.prod(size or 0 for size in sizes), _MOST_COPIES)

    def _size(self, node: ast.expr) -> int | None:
        match meant := self._project.meaning(node):
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return None if any(isinstance(item, ast.Starred) for item in items) else len(items)
            case ast.Dict():
                return None if None in meant.keys else len(meant.keys)
            case ast.Call(ast.Attribute(inner, "items" | "keys" | "values")) | ast.Call(
                ast.Name("enumerate" | "sorted"), [inner]
            ) if inner is not node and not isinstance(self._project.meaning(inner), ast.Call):
                return self._size(inner)
        found = self._constants.value(node)
        return len(found[:_MOST_COPIES]) if isinstance(found, range) else None


def _is_known(site: Site) -> bool:
    return offer.is_airflows(site.root) or offer.is_ours(site.root)


def _takes_deferrable(site: Site) -> bool:
    return offer.is_ours(site.root) or airflow_sensors.takes_deferrable(site.root)


def _asks_whether_to_defer(site: Site) -> bool:
    nodes = (node for method in site.methods("execute") for node in ast.walk(method))
    return any(isinstance(node, ast.Attribute) and node.attr == "deferrable" for node in nodes)


def _seconds(value: Any) -> float | None:
    try:
        return seconds(value, "it")
    except (UsageError, OverflowError):
        return None
