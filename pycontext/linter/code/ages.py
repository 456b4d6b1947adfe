"""A function's summary of where it treats a message by its age, and so changes it once it is old."""

import ast
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.scope import Action, Scope, Step, picks_of
from pycontext.linter.languages.syntax import (
    Definition,
    dotted,
    expressions,
    key_of,
    last_name,
    lines_of,
)

MAY_COUNT_BACK = regex(
    r": ?-\w|\[-\w[\w.]*:|slice\((?:\w+, )?-|(?:\)|\.length) ?- ?(?!1\b)\w|\+ 1(?::|\.\.|\))"
    r"|reversed\(|\.rev\(|-- ?[){]|-= 1|, -1, -1|(?i:last_?\w*(?:idx|index)|rposition|saturating_sub)"
)
GOES_BACK = regex(r"reversed\(|\[::-1]|- ?1\b.*(?:--|-= 1|-1\))|\.rev\(\)|[rR]everse\w*\(\)")
# It moves a cache marker, or edits many messages at a time.
IS_HARMLESS = regex(
    r"(?i)cache_?(?:control|point|breakpoint)| // \w+\)? \*|floor\(|stride|batch|budget\w* [<>]|[<>]=? \w*budget"
)
FINDS_THE_LAST = regex(r"(?i)last\w*(?:index|idx)|rposition")
OF_A_TURN = regex(r"(?i)user|human|assistant|tool")
COPIES = regex(r"(?i)(?:copy|clone|^dict)\(\)$")
VISITS = ("map", "flatMap", "forEach", "filter")
KEEPS_ITEMS = (*VISITS, "Set", "set", "list", "from", "enumerate", "entries", "reversed", "sorted")
KEEPS_ITEMS += ("reverse", "reduce", "copy", "deepcopy", "structuredClone", "zip", "$hashed")
CONTAINS = ("has", "includes", "contains", "some", "any")
ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)
WHAT_IS_SENT = regex(
    r"(?i)contents?|parts|blocks|text|output|result|response|images?|\w*(?:reasoning|thinking)\w*"
)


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


class Edit(NamedTuple):
    loop: ast.AST
    """The loop, comprehension or `map` that goes through the messages."""
    node: ast.AST
    is_write: bool
    """The node sets a message's content, or makes a copy with another."""
    edge: ast.AST | None = None
    """The statement that first tells old messages from new."""
    is_by_turn: bool = False
    """Messages grow old only when the user speaks again."""

    def holds(self, node: ast.AST) -> bool:
        (first, last), (start, end) = lines_of(self.loop), lines_of(node)
        return start <= last and first <= end


@per_project
def edits_in(_: Project, module: Module, function: ast.AST) -> list[Edit]:
    if not module.has(MAY_COUNT_BACK, function) or module.has(IS_HARMLESS, function):
        return []
    summary = _Summary(module)
    edits = list(summary.edits(module.scope_of(function)))
    return [edit._replace(edge=summary.edge, is_by_turn=summary.is_by_turn) for edit in edits]


