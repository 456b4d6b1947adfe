"""Which values of one function depend on how old a message is."""

import ast
from collections.abc import Sequence
from enum import Enum, auto

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code.modules import Module
from pycontext.linter.code.scope import Action, Event, Step, picks_of
from pycontext.linter.languages.syntax import dotted, expressions, key_of, last_name, lines_of

GOES_BACK = regex(r"reversed\(|\[::-1]|- ?1\b.*(?:--|-= 1|-1\))|\.rev\(\)|[rR]everse\w*\(\)")
NAMES_A_HISTORY = regex(r"(?i)messages|history|msgs")
FINDS_THE_LAST = regex(r"(?i)last\w*(?:index|idx)|rposition")
NAMES_A_ROLE = regex(r"(?i)user|human|assistant|tool")
VISITS = ("map", "flatMap", "forEach", "filter")
KEEPS_ITEMS = (
    *VISITS,
    *("Set", "set", "$hashed", "list", "from", "enumerate", "entries", "zip", "reduce"),
    *("reversed", "reverse", "sorted", "copy", "deepcopy", "structuredClone"),
)
CONTAINS = ("has", "includes", "contains", "some", "any")
ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)


class Age(Enum):
    ALL = auto()
    """A history, or a list that is made from one."""
    OLDER = auto()
    """Its older items, or their positions."""
    NEWER = auto()
    EDGE = auto()
    """A position or a count that is taken from its end."""
    TEST = auto()
    """Whether an item is old."""


LISTS = (Age.ALL, Age.OLDER, Age.NEWER)


