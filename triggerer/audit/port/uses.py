"""Finds what a file asks of tasks, DAGs, the context and templates that ours do not have."""

import ast
import re
from collections.abc import Iterator
from datetime import datetime
from types import SimpleNamespace
from typing import cast

from triggerer import DAG, BaseOperator, BaseTrigger
from triggerer.audit import offer
from triggerer.audit.port.dates import check_template_dates
from triggerer.audit.port.plan import Port
from triggerer.audit.script import FUNCTIONS
from triggerer.audit.tasks import calls_of, parameters_of
from triggerer.authoring import templates
from triggerer.authoring.context import Context, Job, TaskInstance
from triggerer.authoring.decorators import TaskFunction
from triggerer.authoring.from_airflow import CONTEXT_VALUES
from triggerer.authoring.links import Output
from triggerer.authoring.parameters import signature_of


def _sample_context() -> Context:
    job = Job(0, 0, "dag", None, "run", "task", 1, 0, 0, "{}", False, 0, None, None)
    return Context(job, cast(DAG, SimpleNamespace(local=datetime.fromtimestamp)))


def _context_object(name: object) -> frozenset[str] | None:
    """The attributes of `ti` or `dag_run`. A callback's `ti` also has its state."""
    if name not in ("ti", "task_instance", "dag_run"):
        return None
    return frozenset({*dir(_sample_context()[name]), *(["state"] if name != "dag_run" else [])})


def check_uses(port: Port) -> None:
    macros = {
        name
        for site in port.tasks.sites(port.script)
        for name in port.tasks.constants.entries(site.keywords.node("user_defined_macros")).given
    }
    for node, name in _context_values(port):
        if name in CONTEXT_VALUES and name not in macros:
            port.block(
                node, f"the context has no {name}" + (f"; use {CONTEXT_VALUES[name]}" if CONTEXT_VALUES[name] else "")
            )
    for node in port.script.nodes:
        if isinstance(node, ast.Attribute):
            _check_attribute(port, node)
        elif isinstance(node, ast.Constant) and templates.is_template(node.value):
            _check_template(port, node)
    for call in calls_of("xcom_pull", port.script.tree):
        for given in call.keywords:
            if given.arg and given.arg not in signature_of(TaskInstance.xcom_pull)[0]:
                port.block(given, f"xcom_pull has no parameter {given.arg!r}; it reads only this run")


def _template_text(port: Port, node: ast.AST) -> str:
    """The parts of a string that Jinja would run. A docstring has none."""
    if not isinstance(node, ast.Constant) or not templates.is_template(node.value):
        return ""
    parent = port.script.parents[node]
    if isinstance(parent, ast.Expr) or getattr(parent, "arg", None) == "doc_md":
        return ""
    parts = re.findall(r"\{[{%]([^{}]*)[}%]\}", str(node.value))
    return re.sub(r"'[^']*'|\"[^\"]*\"", "''", " ; ".join(parts))


def _context_values(port: Port) -> Iterator[tuple[ast.AST, str]]:
    for node in port.script.nodes:
        match node:
            case ast.Subscript(ast.Name(holder), ast.Constant(str(name)), ast.Load()) | ast.Call(
                ast.Attribute(ast.Name(holder), "get"), [ast.Constant(str(name)), *_]
            ) if holder in ("context", "ctx") or (holder == "kwargs" and _is_task_code(port, node, name)):
                yield node, name
        text = _template_text(port, node)
        own = re.findall(r"\b(?:for|set) +(\w+)", text)
        yield from ((node, name) for name in re.findall(r"(?<![\w.])([a-z_]+)\b(?! *=[^=])", text) if name not in own)
    for function, given in _task_functions(port):
        yield from ((function, name) for name in parameters_of(function) if name not in given)


def _is_task_code(port: Port, node: ast.AST, name: str) -> bool:
    around = set(port.script.ancestors(node))
    return any(function in around and name not in given for function, given in _task_functions(port))