class _Summary:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._ages: dict[str, Age] = {}
        self._copies: set[str] = set()
        self.edge: ast.AST | None = None
        self.is_by_turn = False

    def edits(
        self, scope: Scope, loop: ast.AST | None = None, by_age: bool = False
    ) -> Iterator[Edit]:
        """`loop` is the call that runs the scope's function for each message."""
        for step in scope.steps:
            self._note(step, scope)
            loops = [one.node for one in step.loops if self._is_over_messages(one.node)]
            around = loop or next(iter(loops), None)
            tests = [arm.test for arm in step.arms if loop or arm.step.loops]
            is_old = by_age or any(self._is_by_age(one.node) for one in step.loops)
            is_old = is_old or any(self._age(test) is Age.TEST for test in tests)
            if around and is_old and self._writes(step, scope):
                yield Edit(around, step.node, True)
            elif around and isinstance(step.node, ast.If) and self._age(step.node.test) is Age.TEST:
                yield Edit(around, step.node, False)
            elif around and is_old and self._is_kept(step):
                yield Edit(around, step.node, True)
            for node in expressions(step.node):
                yield from self._in_expression(node, around)

    def _in_expression(self, node: ast.AST, loop: ast.AST | None) -> Iterator[Edit]:
        match node:
            case ast.IfExp() if loop and self._age(node.test) is Age.TEST:
                yield Edit(loop, node, _has_a_copy(node))
            case ast.ListComp(generators=[over, *_]) if (age := self._age(over.iter)) in LISTS:
                inside = (
                    *over.ifs,
                    *(
                        n.test
                        for n in (node.elt, *expressions(node.elt))
                        if isinstance(n, ast.IfExp)
                    ),
                )
                is_mapped = age is Age.OLDER and isinstance(node.elt, ast.Call | ast.Dict)
                if is_mapped or any(self._age(test) is Age.TEST for test in inside):
                    yield Edit(node, node, _has_a_copy(node))
            case ast.Call(func=ast.Attribute(value=over, attr=name), args=[visit]) if (
                name in VISITS
            ):
                age = self._age(over)
                if age in LISTS and isinstance(visit, Definition):
                    scope = self._module.scope_of(visit)
                    yield from self.edits(scope, node, age is Age.OLDER)
                    results = (getattr(step.node, "value", None) for step in scope.returns)
                    tests = (n for one in results if one for n in (one, *expressions(one)))
                    if name == "filter" and any(map(self._picks_by_age, tests)):
                        yield Edit(node, node, self.is_by_turn)
                if age is Age.OLDER and name == "map":
                    yield Edit(node, node, False)

    def _note(self, step: Step, scope: Scope) -> None:
        """Keeps what the statement makes of each variable."""
        is_back = any(GOES_BACK.search(self._header(loop.node)) for loop in step.loops)
        in_history = any(self._is_over_messages(loop.node) for loop in step.loops)
        for name, event in scope.events_of(step):
            age, node = None, event.node
            if event.action is Action.ASSIGN and not event.keys:
                age = self._age(node)
                if COPIES.search(dotted(node)):
                    self._copies.add(name)
                is_found = (
                    in_history
                    and dotted(node) in self._positions(step)
                    and self._tests_a_role(step)
                )
                if is_found and (is_back or "last" in name.lower()):
                    age = self._of_a_turn(Age.EDGE)
            elif event.action is Action.AUGMENT and is_back and in_history:
                is_count = (
                    isinstance(getattr(node, "op", None), ast.Add)
                    and key_of(getattr(node, "value")) == 1
                )
                age = Age.EDGE if is_count else None
            elif event.action is Action.CALL and in_history and name not in self._ages:
                age = Age.ALL if last_name(node) in ("append()", "push()") else None
            if age is not None:
                self._ages[name] = age
                self.edge = self.edge or (None if age is Age.ALL else step.node)

    def _positions(self, step: Step) -> set[str]:
        loops = [loop.node for loop in step.loops]
        targets = (picks_of(loop.target)[0][0] for loop in loops if isinstance(loop, ast.For))
        tested = (getattr(loop.test, "left", loop) for loop in loops if isinstance(loop, ast.While))
        return set(map(dotted, (*targets, *tested))) - {""}

    def _tests_a_role(self, step: Step) -> bool:
        return any(arm.test and self._module.has(OF_A_TURN, arm.test) for arm in step.arms)

    def _header(self, loop: ast.AST) -> str:
        return self._module.file.lines[lines_of(loop)[0] - 1]

    def _is_over_messages(self, loop: ast.AST) -> bool:
        header = loop.test if isinstance(loop, ast.While) else getattr(loop, "iter", loop)
        is_indexed = isinstance(loop, ast.While) and any(
            map(self._ages.__contains__, self._header(loop).replace(".", " ").split())
        )
        return (
            is_indexed
            or any(map(self._age, (header, *expressions(header))))
            or bool(names.NAMES_A_HISTORY.search(self._header(loop)))
        )

    def _is_by_age(self, loop: ast.AST) -> bool:
        if isinstance(loop, ast.While):
            return self._age(loop.test) is Age.TEST
        return self._age(getattr(loop, "iter", None)) is Age.OLDER

    def _writes(self, step: Step, scope: Scope) -> bool:
        for name, event in scope.events_of(step):
            is_list = names.is_history(name) or self._ages.get(name) in LISTS
            if event.action is Action.CALL and is_list and last_name(event.node) == "remove()":
                return True
            if event.keys and event.action in (Action.ASSIGN, Action.AUGMENT, Action.DELETE):
                if is_list or WHAT_IS_SENT.fullmatch(str(event.keys[-1])):
                    return True
        return not hasattr(step.node, "body") and _has_a_copy(step.node)

    def _picks_by_age(self, test: ast.AST) -> bool:
        match test:
            case ast.Compare(ops=[ast.Eq()], comparators=[right]):
                return self._age(right) is Age.EDGE
        return self._age(test) is Age.TEST

    def _is_kept(self, step: Step) -> bool:
        """Whether it adds a copy that it has made of a message to a list."""
        match step.node:
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="append" | "push"), args=[item])):
                return dotted(item) in self._copies
        return False

    def _age(self, node: ast.AST | None) -> Age | None:
        match node:
            case ast.Name() | ast.Attribute():
                path = dotted(node)
                return self._ages.get(path) or (Age.ALL if names.is_history(path) else None)
            case ast.Subscript(slice=ast.Slice() as cut):
                return self._of_cut(node.value, cut.lower, cut.upper)
            case ast.Subscript():
                return Age.EDGE if self._is_edge(node.slice) and self._age(node.value) else None
            case ast.Call():
                return self._of_call(node)
            case ast.BinOp(op=ast.Sub()) if self._is_a_length(node.left):
                return None if key_of(node.right) == 1 else Age.EDGE
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._first([node.left, node.right])
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]):
                return Age.TEST if self._age(items) in (Age.OLDER, Age.NEWER) else None
            case ast.Compare(ops=[operator], comparators=[right]):
                sides = (node.left, right)
                is_bound = any(key_of(side) in (0, -1) or self._is_a_length(side) for side in sides)
                is_by_age = isinstance(operator, ORDERINGS) and Age.EDGE in map(self._age, sides)
                return Age.TEST if is_by_age and not is_bound else None
            case ast.BoolOp():
                return (
                    Age.TEST
                    if Age.TEST in map(self._age, node.values)
                    else self._first(node.values[:1])
                )
            case ast.UnaryOp(op=ast.Not()):
                return Age.TEST if self._age(node.operand) is Age.TEST else None
            case ast.IfExp():
                return self._first([node.body, node.orelse])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._age(node.generators[0].iter)
            case ast.List(elts=[ast.Starred(value=inner)]) | ast.Await(value=inner):
                return self._age(inner)
        return None

    def _of_call(self, call: ast.Call) -> Age | None:
        name, given = last_name(call.func), call.args
        subject = getattr(call.func, "value", None)
        if name == "slice" and subject:
            start, stop, *_ = (*given, None, None)
            return self._of_cut(subject, start, stop)
        if name == "range":
            is_older = any(self._age(end) is Age.EDGE for end in given[-1:])
            return Age.OLDER if is_older else None
        if name in CONTAINS:
            return Age.TEST if self._first([subject, *given]) in (Age.OLDER, Age.NEWER) else None
        if name == "saturating_sub" and subject and self._is_a_length(subject):
            return None if key_of(given[0]) == 1 else Age.EDGE
        if FINDS_THE_LAST.search(name) and self._first([subject, *given]) is Age.ALL:
            return self._of_a_turn(Age.EDGE) if self._module.has(OF_A_TURN, call) else None
        if name in ("max", "min"):
            return Age.EDGE if Age.EDGE in map(self._age, given) else None
        return self._first([subject, *given[:1]]) if name in KEEPS_ITEMS else None

    def _of_cut(self, items: ast.expr, start: ast.expr | None, stop: ast.expr | None) -> Age | None:
        if (age := self._age(items)) not in LISTS:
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
        return (is_negative and index is not None and key_of(index) != -1) or self._age(
            index
        ) is Age.EDGE

    def _is_a_length(self, node: ast.expr) -> bool:
        match node:
            case (
                ast.Call(func=ast.Name(id="len"), args=[items])
                | ast.Attribute(value=items, attr="length")
            ):
                return self._age(items) is Age.ALL
        return False

    def _first(self, nodes: Sequence[ast.AST | None]) -> Age | None:
        return next(filter(None, map(self._age, nodes)), None)


def _has_a_copy(node: ast.AST) -> bool:
    """Whether it makes a record with the content of a message."""
    for inner in expressions(node):
        keys = [key_of(key) for key in inner.keys if key] if isinstance(inner, ast.Dict) else []
        if any(WHAT_IS_SENT.fullmatch(str(key)) for key in (*keys, getattr(inner, "arg", ""))):
            return True
    return False