class Ages:
    """It is told of a function's assignments in their order."""

    def __init__(self, module: Module) -> None:
        self.edge: ast.AST | None = None
        """The statement that first tells old messages from new."""
        self.is_by_turn = False
        """Messages grow old only when the user speaks again."""
        self._module = module
        self._variables: dict[str, Age] = {}

    def note(self, name: str, event: Event) -> None:
        if (age := self._after(name, event)) is not None:
            self._variables[name] = age
            self.edge = self.edge or (None if age is Age.ALL else event.step.node)

    def is_over_messages(self, loop: ast.AST) -> bool:
        header = loop.test if isinstance(loop, ast.While) else getattr(loop, "iter", loop)
        is_named = NAMES_A_HISTORY.search(self._header(loop)) is not None
        return is_named or any(map(self.of, (header, *expressions(header))))

    def _after(self, name: str, event: Event) -> Age | None:
        loops = [loop.node for loop in event.step.loops if self.is_over_messages(loop.node)]
        is_back = any(GOES_BACK.search(self._header(loop)) for loop in loops)
        match event.node:
            case ast.AugAssign(op=ast.Add(), value=ast.Constant(value=1)) if is_back:
                return Age.EDGE
            case ast.Call(func=ast.Attribute(attr="append" | "push")) if loops:
                return self._variables.get(name, Age.ALL)
            case ast.Name(id=index) if index in map(_index_of, loops) and self._is_by_role(
                event.step
            ):
                return self._of_a_turn(Age.EDGE) if is_back or "last" in name.lower() else None
        return self.of(event.node) if event.action is Action.ASSIGN and not event.keys else None

    def _is_by_role(self, step: Step) -> bool:
        return any(arm.test and self._module.has(NAMES_A_ROLE, arm.test) for arm in step.arms)

    def _header(self, loop: ast.AST) -> str:
        return self._module.file.lines[lines_of(loop)[0] - 1]

    def of(self, node: ast.AST | None) -> Age | None:
        match node:
            case ast.Name() | ast.Attribute():
                path = dotted(node)
                return self._variables.get(path) or (Age.ALL if names.is_history(path) else None)
            case ast.Subscript(slice=ast.Slice() as cut):
                return self._of_cut(node.value, cut.lower, cut.upper)
            case ast.Subscript():
                return Age.EDGE if self._is_edge(node.slice) and self.of(node.value) else None
            case ast.Call():
                return self._of_call(node)
            case ast.BinOp(op=ast.Sub()) if self._is_a_length(node.left):
                return None if key_of(node.right) == 1 else Age.EDGE
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._first([node.left, node.right])
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]):
                return Age.TEST if self.of(items) in (Age.OLDER, Age.NEWER) else None
            case ast.Compare(ops=[operator], comparators=[right]):
                sides = (node.left, right)
                is_bound = any(key_of(side) in (0, -1) or self._is_a_length(side) for side in sides)
                is_by_age = isinstance(operator, ORDERINGS) and Age.EDGE in map(self.of, sides)
                return Age.TEST if is_by_age and not is_bound else None
            case ast.BoolOp():
                return (
                    Age.TEST
                    if Age.TEST in map(self.of, node.values)
                    else self._first(node.values[:1])
                )
            case ast.UnaryOp(op=ast.Not()):
                return Age.TEST if self.of(node.operand) is Age.TEST else None
            case ast.IfExp():
                return self._first([node.body, node.orelse])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self.of(node.generators[0].iter)
            case ast.List(elts=[ast.Starred(value=inner)]) | ast.Await(value=inner):
                return self.of(inner)
        return None

    def _of_call(self, call: ast.Call) -> Age | None:
        name, given = last_name(call.func), call.args
        subject = getattr(call.func, "value", None)
        if name == "slice" and subject:
            start, stop, *_ = (*given, None, None)
            return self._of_cut(subject, start, stop)
        if name == "range":
            is_older = any(self.of(end) is Age.EDGE for end in given[-1:])
            return Age.OLDER if is_older else None
        if name in CONTAINS:
            return Age.TEST if self._first([subject, *given]) in (Age.OLDER, Age.NEWER) else None
        if name == "saturating_sub" and subject and self._is_a_length(subject):
            return None if key_of(given[0]) == 1 else Age.EDGE
        if FINDS_THE_LAST.search(name) and self._first([subject, *given]) is Age.ALL:
            return self._of_a_turn(Age.EDGE) if self._module.has(NAMES_A_ROLE, call) else None
        if name in ("max", "min"):
            return Age.EDGE if Age.EDGE in map(self.of, given) else None
        return self._first([subject, *given[:1]]) if name in KEEPS_ITEMS else None

    def _of_cut(self, items: ast.expr, start: ast.expr | None, stop: ast.expr | None) -> Age | None:
        if (age := self.of(items)) not in LISTS:
            return None
        is_later = (
            isinstance(start, ast.BinOp)
            and isinstance(start.op, ast.Add)
            and key_of(start.right) == 1
        )
        if self._is_edge(stop):
            return Age.OLDER
        if is_later and stop is None:
            return self._of_a_turn(Age.NEWER)
        return Age.NEWER if self._is_edge(start) else age

    def _of_a_turn(self, age: Age) -> Age:
        self.is_by_turn = True
        return age

    def _is_edge(self, index: ast.expr | None) -> bool:
        is_negative = isinstance(index, ast.UnaryOp) and isinstance(index.op, ast.USub)
        return (is_negative and index is not None and key_of(index) != -1) or self.of(
            index
        ) is Age.EDGE

    def _is_a_length(self, node: ast.expr) -> bool:
        match node:
            case (
                ast.Call(func=ast.Name(id="len"), args=[items])
                | ast.Attribute(value=items, attr="length")
            ):
                return self.of(items) is Age.ALL
        return False

    def _first(self, nodes: Sequence[ast.AST | None]) -> Age | None:
        return next(filter(None, map(self.of, nodes)), None)


def _index_of(loop: ast.AST) -> str:
    match loop:
        case ast.For(target=target):
            return dotted(picks_of(target)[0][0])
        case ast.While(test=ast.Compare(left=index)):
            return dotted(index)
    return ""
