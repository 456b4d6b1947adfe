"""What the translations from tree-sitter's trees to Python's `ast` have in common."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tree_sitter import Node

from pycontext.base.lazy_regex import regex
from pycontext.linter.languages.syntax import Declaration, Import
from pycontext.linter.source import ParseError

N = TypeVar("N", bound=ast.AST)
Case = tuple[Node, ast.expr | None, list[ast.stmt]]
"""A branch and its test, which the default lacks."""

OPERATORS: dict[str, type[ast.operator]] = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "%": ast.Mod,
}
COMPARISONS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "in": ast.In,
    "==": ast.Eq,
    "===": ast.Eq,
    "!=": ast.NotEq,
    "!==": ast.NotEq,
}
SCOPES = regex(r"block$|_case$|^(?:if|for|while|\w*switch)_(?:statement|expression)$|^match_arm$")
ESCAPE = regex(r"\\(?:u\{([\da-fA-F]{1,5})}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", re.DOTALL)
ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}


class Function(ast.FunctionDef):
    """Its body is translated only if it is looked at."""

    translate: Callable[[], list[ast.stmt]]
    is_inline = False
    is_async = False

    @cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        return translated(self.translate)


class _InBlock(Declaration):
    written: Node

    @cached_property
    def block_end(self) -> tuple[int, int] | None:
        block = self.written.parent
        while block is not None and not SCOPES.search(block.type):
            block = block.parent
        return None if block is None else (block.end_point[0] + 1, block.end_point[1])


class Statements:
    """A translator that writes statements in turn, so that an expression can put some before it."""

    def __init__(self) -> None:
        self._written: list[ast.stmt] = []

    def write(self, node: Node, *statements: ast.stmt) -> None:
        if not self._written or not isinstance(self._written[-1], ast.Raise | ast.Return):
            self._written += [at(node, statement) for statement in statements]

    def written_by(self, writer: Callable[..., object], *arguments: object) -> list[ast.stmt]:
        outer, self._written = self._written, []
        writer(*arguments)
        inner, self._written = self._written, outer
        return inner

    def add_text(self, node: Node, buffer: Any, value: ast.expr) -> ast.expr:
        is_target = isinstance(buffer, ast.Name | ast.Attribute | ast.Subscript)
        self.write(node, ast.AugAssign(buffer, ast.Add(), value) if is_target else ast.Expr(value))
        return ast.Constant(None)


def translated(translate: Callable[[], list[ast.stmt]]) -> list[ast.stmt]:
    try:
        return translate()
    except RecursionError as error:
        raise ParseError("it is nested too deeply") from error


def at(node: Node, made: N) -> N:
    """Gives the node's place to all in `made` that has none yet."""
    return made if "lineno" in vars(made) else _placed(made, node.start_point, node.end_point)


def _placed(made: N, start: tuple[int, int], end: tuple[int, int]) -> N:
    own = vars(made)
    for value in own.values():
        for part in value if type(value) is list else (value,):
            if isinstance(part, ast.AST) and "lineno" not in vars(part):
                _placed(part, start, end)
    own["lineno"], own["col_offset"] = start[0] + 1, start[1]
    own["end_lineno"], own["end_col_offset"] = end[0] + 1, end[1]
    return made


def within(node: Node, before: str, piece: str, made: N) -> N:
    """Gives `made` the place of a piece of the node's text, which comes after `before`."""
    start = _after(node.start_point, before)
    return _placed(made, start, _after(start, piece))


def _after(point: tuple[int, int], passed: str) -> tuple[int, int]:
    _, is_split, last = passed.rpartition("\n")
    return point[0] + passed.count("\n"), len(last.encode()) + (0 if is_split else point[1])


def text(node: Node | None) -> str:
    return "" if node is None else (node.text or b"").decode(errors="replace")


def children(node: Node | None) -> list[Node]:
    found = [] if node is None else node.named_children
    return [child for child in found if not child.type.endswith("comment")]


def field(node: Node, *names: str) -> Node | None:
    for name in names:
        if (found := node.child_by_field_name(name)) is not None:
            return found
    return None


def field_text(node: Node, *names: str) -> str:
    return text(field(node, *names))


def child(node: Node | None, index: int = 0) -> Node | None:
    found = children(node)
    return found[index] if -len(found) <= index < len(found) else None


def unescape(written: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2] or found[3]
        return chr(int(code, 16)) if code else ESCAPED.get(found[4], found[4])

    return ESCAPE.sub(character, written) if "\\" in written else written


def number(written: str) -> ast.Constant:
    digits = written.replace("_", "")
    return ast.Constant(int(digits) if digits.isdecimal() and len(digits) < 20 else 0.5)


