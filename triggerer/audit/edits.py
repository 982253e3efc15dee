"""Carries out changes to a file with LibCST, which keeps every other byte."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from triggerer.audit.script import Script, end_of, parse
from triggerer.errors import UsageError

_KINDS = (cst.Name, cst.Attribute, cst.Call, cst.Dict, cst.Import, cst.ImportFrom)
_GONE = cst.Pass()
_NOTHING = cst.SimpleWhitespace("")


class Change(NamedTuple):
    """What a keyword argument or a dict's entry becomes. With no `value`, it keeps its own."""

    name: str
    value: str | None = None


@dataclass
class Edits:
    #: New source for an expression, or for an import one statement a line. Nothing removes an import or a decorator.
    sources: dict[ast.AST, str] = field(default_factory=dict)
    #: By call or dict, then by name. None removes the entry, and a name that is not there is added.
    entries: dict[ast.AST, dict[str, Change | None]] = field(default_factory=lambda: defaultdict(dict))


def apply(script: Script, edits: Edits) -> bytes:
    if not edits.sources and not edits.entries:
        return script.content
    try:
        module = cst.parse_module(script.content)
        rewriter = _Rewriter(script, edits)
        result = MetadataWrapper(module, unsafe_skip_copy=True).visit(rewriter).bytes
        # LibCST loses some line ends and form feeds at the very end of a file.
        faithful = script.content.startswith(original := module.bytes)
        result += script.content.removeprefix(original)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError, UnicodeError):
        faithful = False
    if not faithful or rewriter.pending:
        raise UsageError("it cannot be rewritten with every other byte kept; run a formatter over it first")
    parse(result)
    return result


class _Rewriter(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, script: Script, edits: Edits) -> None:
        self._lines, self._edits = script.text.split("\n"), edits
        # The two trees' nodes are paired by their kind and where they end.
        self.pending = {(type(node).__name__, *end_of(node)): node for node in (*edits.sources, *edits.entries)}

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        if isinstance(node, _KINDS):
            end = self.get_metadata(PositionProvider, original_node).end
            column = len(self._lines[end.line - 1][: end.column].encode())
            if target := self.pending.pop((type(node).__name__, end.line, column), None):
                return self._edited(node, target)
        elif isinstance(node, cst.SimpleStatementLine) and len(original_node.body) == 1 and len(node.body) > 1:
            lines = [cst.SimpleStatementLine([each]) for each in node.body]
            return cst.FlattenSentinel([node.with_changes(body=node.body[:1]), *lines[1:]])
        elif isinstance(node, cst.Module | cst.IndentedBlock):
            return _without_removed_lines(node)
        elif isinstance(node, cst.FunctionDef):
            return _without_removed_decorators(node)
        return node

    def _edited(self, node: Any, target: ast.AST) -> Any:
        if (source := self._edits.sources.get(target)) is not None:
            if not source:
                return _GONE
            if isinstance(node, cst.Import | cst.ImportFrom):
                return _imports(node, source)
            node = cst.parse_expression(source).with_changes(lpar=node.lpar, rpar=node.rpar)
        if changes := self._edits.entries.get(target):
            if isinstance(node, cst.Dict):
                return node.with_changes(elements=_changed(node.elements, changes))
            call = node if isinstance(node, cst.Call) else cst.Call(node)
            return _with_arguments(call, changes)
        return node


def _imports(old: cst.Import | cst.ImportFrom, source: str) -> Any:
    new: list[Any] = [
        cst.ensure_type(cst.parse_statement(line), cst.SimpleStatementLine).body[0] for line in source.split("\n")
    ]
    if len(new) == 1 and isinstance(old, cst.ImportFrom) and isinstance(new[0], cst.ImportFrom):
        names = [[(each.evaluated_name, each.evaluated_alias) for each in it.names] for it in (old, new[0])]  # type: ignore[union-attr]
        if names[0] == names[1]:
            return old.with_changes(module=new[0].module)
    return cst.FlattenSentinel([*new[:-1], new[-1].with_changes(semicolon=old.semicolon)])


def _without_removed_lines(block: cst.Module | cst.IndentedBlock) -> Any:
    """The comments above a removed line stay."""
    body: list[Any] = []
    carried: list[cst.EmptyLine] = []
    lines: Sequence[Any] = block.body
    for line in lines:
        if isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1 and line.body[0] is _GONE:
            carried += line.leading_lines
        else:
            body.append(line.with_changes(leading_lines=[*carried, *line.leading_lines]))
            carried = []
    return block.with_changes(body=body, footer=[*carried, *block.footer])


