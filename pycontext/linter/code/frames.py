"""The calls that are being followed, and the values that only code has."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from pycontext.linter.code.modules import Module
from pycontext.linter.code.scope import Arm, Step, walruses
from pycontext.linter.languages.syntax import SELF, Definition, decorators_of, dotted, lines_of
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import NOTHING, Const, Lazy, Literal, Map, Thunk, Value, Way, joined
from pycontext.linter.walks import move_span

if TYPE_CHECKING:
    from pycontext.linter.code.evaluator import Evaluator


@dataclass(eq=False)
class Frame:
    run: "Evaluator"
    module: Module
    node: ast.AST
    outer: "Place | None" = None
    """Where it was defined."""
    caller: "Place | None" = None
    arguments: dict[str, Thunk] = field(default_factory=dict)
    unseen: dict[str, Callable[[Changes], Value]] = field(default_factory=dict)
    """The parameters that no call has bound. Each is what any of the callers passes."""
    is_plumbing: bool = False
    """It only joins the texts that it is given, so a finding belongs at its call."""
    anchor: Step | None = None
    """The statement that sends the prompt, or leads to the one that does."""
    owner: "Class | None" = None
    memo: dict[object, Value] = field(default_factory=dict)
    tests: dict[ast.AST, Thunk] = field(default_factory=dict)
    inner: dict[object, "Place"] = field(default_factory=dict)
    """The functions that are written in it, as they are when no call is known."""

    def __post_init__(self) -> None:
        self.scope = self.module.scope_of(self.node)

    def argument(self, name: str, place: "Place") -> Thunk | None:
        if name not in self.unseen:
            return self.arguments.get(name)
        return partial(
            self.unseen[name], place.capped(Changes.RUN if place.turns else place.cap).cap
        )

    def is_given(self, node: ast.AST) -> bool:
        """Whether it is an argument, or one of the options in an argument."""
        name = dotted(node.value if isinstance(node, ast.Attribute) else node)
        if isinstance(node, ast.Name) and len(events := self.scope.events.get(name, [])) == 1:
            name = dotted(events[0].node) if events[0].picks else name
        return name != SELF and name in self.arguments

    @property
    def text(self) -> str:
        return self.module.text_of(self.node)

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        return self.module.has(pattern, self.node)


class Place(NamedTuple):
    frame: Frame
    step: Step
    cap: Changes
    """How often, at most, the code here runs."""
    locals: Mapping[str, Thunk] = {}
    """The variables of the comprehensions that it is in."""

    @property
    def turns(self) -> list[Step]:
        """The loops around it that make the calls."""
        anchor = self.frame.anchor
        return [loop for loop in self.step.loops if anchor.is_in(loop)] if anchor else []

    def value(self, node: ast.AST) -> Value:
        return self.frame.run.evaluate(node, self)

    def reach(self, node: ast.AST) -> None:
        self.frame.run.reached.add((self.frame.module.file.path, lines_of(node)[0]))

    def piece(self, node: ast.AST) -> Value:
        """The value of something that is put into a longer text."""
        is_written_here = isinstance(node, ast.JoinedStr | ast.BinOp | ast.IfExp)
        return self.value(node) if is_written_here else self.joined(self.value(node), node)

    def joined(self, value: Value, node: ast.AST) -> Value:
        return value if self.frame.is_plumbing else joined(value, self.span(node))

    def used(self, value: Value, node: ast.AST) -> Value:
        return value if self.frame.is_plumbing else move_span(value, self.span(node))

    def later(self, node: ast.AST) -> Thunk:
        return Lazy(lambda: self.value(node))

    def keywords(self, call: ast.Call) -> dict[str, Thunk]:
        return {keyword.arg: self.later(keyword.value) for keyword in call.keywords if keyword.arg}

    def span(self, node: ast.AST) -> Span:
        return self.frame.module.span_of(node)

    def at(self, step: Step) -> "Place":
        return Place(self.frame, step, self.cap)

    def with_locals(self, variables: Mapping[str, Thunk]) -> "Place":
        return self._replace(locals={**self.locals, **variables})

    def after_test(self, test: ast.expr) -> "Place":
        """With the variables that a test inside an expression binds."""
        bound = {dotted(one.target): self.later(one.value) for one in walruses(test)}
        return self.with_locals(bound) if bound else self

    def field(self, value: Value, name: str, span: Span) -> Value:
        return self.frame.run.field(value, name, self, span)

    def call(self, callee: Value, arguments: "Arguments", cap: Changes | None = None) -> Value:
        return self.frame.run.call(callee, arguments, self._replace(cap=cap) if cap else self)

    def ends(self, cut: ast.Slice) -> tuple[Value, Value]:
        start, stop = (
            NOTHING if end is None else self.value(end) for end in (cut.lower, cut.upper)
        )
        return start, stop

    def rules_out(self, test: ast.expr | None, way: int) -> bool:
        """Whether a constant flag from the caller makes this arm of the test impossible."""
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, way = test.operand, 1 - way
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) == bool(way):
            return any(self.rules_out(side, way) for side in test.values)
        if not (test and self.frame.caller and self.frame.is_given(test)):
            return False
        return isinstance(flag := self.value(test), Const) and bool(flag.value) == bool(way)

    def can_take(self, arms: Sequence[Arm]) -> bool:
        tests = (self.at(arm.step).rules_out(arm.test, arm.way) for arm in arms)
        return not (arms and self.frame.caller and any(tests))

    def capped(self, cap: Changes) -> "Place":
        return self if cap >= self.cap else Place(self.frame, self.step, cap, self.locals)

    def cause(self, origin: Origin, node: ast.AST) -> ValueCause:
        return ValueCause(origin, Changes.REQUEST, self.span(node)).at_most(self.cap)

    def callers(self) -> list["Place"]:
        """This place, and the calls that led to it."""
        return [self, *(self.frame.caller.callers() if self.frame.caller else ())]

    def way(self, condition: ast.AST, index: int, test: ast.expr | None) -> Way:
        number = self.frame.run.number_of(self.frame, condition)
        if test is None:
            return Way(number, index)
        if test not in self.frame.tests or self.locals:
            self.frame.tests[test] = self.later(test)
        return Way(number, index, self.frame.tests[test], self.span(test))

    def ways(self, arms: Sequence[Arm]) -> tuple[Way, ...]:
        return tuple([self.at(arm.step).way(arm.step.node, arm.way, arm.test) for arm in arms])


class Call(NamedTuple):
    place: Place
    node: ast.Call


class Arguments(NamedTuple):
    positional: Sequence[Thunk]
    keywords: Mapping[str, Thunk]
    span: Span
    is_complete: bool = True
    """Nothing unknown was spread into them."""
    spellings: Sequence[str] = ()
    """How each positional one is written, where it is a name."""

    def at(self, index: int, *names: str) -> Value:
        if index < len(self.positional):
            return self.positional[index]()
        return next((self.keywords[name]() for name in names if name in self.keywords), NOTHING)

    def after(self, earlier: "Arguments | None") -> "Arguments":
        if earlier is None:
            return self
        return self._replace(
            positional=[*earlier.positional, *self.positional],
            keywords={**earlier.keywords, **self.keywords},
            spellings=(),
        )

    def main(self, *names: str) -> Value:
        """The first argument, or the keyword or field that takes its place."""
        given = self.named()
        return next((given[name]() for name in names if name in given), None) or self.at(0)

    def text(self, keyword: str) -> str:
        value = self.keywords[keyword]() if keyword in self.keywords else None
        return value.text if isinstance(value, Literal) else ""

    def values(self) -> list[Value]:
        named = [Map(self.keywords, self.span)] if self.keywords else []
        return [*(thunk() for thunk in self.positional), *named]

    def named(self) -> dict[str, Thunk]:
        """The keywords, with the fields of an object that was passed in their place."""
        first = self.at(0)
        record = first.as_map()
        return {**(record.entries if record else {}), **self.keywords}


class Function(Value):
    bound: Arguments | None = None
    """What `functools.partial` has given it."""
    is_memoised = False

    def __init__(self, node: Definition, outer: Place, owner: "Class | None" = None) -> None:
        self.node = node
        self.outer = outer
        self.owner = owner
        self.receiver: Value | None = None

    @property
    def decorators(self) -> list[str]:
        return [name.rpartition(".")[2] for name in decorators_of(self.node)]


class Class(Value):
    def __init__(self, node: ast.ClassDef, outer: Place) -> None:
        self.node = node
        self.outer = outer
        self.frame = Frame(outer.frame.run, outer.frame.module, node, outer, owner=self)
        self.lineage: list[Class] | None = None

    def end(self, cap: Changes) -> Place:
        return Place(self.frame, self.frame.scope.end, cap)

    @cached_property
    def any(self) -> "Instance":
        """Stands for each of its objects that last for a conversation."""
        return Instance(self, None, Changes.CONVERSATION)


class Instance(Value):
    """An object of one of the project's classes. `arguments` are its constructor's, if known."""

    path = SELF
    last_call: "MethodCall | None" = None

    def __init__(self, kind: Class, arguments: Arguments | None, cap: Changes) -> None:
        self.kind = kind
        self.arguments = arguments
        self.cap = cap
        self.memo: dict[str, Value] = {}
        self.assigned: Mapping[str, Thunk] = {}

    def after(
        self, method: str, arguments: Arguments | None, place: Place, ways: tuple[Way, ...] = ()
    ) -> "Instance":
        """The object once a method has run. Calls are kept only from its making on."""
        if arguments is None or self.arguments is None:
            return self
        call = MethodCall(self, method, arguments, place, ways)
        return self.but(last_call=call, memo={}, assigned={})

    def get(self, key: str) -> Value | None:
        record = self.as_map()
        return record and record.get(key)

    def as_map(self) -> Map | None:
        given = {**(self.arguments.keywords if self.arguments else {}), **self.assigned}
        span = self.arguments.span if self.arguments else self.kind.outer.span(self.kind.node)
        return Map(given, span) if given else None


class MethodCall(NamedTuple):
    before: Instance
    method: str
    arguments: Arguments
    place: Place
    ways: tuple[Way, ...]


class Namespace(Value):
    """A module of the project."""

    def __init__(self, module: Module) -> None:
        self.module = module
