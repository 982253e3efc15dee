"""Names what a ported file would do differently, although it loads."""

import ast
import importlib.util
import re

from triggerer import DAG, BaseTrigger
from triggerer.audit import offer
from triggerer.audit.constants import UNKNOWN
from triggerer.audit.port.deltas import port_delta
from triggerer.audit.port.plan import Port
from triggerer.audit.tasks import Site

_OF_AIRFLOW_3 = ("airflow.sdk", "airflow.providers.standard", "airflow.providers.common.compat.sdk")
_BY_CLASS = {
    "ExternalTaskSensor": "it looks for the other DAG among this service's runs, not Airflow's; port both together",
    "TimeSensor": "it waits for that time on the day that the task starts, not the day that the file was read",
}


def note_changes_of_meaning(port: Port) -> None:
    for site in port.tasks.sites(port.script):
        if site.ours is DAG:
            _note_dag(port, site)
        elif site.ours:
            _note_task(port, site)
    for _, alias, dotted in port.script.imports():
        if dotted.partition(".")[0] == "pendulum" and not importlib.util.find_spec("pendulum"):
            port.note(alias, "pendulum came with Airflow, and is not installed here; run: pip install pendulum")
    for node in port.script.nodes:
        if isinstance(node, ast.ClassDef):
            _note_class(port, node)


def _note_dag(port: Port, site: Site) -> None:
    constants, keywords, text = port.tasks.constants, site.keywords, port.script.text
    of_airflow_3 = _is_airflow_3(port)
    given = keywords.node("schedule") or keywords.node("schedule_interval")
    if given is None and not of_airflow_3 and not keywords.open:
        port.note(site.node, "with no schedule, Airflow 2 runs a DAG daily; here it runs only when it is started")
    schedule = constants.value(given) if given else None
    on_assets = schedule is UNKNOWN and re.search(r"\b(Asset|Dataset)\b", text)
    if given and schedule not in (None, "@once") and not on_assets:
        if not of_airflow_3 or "schedule_interval" in keywords.given:
            port.note(
                given,
                "in Airflow 2, ds and logical_date are the start of the data interval; here they are its end, when the "
                "schedule fires. For the old ds, use {{ data_interval_start | ds }}",
            )
            if "catchup" not in keywords.given:
                port.note(given, "Airflow 2 catches up on missed runs by default; here that needs catchup=True")
        elif "data_interval_start" in text:
            port.note(
                given, "in Airflow 3, data_interval_start is when the schedule fires; here it is the firing before"
            )
    start = keywords.node("start_date") or constants.entries(keywords.node("default_args")).node("start_date")
    written = port.tasks.project.meaning(start)
    zones = constants.keywords(written) if isinstance(written, ast.Call) else None
    zone = zones and (zones.node("tz") or zones.node("tzinfo"))
    if zone and "utc" not in ast.unparse(zone).lower():
        port.note(zone, "ds, ts and the day of the week are in the DAG's zone here, and in UTC in Airflow")
    for same in re.findall(r"\b((\w+)-\2)\b", schedule) if isinstance(schedule, str) else ():
        port.note(site.node, f"Airflow reads the range {same[0]} as every value, and cron as that one")
    for call in port.script.calls if site.function else ():
        if (call.args or call.keywords) and port.tasks.project.meaning(call.func) is site.function:
            port.note(call, "a run's conf overrides no argument given to a @dag function; make it the default")


def _is_airflow_3(port: Port) -> bool:
    return any(dotted.startswith(_OF_AIRFLOW_3) for *_, dotted in port.script.imports())


def _dates_runs_as_we_do(port: Port) -> bool:
    return _is_airflow_3(port) and "schedule_interval" not in port.script.text


def _note_task(port: Port, site: Site) -> None:
    constants, arguments = port.tasks.constants, port.tasks.arguments(site)
    if text := _BY_CLASS.get(site.ours.__name__ if site.ours else ""):
        port.note(site.node, f"{site.name}: {text}")
    if offer.is_sensor(site.root) and "retries" in arguments.given and constants.get(arguments, "retries"):
        port.note(
            arguments.given["retries"].value, "a sensor's timeout counts from its first try; a retry does not reset it"
        )
    if (pool := arguments.node("pool")) and constants.value(pool) not in (None, "default_pool"):
        port.note(pool, "Airflow's pools do not come along; make this one with `triggerer pools set`")
    if (queue := arguments.node("queue")) and constants.value(queue) != "default":
        port.note(queue, "a task on this queue runs only on a node that names it in --queues")
    if (weight := arguments.node("priority_weight")) and "weight_rule" not in arguments.given:
        port.note(weight, "a task's priority is its own weight; Airflow adds those of the tasks downstream")
    if site.ours and site.ours.__name__ == "ExternalTaskSensor" and not _dates_runs_as_we_do(port):
        port_delta(port, site)


def _note_class(port: Port, cls: ast.ClassDef) -> None:
    root = port.tasks.project.lineage(cls)[1] or ""
    for method in cls.body:
        name = getattr(method, "name", None)
        if name == "on_kill" and offer.constructor(root) is BaseTrigger:
            port.note(
                method, 'on_kill also runs when the wait times out; give it a reason parameter, to tell "timeout"'
            )