def _without_removed_decorators(function: cst.FunctionDef) -> cst.FunctionDef:
    gone = [each for each in function.decorators if each.decorator is _GONE]  # type: ignore[comparison-overlap]
    return function.with_changes(
        decorators=[each for each in function.decorators if each not in gone],
        leading_lines=[*function.leading_lines, *(line for each in gone for line in each.leading_lines)],
    )


def _name_of(entry: Any) -> object:
    if isinstance(entry, cst.Arg):
        return entry.keyword and entry.keyword.value
    return getattr(getattr(entry, "key", None), "evaluated_value", None)


def _changed(entries: Sequence[Any], changes: dict[str, Change | None]) -> list[Any]:
    kept: list[Any] = []
    for entry in entries:
        name = str(_name_of(entry))
        if name not in changes:
            kept.append(entry)
        elif change := changes[name]:
            if change.value:
                entry = entry.with_changes(value=cst.parse_expression(change.value))
            if isinstance(entry, cst.Arg):
                kept.append(entry.with_changes(keyword=cst.Name(change.name)))
            else:
                kept.append(entry.with_deep_changes(entry.key, value=entry.key.value.replace(name, change.name)))
        elif kept:
            kept[-1] = _followed_as(kept[-1], entry)
    return kept


def _followed_as(before: Any, removed: Any) -> Any:
    """The entry before a removed one takes over what followed it, and keeps its own comments."""
    own = before.comma.whitespace_after
    is_argument = isinstance(before, cst.Arg)
    has_comma = isinstance(removed.comma, cst.Comma)
    after = removed.comma.whitespace_after if has_comma else getattr(removed, "whitespace_after_arg", _NOTHING)
    if not isinstance(own, cst.ParenthesizedWhitespace):
        closing = {"whitespace_after_arg": removed.whitespace_after_arg} if is_argument else {}
        return before.with_changes(comma=removed.comma, **closing)
    if isinstance(after, cst.ParenthesizedWhitespace):
        after = after.with_changes(first_line=own.first_line, empty_lines=[*own.empty_lines, *after.empty_lines])
    elif own.first_line.comment or own.empty_lines or not after.empty:
        after = own
    elif not has_comma:
        return before.with_changes(comma=removed.comma)
    return before.with_changes(comma=cst.Comma(whitespace_after=after))


def _with_arguments(call: cst.Call, changes: dict[str, Change | None]) -> cst.Call:
    arguments = _changed(call.args, changes)
    present = {_name_of(each) for each in call.args}
    for name, change in changes.items():
        if change and change.value and name not in present:
            equal = cst.AssignEqual(_NOTHING, _NOTHING)
            added = cst.Arg(cst.parse_expression(change.value), cst.Name(change.name), equal)
            arguments = _appended(arguments, added, call.whitespace_before_args)
    return call.with_changes(args=arguments)


def _appended(arguments: list[cst.Arg], added: cst.Arg, opening: Any) -> list[cst.Arg]:
    """On a line of its own if the last argument has one. A comment stays with the argument that it follows."""
    if not arguments:
        return [added]
    *others, last = arguments
    gap = others[-1].comma.whitespace_after if others else opening  # type: ignore[union-attr]
    has_comma = isinstance(last.comma, cst.Comma)
    closing: Any = last.comma.whitespace_after if has_comma else last.whitespace_after_arg  # type: ignore[union-attr]
    between: Any = cst.SimpleWhitespace(" ")
    if isinstance(gap, cst.ParenthesizedWhitespace):
        line_end = cst.TrailingWhitespace(newline=gap.first_line.newline)
        between = gap.with_changes(first_line=line_end, empty_lines=[])
        if isinstance(closing, cst.ParenthesizedWhitespace):
            between = between.with_changes(first_line=closing.first_line)
            closing = closing.with_changes(first_line=line_end)
    added = added.with_changes(
        **{"comma": cst.Comma(whitespace_after=closing)} if has_comma else {"whitespace_after_arg": closing}
    )
    return [*others, last.with_changes(comma=cst.Comma(whitespace_after=between), whitespace_after_arg=_NOTHING), added]
