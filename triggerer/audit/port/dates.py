"""Finds where a file treats a date of the context as pendulum's, which it is in Airflow."""

import ast
import re
from datetime import datetime

from triggerer.audit.port.plan import Port
from triggerer.audit.project import MAX_STEPS, Project

_MOMENTS = ("logical_date", "data_interval_start", "data_interval_end")
_PLAIN = frozenset(dir(datetime))
_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds", "microseconds")
# Names that give pendulum away, whatever they are called on.
_ONLY_PENDULUMS = (
    r"in_timezone|in_tz|(start|end|first|last|nth)_of|int_timestamp|diff_for_humans"
    r"|to_(date|time|datetime|iso8601|atom|rfc\d+|formatted_date|day_datetime)_string"
)


def check_dates(port: Port) -> None:
    """Also in the modules that the file imports, since it may hand a date to them."""
    project = port.tasks.project
    scripts = project.load_order(port.script)
    imported = {dotted.partition(".")[0] for script in scripts for *_, dotted in script.imports()}
    for script in scripts:
        for node in script.nodes:
            if not isinstance(node, ast.Attribute) or node.attr in _PLAIN:
                continue
            source = _source(project, node.value)
            if source in _MOMENTS:
                port.block(node, _lacks(source, node.attr))
            elif source is None and _is_pendulums(node, script.parents[node]):
                if "pendulum" in imported:
                    port.note(node, f"if it comes from the context, {_lacks(ast.unparse(node.value), node.attr)}")
                else:
                    port.block(node, _lacks(ast.unparse(node.value), node.attr))


def check_template_dates(port: Port, node: ast.Constant, text: str) -> None:
    moments = "|".join(_MOMENTS)
    for moment, name in re.findall(rf"\b({moments})(?:\.(?:replace|astimezone)\([^()]*\))*\.(\w+)", text):
        if name not in _PLAIN:
            port.block(node, _lacks(moment, name))
    for name in re.findall(rf"\)\.((?:add|subtract)(?=\( *(?:{'|'.join(_UNITS)}))|{_ONLY_PENDULUMS})\b", text):
        port.block(node, _lacks("a date", name[0]))
    for moment in re.findall(rf"\( *({moments}) *[-+][^;]*\)\.format\(", text):
        port.block(node, _lacks(moment, "format"))


def _lacks(what: str, name: str) -> str:
    return f"{what} is a plain datetime here, which has no {name}; use datetime's own methods and a timedelta"


def _is_pendulums(node: ast.Attribute, parent: ast.AST) -> bool:
    if node.attr in ("add", "subtract"):
        return isinstance(parent, ast.Call) and any(each.arg in _UNITS for each in parent.keywords)
    if node.attr == "format" and isinstance(parent, ast.Call) and parent.args:
        return bool(re.search("YY|MM|DD|HH", str(getattr(parent.args[0], "value", ""))))
    return bool(re.fullmatch(_ONLY_PENDULUMS, node.attr))


def _source(project: Project, node: ast.AST, steps: int = 0) -> str | None:
    """The context's date that an expression is worked out from; "" for anything else, and None if it cannot be told."""
    if steps > MAX_STEPS:
        return None
    meant = project.meaning(node)
    if isinstance(meant, str):
        return None if meant.startswith("builtins.") else ""
    match meant or node:
        case (
            ast.Name(id=name)
            | ast.Attribute(attr=name)
            | ast.Subscript(slice=ast.Constant(str(name)))
            | ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(name)), *_])
        ):
            return name if name in _MOMENTS else None
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            # A date less another is a duration, so the other side must be known for one.
            is_duration = re.search(r"delta|duration|^[A-Z_]+$", ast.unparse(right))
            return _source(project, left, steps + 1) if is_duration else None
        case ast.Call(ast.Attribute(owner, method)):
            source = _source(project, owner, steps + 1)
            return source if source is None or method in ("replace", "astimezone") else ""
        case ast.Call(func=function):
            return "" if isinstance(project.meaning(function), str) else None
        case ast.Constant() | ast.JoinedStr():
            return ""
    return None
