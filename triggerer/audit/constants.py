"""The values of simple expressions, and the keyword arguments of a call, as far as the source tells them."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from triggerer.audit import offer
from triggerer.audit.project import MAX_STEPS, Meaning, Project


class _Unknown:
    def __repr__(self) -> str:
        return "unknown"


UNKNOWN: Any = _Unknown()

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_CALLS: dict[object, Callable[..., Any]] = {
    "datetime.timedelta": timedelta,
    "pendulum.duration": timedelta,
    "pendulum.Duration": timedelta,
    "builtins.int": int,
    "builtins.float": float,
    "builtins.range": range,
}
_ENUMS = ("TriggerRule", "WeekDay", "State", "DagRunState", "TaskInstanceState", "WeightRule")
_MAX_WORK = 2000  # Names that each stand for two others would otherwise take for ever.


class Given(NamedTuple):
    """One keyword argument or dict entry. `holder` is the call or the dict in which it is written, or else its key."""

    value: ast.expr
    holder: ast.expr
    certain: bool = True


@dataclass
class Keywords:
    """`open` means that there may be others, as after `**options` of unknown content."""

    given: dict[str, Given] = field(default_factory=dict)
    open: bool = False

    def __or__(self, later: "Keywords") -> "Keywords":
        earlier = {name: each._replace(certain=each.certain and not later.open) for name, each in self.given.items()}
        return Keywords(earlier | later.given, self.open or later.open)

    def node(self, name: str) -> ast.expr | None:
        return self.given[name].value if name in self.given else None


def enum_text(dotted: str) -> str | None:
    """The text that a member of one of Airflow's enums stands for."""
    name, attributes = offer.split(dotted)
    is_member = offer.is_airflows(dotted) and name in _ENUMS and len(attributes) == 1 and attributes[0].isupper()
    return attributes[0].lower() if is_member else None


