"""Parses a file that is written for a newer Python than this one.

LibCST reads the syntax of every version. What it finds that `ast` may not know is overwritten with older syntax of the
same size, so that every other node keeps its place in the file.
"""

import ast
from collections.abc import Iterator
from typing import Any

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

_STRINGS = (cst.FormattedString, cst.TemplatedString)


def parse_newer(text: str) -> ast.Module:
    """Raises SyntaxError for text that no version of Python reads."""
    try:
        module = cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise SyntaxError("invalid syntax", (None, getattr(error, "raw_line", None), None, None)) from None
    older = _Older(text)
    MetadataWrapper(module, unsafe_skip_copy=True).visit(older)
    tree: ast.Module = older.parse("\n".join(map("".join, older.lines)))
    return tree


class _Older(cst.CSTVisitor):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, text: str) -> None:
        self.lines = [list(line) for line in text.split("\n")]
        self._strings = _Strings()

    def parse(self, source: str) -> Any:
        return self._strings.visit(ast.parse(source))

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.ConcatenatedString | cst.FormattedString | cst.TemplatedString):
            if any(isinstance(each, _STRINGS) for each in _pieces(node)):
                self._replace_string(node)
            return False
        if isinstance(node, cst.TypeAlias):
            self._blank(*self._span(node), "(0", ")")
            return False
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        match original_node:
            case cst.FunctionDef(type_parameters=cst.TypeParameters() as types, whitespace_before_params=inside):
                self._blank(self._span(types)[0], self._span(inside)[0], "(")
            case cst.ClassDef(type_parameters=cst.TypeParameters() as types, lpar=cst.LeftParen() as opening):
                self._blank(self._span(types)[0], self._span(opening)[1], "(")
            case cst.ClassDef(type_parameters=cst.TypeParameters() as types):
                self._blank(*self._span(types), "(", ")")
            case (
                cst.ExceptHandler(type=cst.Tuple(lpar=[]) as kinds)
                | cst.ExceptStarHandler(type=cst.Tuple(lpar=[]) as kinds)
            ):
                for place, each in enumerate(kinds.elements, 1):
                    if isinstance(each.comma, cst.Comma):
                        comma = self._span(each.comma)[0]
                        self.lines[comma.line - 1][comma.column] = "|" if place < len(kinds.elements) else " "

    def _replace_string(self, node: cst.BaseExpression) -> None:
        """A name holds its place, until the parsed tree gets the string back."""
        pieces = list(_pieces(node))
        start, end = self._span(pieces[0])[0], self._span(pieces[-1])[1]
        values: list[ast.expr] = []
        for piece in pieces:
            values += self._values(piece, piece.parts) if isinstance(piece, _STRINGS) else [_text(piece.value)]
        joined = ast.JoinedStr(values)
        joined.lineno, joined.col_offset = start.line, self._offset(start)
        joined.end_lineno, joined.end_col_offset = end.line, self._offset(end)
        self._strings.by_place[start.line, joined.col_offset + 1] = ast.fix_missing_locations(joined)
        self._blank(start, end, "(_", ")")

    def _values(self, string: Any, parts: Any) -> Iterator[ast.expr]:
        for part in parts:
            if isinstance(part, cst.FormattedStringText | cst.TemplatedStringText):
                # The space keeps a last quote or backslash away from the closing quote.
                written = part.value.replace("{{", "{").replace("}}", "}") + " "
                literal = _text(f"{'r' * ('r' in string.prefix)}{string.quote}{written}{string.quote}")
                yield ast.Constant(str(literal.value)[:-1])
            else:
                spec = ast.JoinedStr(list(self._values(string, part.format_spec))) if part.format_spec else None
                conversion = ord(part.conversion or "r") if part.conversion or part.equal else -1
                yield ast.FormattedValue(self._expression(part.expression), conversion, spec)

    def _expression(self, node: cst.BaseExpression) -> Any:
        node.visit(self)
        start, end = self._span(node)
        lines = [*self.lines[start.line - 1 : end.line - 1], self.lines[end.line - 1][: end.column]]
        lines[0] = [" " * (self._offset(start) - 1), *lines[0][start.column :]] if start.column else lines[0]
        # The bracket stands in the place of a character before the expression.
        opening = "\n" * (start.line - 1) + "(" if start.column else "\n" * (start.line - 2) + "(\n"
        return self.parse(opening + "\n".join(map("".join, lines)) + ")").body[0].value

    def _span(self, node: cst.CSTNode) -> tuple[CodePosition, CodePosition]:
        found = self.get_metadata(PositionProvider, node)
        return found.start, found.end

    def _offset(self, place: CodePosition) -> int:
        return len("".join(self.lines[place.line - 1][: place.column]).encode())

    def _blank(self, start: CodePosition, end: CodePosition, opening: str, closing: str = "") -> None:
        """`ast` counts columns in bytes, so each character leaves as many spaces."""
        cells = [
            (line, column)
            for number, line in enumerate(self.lines[start.line - 1 : end.line], start.line)
            for column in range(start.column * (number == start.line), end.column if number == end.line else len(line))
        ]
        marks = dict(enumerate(opening)) | {len(cells) - 1: closing}
        for place, (line, column) in enumerate(cells):
            line[column] = marks.get(place, "").ljust(len(line[column].encode()))


class _Strings(ast.NodeTransformer):
    def __init__(self) -> None:
        self.by_place: dict[tuple[int, int], ast.expr] = {}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.by_place.pop((node.lineno, node.col_offset), node)


def _pieces(node: Any) -> Iterator[Any]:
    """The literals of a string that may be written as several."""
    while isinstance(node, cst.ConcatenatedString):
        yield node.left
        node = node.right
    yield node


def _text(literal: str) -> ast.Constant:
    return ast.Constant(ast.literal_eval(literal))