def call(name: str, *arguments: ast.expr) -> ast.Call:
    """The empty name stands for any operation whose result depends on the arguments."""
    return ast.Call(ast.Name(name), list(arguments), [])


def method(owner: ast.expr, name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(owner, name), list(arguments), [])


def generic(name: str, item: ast.expr | None) -> ast.expr:
    return ast.Subscript(ast.Name(name), item or ast.Name("object"))


def binary(left: ast.expr, operator: str, right: ast.expr) -> ast.expr:
    if operator in OPERATORS:
        return ast.BinOp(left, OPERATORS[operator](), right)
    if operator in ("&&", "||", "??"):
        return ast.BoolOp(ast.And() if operator == "&&" else ast.Or(), [left, right])
    return ast.Compare(left, [COMPARISONS.get(operator, ast.Is)()], [right])


def either(tests: list[ast.expr]) -> ast.expr | None:
    return ast.BoolOp(ast.Or(), tests) if len(tests) > 1 else next(iter(tests), None)


def declaration(name: str, value: ast.expr) -> Declaration:
    return Declaration([ast.Name(name)], value)


def in_block(node: Node, target: ast.expr, value: ast.expr) -> Declaration:
    """A declaration that hides any other of its name until its block ends."""
    made = at(node, _InBlock([target], value))
    made.written = node
    return made


def typed_field(node: Node, name: str, annotation: ast.expr | None) -> ast.stmt:
    return at(node, ast.AnnAssign(ast.Name(name), annotation or ast.Name("object"), None, 1))


def imported(node: Node, source: str, names: dict[str, str]) -> Import:
    made = at(node, Import())
    made.source, made.names = source, names
    return made


def branches(cases: Sequence[Case]) -> list[ast.stmt]:
    rest = next((body for _, test, body in cases if test is None), [])
    for node, test, body in reversed(cases):
        if test is not None:
            end = rest[-1] if rest and (rest[-1].end_lineno or 0) > node.end_point[0] else None
            rest = [made := at(node, ast.If(test, body, rest))]
            if end is not None:
                made.end_lineno, made.end_col_offset = end.end_lineno, end.end_col_offset
    return rest


def function(
    node: Node,
    name: str,
    arguments: ast.arguments,
    returns: ast.expr | None,
    translate: Callable[[], list[ast.stmt]],
    decorators: Iterable[ast.expr] = (),
) -> Function:
    made = Function.__new__(Function)
    made.name, made.args, made.returns, made.translate = name, arguments, returns, translate
    made.decorator_list = list(decorators)
    return at(node, made)


def positional(arguments: list[ast.arg], rest: ast.arg | None = None) -> ast.arguments:
    return ast.arguments([], arguments, rest, [], [], None, [])


def new_class(node: Node, name: str, bases: list[ast.expr], body: list[ast.stmt]) -> ast.ClassDef:
    return at(node, ast.ClassDef(name=name, bases=bases, keywords=[], body=body, decorator_list=[]))


def with_classes_merged(statements: list[ast.stmt]) -> list[ast.stmt]:
    """A type and its methods, which are declared apart, become one class that spans them all."""
    classes: dict[str, ast.ClassDef] = {}
    kept = []
    for statement in statements:
        if isinstance(statement, ast.ClassDef):
            first = classes.setdefault(statement.name, statement)
            if first is not statement:
                first.bases += statement.bases
                first.body += statement.body
                first.end_lineno = statement.end_lineno
                first.end_col_offset = statement.end_col_offset
                continue
        kept.append(statement)
    return kept


def formatted(
    literal: Node,
    holes: re.Pattern[str],
    decode: Callable[[str], str],
    fill: Callable[[re.Match[str]], ast.expr],
) -> ast.JoinedStr:
    """A format string. A hole of two like characters, such as `%%`, stands for one of them."""
    written, pieces = text(literal), list[ast.expr]()
    done, end = content_of(written)
    for hole in [*holes.finditer(written, done, end), None]:
        is_doubled = hole is not None and hole[0] == hole[0][0] * 2
        if piece := written[done : end if hole is None else hole.start() + is_doubled]:
            pieces.append(within(literal, written[:done], piece, ast.Constant(decode(piece))))
        if hole is not None:
            done = hole.end()
            if not is_doubled:
                if not hasattr(value := fill(hole), "lineno"):
                    within(literal, written[: hole.start() + 1], hole[0][1:-1], value)
                pieces.append(ast.copy_location(ast.FormattedValue(value, -1, None), value))
    return ast.JoinedStr(pieces)


def content_of(written: str) -> tuple[int, int]:
    """Where a string's text starts and ends, within its quotes and a raw string's marks."""
    return len(written) - len(written.lstrip("bcr#")) + 1, len(written.rstrip("#")) - 1