class Constants:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._work = 0

    def value(self, node: ast.AST | None) -> Any:
        """A number, text, truth value, None, timedelta or range; or UNKNOWN."""
        self._work = 0
        try:
            return self._value(node)
        except (TypeError, ValueError, ArithmeticError, RecursionError):
            return UNKNOWN

    def _value(self, node: ast.AST | None) -> Any:
        self._work += 1
        if self._work > _MAX_WORK:
            raise ValueError
        match meant := self._project.meaning(node):
            case str() if text := enum_text(meant):
                return text
            case ast.Constant():
                return meant.value
            case ast.UnaryOp(op=ast.USub()):
                return -self._value(meant.operand)
            case ast.BinOp() if type(meant.op) in _OPERATORS:
                sides = self._value(meant.left), self._value(meant.right)
                if isinstance(meant.op, ast.Add) or not any(isinstance(side, str | bytes) for side in sides):
                    return _OPERATORS[type(meant.op)](*sides)
            case ast.JoinedStr():
                return "".join(map(self._value, meant.values))
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return str(self._value(meant.value))
            case ast.Subscript():
                found = self._entries(meant.value, 0).given.get(self._value(meant.slice))
                return self._value(found.value if found and found.certain else None)
            case ast.Call(func=ast.Attribute(attr="total_seconds", value=span)):
                return timedelta.total_seconds(self._value(span))
            case ast.Call() if function := _CALLS.get(self._project.meaning(meant.func)):
                named = {each.arg or "": self._value(each.value) for each in meant.keywords}
                return function(*map(self._value, meant.args), **named)
        raise ValueError

    def get(self, keywords: Keywords, name: str, default: Any = None) -> Any:
        if found := keywords.given.get(name):
            return self.value(found.value) if found.certain else UNKNOWN
        return UNKNOWN if keywords.open else default

    def keywords(self, call: ast.AST) -> Keywords:
        """A call's keyword arguments. A decorator that is not called has none."""
        self._work = 0
        return self._keywords(call, 0) if isinstance(call, ast.Call) else Keywords()

    def entries(self, node: ast.AST | None) -> Keywords:
        """The entries of a dict. With no node, there are none."""
        self._work = 0
        return self._entries(node, 0) if node else Keywords()

    def _keywords(self, call: ast.Call, steps: int) -> Keywords:
        found = Keywords()
        for each in call.keywords:  # A call takes no name twice, so their order does not matter.
            part = Keywords({each.arg: Given(each.value, call)}) if each.arg else self._entries(each.value, steps + 1)
            found = Keywords(found.given | part.given, found.open or part.open)
        return found

    def _entries(self, node: ast.AST, steps: int) -> Keywords:
        self._work += 1
        if steps > MAX_STEPS or self._work > _MAX_WORK:
            return Keywords(open=True)
        made = self._project.origin(node)
        found = self._as_made(made, steps)
        return self.changed(found, made, node, steps=steps) if isinstance(made, ast.AST) else found

    def changed(
        self, found: Keywords, made: ast.AST, use: ast.AST, attribute: str | None = None, steps: int = 0
    ) -> Keywords:
        """The entries of a dict after what has changed it in place by the time of `use`."""
        for change, is_sure in self._project.changes(made, use, attribute):
            after = self._after(change, found, steps + 1)
            if not is_sure:
                both = found.given | after.given
                same = {name for name in both if found.given.get(name) == after.given.get(name)}
                given = {name: each if name in same else each._replace(certain=False) for name, each in both.items()}
                after = Keywords(given, found.open or after.open)
            found = after
        return found

    def _after(self, change: ast.AST, found: Keywords, steps: int) -> Keywords:
        match change, self._project.script_of(change).parents[change]:
            case ast.Subscript(slice=key), ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                if name := self._key(key):
                    return found | Keywords({name: Given(value, key)})
            case ((ast.Subscript(slice=key, ctx=ast.Del()) | ast.Call(ast.Attribute(attr="pop"), [key, *_])), _):
                if name := self._key(key):
                    return Keywords({other: each for other, each in found.given.items() if other != name}, found.open)
            case ast.Subscript(slice=key), _:
                if name := self._key(key):
                    return found | Keywords({name: Given(key, key, certain=False)})
            case ast.Call(ast.Attribute(attr="setdefault"), [key, value]), _:
                if name := self._key(key):
                    return Keywords({name: Given(value, key, not found.open)} | found.given, found.open)
            case ast.Call(ast.Attribute(attr="update"), others) as call, _:
                first = self._entries(others[0], steps) if others else Keywords()
                return found | first | self._keywords(call, steps)
            case ast.AugAssign(value=value), _:
                return found | self._entries(value, steps)
            case ast.Call(ast.Attribute(attr="clear")), _:
                return Keywords()
        return found | Keywords(open=True)

    def _key(self, node: ast.expr) -> str | None:
        meant = self._project.meaning(node)
        return meant.value if isinstance(meant, ast.Constant) and isinstance(meant.value, str) else None

    def _as_made(self, meant: Meaning, steps: int) -> Keywords:
        match meant:
            case ast.Constant(value=None):
                return Keywords()
            case ast.Dict():
                found = Keywords()
                for key, value in zip(meant.keys, meant.values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        found.given[key.value] = Given(value, meant)
                    else:
                        found |= Keywords(open=True) if key else self._entries(value, steps + 1)
                return found
            case ast.BinOp(op=ast.BitOr()):
                return self._entries(meant.left, steps + 1) | self._entries(meant.right, steps + 1)
            case ast.Call(func=ast.Attribute(attr="copy", value=original), args=[]):
                return self._entries(original, steps + 1)
            case ast.Call() if self._project.meaning(meant.func) in ("builtins.dict", "copy.copy", "copy.deepcopy"):
                first = self._entries(meant.args[0], steps + 1) if meant.args else Keywords()
                return first | self._keywords(meant, steps)
        return Keywords(open=True)
