"""The places in a file that make a DAG or a task, and the arguments that reach each one's class."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from triggerer import DAG
from triggerer.audit import offer
from triggerer.audit.constants import Constants, Given, Keywords
from triggerer.audit.project import Project
from triggerer.audit.script import FUNCTIONS, Script


@dataclass
class Site:
    """A call, or a decorator, of a class from outside the folder (`root`), or of the folder's subclasses of one."""

    node: ast.expr
    root: str
    classes: list[ast.ClassDef]
    keywords: Keywords
    function: ast.FunctionDef | ast.AsyncFunctionDef | None = None  # The one that it decorates.
    mapped: bool = False

    @property
    def ours(self) -> type | None:
        return offer.constructor(self.root)

    @property
    def name(self) -> str:
        name, attributes = offer.split(self.root)
        return self.classes[0].name if self.classes else ".".join([name, *attributes])

    def methods(self, name: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
        """The folder's own versions of a method, nearest first."""
        return [each for cls in self.classes for each in cls.body if isinstance(each, FUNCTIONS) and each.name == name]


def parameters_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, ast.expr | None]:
    """Each named parameter with its default."""
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    return {each.arg: default for each, default in zip([*positional, *given.kwonlyargs], defaults, strict=True)}


def calls_of(method: str, within: ast.AST) -> Iterator[ast.Call]:
    for node in ast.walk(within):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method:
            yield node


class Tasks:
    def __init__(self, project: Project) -> None:
        self.project, self.constants = project, Constants(project)
        self.sites = functools.cache(self._sites)
        self._dags_near = functools.cache(self._find_dags_near)

    def _sites(self, script: Script) -> list[Site]:
        decorated = {each: node for node in script.nodes if isinstance(node, FUNCTIONS) for each in node.decorator_list}
        found = []
        for node in dict.fromkeys([*script.calls, *decorated]):
            if site := self.site(node):
                site.function = decorated.get(node)
                found.append(site)
        return sorted(found, key=lambda site: (site.node.lineno, site.node.col_offset))

    def site(self, node: object) -> Site | None:
        if not isinstance(node, ast.expr):
            return None
        callee, keywords = node.func if isinstance(node, ast.Call) else node, self.constants.keywords(node)
        mapped = False
        if isinstance(callee, ast.Attribute) and callee.attr == "partial":
            callee, mapped = callee.value, True
        meant = self.project.meaning(callee)
        if isinstance(meant, ast.Call) and meant.args and self.project.meaning(meant.func) == "functools.partial":
            keywords = self.constants.keywords(meant) | keywords
            meant = self.project.meaning(meant.args[0])
        classes, root = self.project.lineage(meant)
        if root and (offer.is_airflows(root) or offer.is_ours(root) or offer.is_sensor(root)):
            return Site(node, root, classes, keywords, mapped=mapped)
        return None

    def is_task_function(self, meant: object) -> bool:
        sites = map(self.site, meant.decorator_list[:1]) if isinstance(meant, FUNCTIONS) else ()
        return any(site and site.ours and site.ours is not DAG for site in sites)

    def holds_a_result(self, expression: ast.AST, steps: int = 3) -> bool:
        """Whether an expression, or a name in it, is built from a task's future result."""
        for node in ast.walk(expression):
            match node:
                case ast.Attribute(attr="output") if self.site(self.project.meaning(node.value)):
                    return True
                case ast.Call() if self.is_task_function(self.project.meaning(node.func)):
                    return True
                case ast.Name() if steps and isinstance(meant := self.project.meaning(node), ast.expr):
                    if not self.site(meant) and self.holds_a_result(meant, steps - 1):
                        return True
        return False

    def default_args(self, site: Site) -> Keywords:
        """The defaults of the task's DAG, of the groups around it, and its own."""
        around = self._holders(site)
        found = Keywords()
        if not any(each.ours is DAG for each in around):
            # Made in a function that some DAG calls: what those that might say cannot be told apart.
            dags = self._dags_near(self.project.script_of(site.node))
            for dag in dags:
                own = self._own_defaults(dag, site)
                found.given |= {name: each._replace(certain=len(dags) == 1) for name, each in own.given.items()}
                found.open |= own.open
        for each in [*around, site]:
            found |= self._own_defaults(each, site)
        return found

    def dag_of(self, site: Site) -> Site | None:
        """The task's DAG, if only one can be."""
        dags = [each for each in self._holders(site) if each.ours is DAG][-1:]
        dags = dags or self._dags_near(self.project.script_of(site.node))
        return dags[0] if len(dags) == 1 else None

    def _holders(self, site: Site) -> list[Site]:
        around = list(self._around(site.node))[::-1]
        if given := site.keywords.node("dag"):
            named = self.site(self.project.meaning(given))
            around = [*filter(None, [named]), *(each for each in around if each.ours is not DAG)]
        return around

    def _own_defaults(self, holder: Site, task: Site) -> Keywords:
        given = holder.keywords.node("default_args")
        found = self.constants.entries(given) if given else Keywords(open=holder.keywords.open)
        return self.constants.changed(found, holder.node, task.node, "default_args")

    def _around(self, node: ast.AST) -> Iterator[Site]:
        for above in self.project.script_of(node).ancestors(node):
            heads: list[object] = []
            if isinstance(above, ast.With):
                heads = [self.project.meaning(item.context_expr) for item in reversed(above.items)]
            elif isinstance(above, FUNCTIONS):
                heads = [*above.decorator_list]
            for site in filter(None, map(self.site, heads)):
                if site.ours is DAG or site.name in ("TaskGroup", "task_group"):
                    yield site

    def _find_dags_near(self, script: Script) -> list[Site]:
        users = [
            each for each in self.project.scripts if any(other is script for _, other in self.project.imported_by(each))
        ]
        return [site for each in [script, *users] for site in self.sites(each) if site.ours is DAG]

    def arguments(self, site: Site, added: Keywords | None = None) -> Keywords:
        """What reaches the outside class, after `default_args` and the constructors of the folder's subclasses."""
        defaults = self.default_args(site)
        found = site.keywords | (added or Keywords())
        assigned = Keywords()
        for constructor in site.methods("__init__"):
            found, own = _passed_on(constructor, defaults | found, self.constants)
            assigned = own | assigned
        return defaults | found | assigned


