"""One parsed file, and where each of its names is bound."""

import ast
import bisect
import importlib.util
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from triggerer.audit.newer_syntax import parse_newer
from triggerer.errors import UsageError

MAX_FILE_BYTES = 2 * 1024 * 1024
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MUTATORS = ("update", "setdefault", "pop", "clear", "append", "extend")


class Binding(NamedTuple):
    """`target` is an import's dotted name, a definition or an assigned expression; None if it cannot be told."""

    node: ast.AST
    target: str | ast.AST | None


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def parse(content: bytes) -> tuple[str, ast.Module]:
    """A file's text and tree. Raises UsageError for one that is not Python."""
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes; split it")
    try:
        text = importlib.util.decode_source(content)
    except (SyntaxError, ValueError, LookupError) as error:
        raise UsageError(f"Python cannot decode it ({error}); save it as UTF-8") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return text, _tree(text)
    except (SyntaxError, ValueError) as error:
        line = f"line {error.lineno}: " if isinstance(error, SyntaxError) and error.lineno else ""
        raise UsageError(f"{line}{getattr(error, 'msg', error)}") from None
    except (RecursionError, MemoryError):
        raise UsageError("it is nested too deeply") from None


def _tree(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        if error.msg.startswith("too many"):  # LibCST's parser has no limit on nesting.
            raise
        try:
            return parse_newer(text)
        except SyntaxError as later:
            # Python's message is the better one, unless it stopped at newer syntax. LibCST may name the next line.
            raise (later if (later.lineno or 0) > (error.lineno or 0) + 1 and _is_newer(error) else error) from None


def _is_newer(error: SyntaxError) -> bool:
    return error.msg.startswith(("invalid syntax", "expected '('", "f-string", "multiple exception types"))


class Script:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        self.text, self.tree = parse(content)
        self.nodes: list[ast.AST] = [self.tree]
        self.parents: dict[ast.AST, ast.AST] = {}
        for node in self.nodes:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr_context):
                    self.parents[child] = node
                    self.nodes.append(child)
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.bindings: dict[tuple[ast.AST, str], list[Binding]] = defaultdict(list)
        for node in self.nodes:
            if bound := self._bound_by(node):
                self.bindings[next(self.scopes(node)), bound[0]].append(Binding(node, bound[1]))
        for found in self.bindings.values():
            found.sort(key=self._bound_at)
        #: Each node that changes a dict or list in place, with the expression that names it, in the file's order.
        self.changes = {node: _changed_by(node) for node in sorted(filter(_changed_by, self.nodes), key=end_of)}
        self._changes: dict[str, list[ast.Name]] = defaultdict(list)
        for changed in self.changes.values():
            if isinstance(changed, ast.Name):
                self._changes[changed.id].append(changed)

    def _bound_by(self, node: ast.AST) -> tuple[str, str | ast.AST | None] | None:
        parent = self.parents.get(node)
        match node, parent:
            case ast.alias() as alias, ast.ImportFrom() as statement:
                module = "." * statement.level + (f"{statement.module}." if statement.module else "")
                return alias.asname or alias.name, module + alias.name
            case ast.alias() as alias, _:
                root = alias.name.partition(".")[0]
                return (alias.asname, alias.name) if alias.asname else (root, root)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name), _:
                return name, node
            case ast.arg(arg=name), _:
                return name, None
            case ast.Name(), ast.AugAssign(op=ast.BitOr()):
                return None
            case ast.Name(id=name, ctx=ast.Store()), _:
                if isinstance(parent, ast.withitem):
                    return name, parent.context_expr
                return name, parent.value if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) else None
        return None

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def scopes(self, node: ast.AST) -> Iterator[ast.AST]:
        """The scopes in which a name at `node` is looked up, nearest first."""
        child, nearest = node, True
        for above in self.ancestors(node):
            if isinstance(above, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
                # Decorators, bases and defaults belong to the scope outside.
                inside = isinstance(child, ast.stmt) or child is above.body or (isinstance(node, ast.arg) and nearest)
                if inside and (nearest or not isinstance(above, ast.ClassDef)):
                    yield above
                nearest = nearest and not inside
            elif isinstance(above, (*_COMPREHENSIONS, ast.Module)):
                yield above
            child = above

    def possible(self, use: ast.Name) -> list[Binding]:
        """The bindings that a name may refer to: one, if it is sure to be the last that ran."""
        for depth, scope in enumerate(self.scopes(use)):
            if found := self.bindings.get((scope, use.id)):
                runs_at_once = depth == 0 or isinstance(next(self.scopes(use)), _COMPREHENSIONS)
                return self._last_before(use, found) if runs_at_once and len(found) > 1 else found
        return []

    def _last_before(self, use: ast.Name, found: list[Binding]) -> list[Binding]:
        split = bisect.bisect_left(found, end_of(use), key=self._bound_at)
        earlier, around = found[:split], set(self.ancestors(use))
        loops = [end_of(node) for node in around if isinstance(node, ast.For | ast.While)]
        if not earlier or (loops and split < len(found) and self._bound_at(found[split]) <= max(loops)):
            return found  # A later one may have run in the round before.
        return earlier[-1:] if self._is_on_the_way(earlier[-1].node, use, around) else earlier

    def _bound_at(self, binding: Binding) -> tuple[int, int]:
        parent = self.parents[binding.node]
        return end_of(parent if isinstance(parent, ast.Assign | ast.AnnAssign | ast.AugAssign) else binding.node)

    def _branch(self, statement: ast.AST, node: ast.AST) -> object:
        part = next(each for each in (node, *self.ancestors(node)) if self.parents[each] is statement)
        if isinstance(part, ast.ExceptHandler | ast.match_case):
            return part
        return part if isinstance(statement, ast.expr) else part in getattr(statement, "orelse", ())

    def ran_before(self, node: ast.AST, use: ast.AST | None) -> bool | None:
        """Whether a node has run by the time of `use`, or with none by the file's end. None if it may have."""
        use = use or self.tree
        around, scope = {use, *self.ancestors(use)}, next(self.scopes(node))
        if scope not in around:
            return None
        if use is not self.tree and end_of(node) >= end_of(use):
            in_a_loop = any(isinstance(each, ast.For | ast.While) and each in around for each in self.ancestors(node))
            return None if in_a_loop or next(self.scopes(use)) is not scope else False
        return True if self._is_on_the_way(node, use, around) else None

    def _is_on_the_way(self, node: ast.AST, use: ast.AST, around: set[ast.AST]) -> bool:
        """Whether `use` is in every branch that `node` is in."""
        return all(
            above in around and self._branch(above, node) == self._branch(above, use)
            for above in self.ancestors(node)
            if isinstance(above, ast.If | ast.Try | ast.For | ast.While | ast.Match | ast.IfExp | ast.BoolOp)
        )

    def is_changed(self, name: str, binding: Binding) -> bool:
        """Whether the dict or list under a name is changed in place somewhere."""
        return any(binding in self.possible(use) for use in self._changes.get(name, ()))

    def imports(self) -> Iterator[tuple[str, ast.alias, str]]:
        """Each imported name, with its node and its dotted meaning."""
        for (_, name), bindings in self.bindings.items():
            for node, target in bindings:
                if isinstance(node, ast.alias) and isinstance(target, str):
                    yield name, node, target


def _changed_by(node: ast.AST) -> ast.AST | None:
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            return node.value
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATORS:
            return owner
        case ast.AugAssign(op=ast.BitOr()):
            return node.target
    return None
