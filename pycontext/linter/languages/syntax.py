"""Python's `ast` is the tree for every language. These are the nodes and names the others add."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
INSIDE = (ast.expr, ast.keyword, ast.comprehension, ast.withitem, ast.FunctionDef)
SELF = "self"
GO_MAP = "$map"
"""Its order differs each time that it is ranged over."""
HASHED = "$hashed"
"""A map or set whose order differs in each process."""
SORTED = "$sorted"
"""A map or set in the order of its keys, however it was filled."""
ONCE = "$once"
"""The target of an assignment within an expression that only fills an unset value."""
BUFFER = "$buffer"
"""The type of text that `+=` changes in place, so that a caller sees it."""
LOCAL_COUNT = "$count"
"""A `++` that starts again with each call of its function, as the numbers of a list do."""


class Declaration(ast.Assign):
    """`const`, `let` or `var`. A plain assignment there may be to a variable from outside."""

    @property
    def block_end(self) -> tuple[int, int] | None:
        """The line and column where its block ends. None if it outlives that, as a `var` does."""
        return None


class Import(ast.stmt):
    _fields = ()
    source: str
    names: dict[str, str]
    """What each local name is called in the module. Empty for the module itself."""


def dotted(node: ast.AST) -> str:
    """`a.b().c["d"]` is `a.b().c.d`, with an empty start if `a` is not a name."""
    match node:
        case ast.Name():
            return node.id
        case ast.Attribute():
            return f"{dotted(node.value)}.{node.attr}"
        case ast.Call():
            return f"{dotted(node.func)}()"
        case ast.Subscript():
            key = key_of(node.slice)
            return f"{dotted(node.value)}.{key if isinstance(key, str) else '[]'}"
        case ast.Await():
            return dotted(node.value)
    return ""


def last_name(node: ast.AST) -> str:
    """`a.b.c` is `c`."""
    return dotted(node).rpartition(".")[2]


def decorators_of(node: ast.AST) -> list[str]:
    return [dotted(call).removesuffix("()") for call in getattr(node, "decorator_list", ())]


def key_of(index: ast.expr) -> str | int | ast.Slice:
    """A subscript's key. A computed key is identified by its source text."""
    match index:
        case ast.Constant(value=str() | int() as key):
            return key
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() as key)):
            return -key
        case ast.BinOp(op=ast.Sub(), left=left, right=ast.Constant(value=int() as key)) if dotted(
            left
        ) == "len()" or dotted(left).endswith(".length"):
            return -key
        case ast.Slice():
            return index
    return f"[{dotted(index)}]"


def expressions(
    node: ast.AST, is_wanted: Callable[[ast.AST], bool] | None = None
) -> Iterator[ast.AST]:
    """Everything in a statement or an expression, except blocks and the bodies of functions."""
    pending = [node]
    while pending:
        parent = pending.pop()
        for name in parent._fields:
            found = getattr(parent, name, None)
            for child in found if isinstance(found, list) else (found,):
                if isinstance(child, ast.stmt) and not getattr(child, "is_inline", False):
                    break
                if isinstance(child, INSIDE) and (is_wanted is None or is_wanted(child)):
                    yield child
                    if not isinstance(child, Definition | ast.Name | ast.Constant):
                        pending.append(child)


def name_of(node: ast.AST) -> str:
    return getattr(node, "name", "")


def lines_of(node: ast.AST) -> tuple[int, int]:
    top = (getattr(node, "decorator_list", None) or [node])[0]
    return getattr(top, "lineno", None) or getattr(node, "lineno", 1), getattr(
        node, "end_lineno", None
    ) or 1 << 30


def has_line(lines: Sequence[int], first: int, last: int) -> bool:
    """Whether one of the lines, which must be sorted, is in the range."""
    return bisect_left(lines, first) < bisect_right(lines, last)