def _passed_on(
    constructor: ast.FunctionDef | ast.AsyncFunctionDef, received: Keywords, constants: Constants
) -> tuple[Keywords, Keywords]:
    """What a constructor gives to its base's, and what it sets on `self`."""
    named = parameters_of(constructor)
    rest_name = constructor.args.kwarg.arg if constructor.args.kwarg else None
    rest = Keywords({name: each for name, each in received.given.items() if name not in named}, received.open)

    def given(value: ast.expr, statement: ast.AST) -> Given:
        certain = statement in constructor.body
        if isinstance(value, ast.Name) and value.id in named:
            found = received.given.get(value.id) or Given(named[value.id] or value, value, not received.open)
            return found._replace(certain=found.certain and certain)
        return Given(value, value, certain)

    passed, assigned = Keywords(open=True), Keywords()
    for statement in ast.walk(constructor):
        match statement:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)]):
                assigned.given[name] = given(statement.value, statement)
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=owner), slice=key)]) if owner == rest_name:
                rest.given[str(constants.value(key))] = given(statement.value, statement)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(owner), "setdefault"), [key, value])) if owner == rest_name:
                rest.given.setdefault(
                    str(constants.value(key)), given(value, statement)._replace(certain=not rest.open)
                )
            case ast.Call(ast.Attribute(ast.Name(owner), "update")) if owner == rest_name:
                rest |= Keywords(open=True)
    for call in calls_of("__init__", constructor):
        passed = Keywords()
        for each in call.keywords:
            if not each.arg:
                is_rest = isinstance(each.value, ast.Name) and each.value.id == rest_name
                passed |= rest if is_rest else constants.entries(each.value)
        passed.given |= {each.arg: given(each.value, constructor.body[0]) for each in call.keywords if each.arg}
    return passed, assigned
