"""Renames old arguments, and finds those that our classes would refuse."""

import ast
import re
from collections.abc import Callable, Collection
from typing import Any

from triggerer import DAG, BaseOperator, BaseSensorOperator
from triggerer.audit import airflow_sensors, offer
from triggerer.audit.constants import UNKNOWN, Given, Keywords
from triggerer.audit.edits import Change
from triggerer.audit.fix import defer_at
from triggerer.audit.port.plan import Port
from triggerer.audit.tasks import Site, calls_of, parameters_of
from triggerer.authoring import templates
from triggerer.authoring.cron import cron_line
from triggerer.authoring.from_airflow import ALREADY_SO, RENAMED
from triggerer.authoring.operator import TRIGGER_RULES
from triggerer.authoring.parameters import constructor_parameters, one_of, refuse_unknown
from triggerer.errors import UsageError

_RENAMED_RULES = {"none_failed_or_skipped": "none_failed_min_one_success", "dummy": "always"}
# They save Airflow a trip to a worker or arrange its pages, so a task does the same without them.
_WITHOUT_EFFECT = ("start_from_trigger", "end_from_trigger", "trigger_kwargs", "default_view", "orientation")
_CHECKS: dict[str, Callable[[str], object]] = {
    "schedule": cron_line,
    "trigger_rule": lambda text: one_of(text, "trigger_rule", TRIGGER_RULES),
}
_TEMPLATE_FILES = (".sh", ".bash", ".sql", ".hql")


def port_arguments(port: Port) -> None:
    project, constants = port.tasks.project, port.tasks.constants
    for site in port.tasks.sites(port.script):
        if cls := site.ours:
            _port_site(port, site, cls)
    for node in port.script.nodes:
        if isinstance(node, ast.ClassDef):
            classes, root = project.lineage(node)
            if cls := offer.constructor(root):
                bases = Site(node.bases[0], str(root), classes[1:], Keywords())
                for call in calls_of("__init__", node):
                    _port_keywords(port, bases.name, constants.keywords(call), _known(bases, cls), cls)


def _known(site: Site, cls: type) -> set[str]:
    own = {name for constructor in site.methods("__init__") for name in parameters_of(constructor)}
    # A constructor may also take a name out of its **kwargs.
    taken = [call.args[0] for each in site.methods("__init__") for call in calls_of("pop", each) if call.args]
    own |= {str(node.value) for node in taken if isinstance(node, ast.Constant)}
    of_task = {"default_args", *(["multiple_outputs"] if site.name.startswith("task") else [])}
    return {*own, *constructor_parameters(cls), *(of_task if issubclass(cls, BaseOperator) else ())}


def _port_site(port: Port, site: Site, cls: type) -> None:
    _port_keywords(port, site.name, site.keywords, _known(site, cls), cls)
    if site.keywords.open:
        port.note(site.node, f"not all arguments of {site.name} could be read; loading the file checks them")
    if cls is DAG and isinstance(site.node, ast.Call) and len(site.node.args) > 1:
        port.block(site.node, f"{site.name} takes only its id by position; name the other arguments")
    if airflow_sensors.always_defers(site.root) and not site.classes and "deferrable" in constructor_parameters(cls):
        defer_at(site.node, port.edits)
    if site.function and site.name in ("task", "task.python") and _is_spread_by_annotation(port, site):
        port.edits.entries[site.node]["multiple_outputs"] = Change("multiple_outputs", "True")
    if defaults := site.keywords.node("default_args"):
        entries = port.tasks.constants.entries(defaults)
        _port_keywords(port, "default_args", entries, _taken_by_any_task(port), None)
        if entries.open:
            port.note(defaults, "not all of default_args could be read; loading the file checks them")


def _is_spread_by_annotation(port: Port, site: Site) -> bool:
    """Airflow pushes each item of a result that is annotated as a dict. That matters only to one who pulls by key."""
    returns = ast.unparse(site.function.returns) if site.function and site.function.returns else ""
    is_dict = re.fullmatch(r"'?(\w+\.)*([dD]ict|(Mutable)?Mapping)(\[[^|]*\])?'?", returns)
    return bool(is_dict) and "multiple_outputs" not in site.keywords.given and "xcom_pull" in port.script.text


def _taken_by_any_task(port: Port) -> set[str]:
    names = {"start_date", "end_date", *constructor_parameters(BaseSensorOperator)}
    scripts = [port.script, *(other for _, other in port.tasks.project.imported_by(port.script))]
    for site in (site for script in scripts for site in port.tasks.sites(script)):
        if site.ours and site.ours is not DAG:
            names |= _known(site, site.ours)
    return names


def _port_keywords(port: Port, owner: str, keywords: Keywords, known: Collection[str], cls: type | None) -> None:
    constants = port.tasks.constants
    sends_no_mail = not any(constants.get(keywords, f"email_on_{when}", True) for when in ("failure", "retry"))
    for name, given in keywords.given.items():
        value = constants.value(given.value)
        if name not in known and RENAMED.get(name) in known and RENAMED[name] not in keywords.given:
            _edit(port, given, name, Change(RENAMED[name]))
            name = RENAMED[name]
        if name == "trigger_rule" and value in _RENAMED_RULES:
            _edit(port, given, name, Change(name, f'"{_RENAMED_RULES[value]}"'))
        elif name in known:
            _check_value(port, name, given, value, cls)
        elif name in ALREADY_SO and value == ALREADY_SO[name]:
            continue
        elif value is None or name in (*_WITHOUT_EFFECT, "provide_context") or (name == "email" and sends_no_mail):
            _edit(port, given, name, None)
        elif name in ALREADY_SO and value is UNKNOWN:
            port.block(given.value, f"{owner} offers only {name}={ALREADY_SO[name]!r}; remove it")
        else:
            try:
                refuse_unknown(owner, {name: value}, ())
            except UsageError as error:
                port.block(given.value, str(error))


def _edit(port: Port, given: Given, name: str, change: Change | None) -> None:
    if port.tasks.project.script_of(given.holder) is port.script and isinstance(given.holder, ast.Call | ast.Dict):
        port.edits.entries[given.holder][name] = change
    else:
        port.block(given.value, f"rename {name} to {change.name}" if change else f"remove {name}")


def _check_value(port: Port, name: str, given: Given, value: Any, cls: type | None) -> None:
    safe_way = getattr(cls, "code_fields", {}).get(name)
    if safe_way and port.tasks.holds_a_result(given.value):
        port.block(given.value, str(templates.refuse_outside_text(name, "another task's result", safe_way)))
    if safe_way and value is UNKNOWN and isinstance(written := port.tasks.project.meaning(given.value), ast.AST):
        # Such as an f-string or dedent(...): the templates in its literal parts can still be checked.
        texts = [str(node.value) for node in ast.walk(written) if isinstance(node, ast.Constant)]
        value = " ".join(found for text in texts for found in re.findall(r"\{\{.*?\}\}", text))
    if not isinstance(value, str):
        return
    try:
        if name in _CHECKS:
            _CHECKS[name](value)
        elif safe_way and value.endswith(_TEMPLATE_FILES):
            raise UsageError(f"Airflow reads {name} from the file {value!r}, and we do not; read it in the DAG file")
        elif safe_way and templates.is_template(value):
            templates.check(value, name, safe_way)
    except UsageError as error:
        port.block(given.value, str(error))