def _task_functions(port: Port) -> Iterator[tuple[ast.FunctionDef | ast.AsyncFunctionDef, set[str]]]:
    """The functions that get context values by name, each with the parameters that the DAG fills itself."""
    project, constants = port.tasks.project, port.tasks.constants
    for site in port.tasks.sites(port.script):
        function = site.function or project.meaning(site.keywords.node("python_callable"))
        if isinstance(function, FUNCTIONS) and site.ours and site.ours is not DAG:
            given = set(constants.entries(site.keywords.node("op_kwargs")).given)
            by_position = len(getattr(project.meaning(site.keywords.node("op_args")), "elts", ()))
            for call in port.script.calls if site.function else ():
                if isinstance(call.func, ast.Name) and call.func.id == function.name:
                    given |= set(constants.keywords(call).given)
                    by_position = max(by_position, len(call.args))
            yield function, given | set(list(parameters_of(function))[:by_position])


def _check_template(port: Port, node: ast.Constant) -> None:
    text = _template_text(port, node)
    for name in re.findall(r"\bmacros\.(\w+)", text):
        if not hasattr(templates.MACROS, name):
            port.block(node, f"macros.{name} is not offered; give it in user_defined_macros")
    for owner, attribute in re.findall(r"(?<![\w.])(\w+)\.(\w+)", text):
        if (attributes := _context_object(owner)) and attribute not in attributes:
            port.block(node, f"{owner} has no {attribute} here")
    check_template_dates(port, node, text)


def _check_attribute(port: Port, node: ast.Attribute) -> None:
    if node.attr in ("expand", "expand_kwargs") and _is_mapped(port, node.value):
        port.block(node, "task mapping is not offered; make the tasks in a loop, or start a run for each item")
    elif (owner := _owner(port, node.value)) and node.attr not in owner[1] and node.attr != "partial":
        only_as_a_script = any(
            isinstance(above, ast.If) and "__main__" in ast.unparse(above.test) for above in port.script.ancestors(node)
        )
        if only_as_a_script:
            port.note(node, f"{owner[0]} has no {node.attr}; use `triggerer run` on this file")
        else:
            port.block(node, f"{owner[0]} has no {node.attr} here")


def _is_mapped(port: Port, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) or _owner(port, node) is not None


def _context_name(node: ast.expr) -> object:
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name("context" | "ctx" | "kwargs"), ast.Constant(name)):
            return name
    return None


def _owner(port: Port, node: ast.expr) -> tuple[str, frozenset[str]] | None:
    """If an expression is one of our objects: what to call it, and the attributes that it has."""
    project = port.tasks.project
    if isinstance(node, ast.Name) and node.id == "self":
        return _self(port, node)
    meant = project.meaning(node)
    if not isinstance(meant, ast.Call) and (attributes := _context_object(_context_name(node))):
        return str(_context_name(node)), attributes
    if port.tasks.is_task_function(meant):
        return "a @task function", offer.attributes_of(TaskFunction) | {"__name__", "__doc__", "__wrapped__"}
    if isinstance(meant, ast.Call) and port.tasks.is_task_function(project.meaning(meant.func)):
        return "the result of a @task function", offer.attributes_of(Output)
    site = port.tasks.site(meant) if isinstance(meant, ast.Call) else None
    if site and site.ours and not site.mapped and not site.name.startswith("task") and site.name != "dag":
        return site.name, offer.attributes_of(site.ours) | _own_attributes(site.classes)
    return None


def _self(port: Port, node: ast.Name) -> tuple[str, frozenset[str]] | None:
    project = port.tasks.project
    home = next((above for above in port.script.ancestors(node) if isinstance(above, ast.ClassDef)), None)
    classes, root = project.lineage(home)
    cls = offer.constructor(root)
    if not cls or not issubclass(cls, BaseOperator | BaseTrigger) or any(len(each.bases) > 1 for each in classes):
        return None  # With a second base, the attribute may be that one's.
    heirs = [each for each in port.script.nodes if isinstance(each, ast.ClassDef) and home in project.lineage(each)[0]]
    return cls.__name__, offer.attributes_of(cls) | _own_attributes([*classes, *heirs])


def _own_attributes(classes: list[ast.ClassDef]) -> set[str]:
    names = set()
    for node in (node for cls in classes for node in ast.walk(cls)):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store()) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                names.add(name)
    return names
