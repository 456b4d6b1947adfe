"""A function's summary of where it treats messages by their age, and so changes the old ones."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.ages import LISTS, VISITS, Age, Ages
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.scope import Action, Event, Step
from pycontext.linter.languages.syntax import (
    Definition,
    dotted,
    expressions,
    key_of,
    last_name,
    lines_of,
)

HISTORY_WORDS = ("essages", "istory", "msgs", "role", " turns", "(turns")
MAY_COUNT_BACK = regex(
    r": ?-\w|\[-\w[\w.]*:|slice\((?:\w+, )?-|(?:\)|\.length) ?- ?(?!1\b)\w|\+ 1(?::|\.\.|\))"
    r"|reversed\(|\.rev\(|-- ?[){]|-= 1|, -1, -1|[lL]ast\w*(?i:idx|index)|rposition|saturating_sub"
)
# It moves a cache marker, or edits many messages at a time.
IS_HARMLESS = regex(
    r"(?i)cache_?(?:control|point|breakpoint)|providerOptions| // \w+\)? \*|floor\(|stride|batch"
    r"|budget\w* [<>]|[<>]=? \w*budget"
)
COPIES = regex(r"(?i)(?:copy|clone|^dict)\(\)$")
WHAT_IS_SENT = regex(
    r"(?i)contents?|parts|blocks|text|output|result|response|images?|\w*(?:reasoning|thinking)\w*"
)


class Rewrite(NamedTuple):
    loop: ast.AST
    """The loop, comprehension or `map` that goes through the messages."""
    node: ast.AST
    is_write: bool
    """The node sets a message's content, or makes a copy with another. If not, it only decides."""
    ages: Ages

    def is_at(self, node: ast.AST) -> bool:
        (first, last), (start, end) = lines_of(self.loop), lines_of(node)
        return start <= last and first <= end


@per_project
def rewrites_in(_: Project, module: Module, function: ast.AST) -> list[Rewrite]:
    """Those that write come first."""
    text = module.text_of(function)
    may_rewrite = any(word in text for word in HISTORY_WORDS) and MAY_COUNT_BACK.search(text)
    if not may_rewrite or IS_HARMLESS.search(text):
        return []
    return sorted(_Search(module).in_function(function), key=lambda found: not found.is_write)


class _Search:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._ages = Ages(module)
        self._copies: set[str] = set()

    def in_function(
        self, function: ast.AST, visit: ast.AST | None = None, *, is_older: bool = False
    ) -> Iterator[Rewrite]:
        """`visit` is the call that runs the function for each message, or for each older one."""
        scope, ages = self._module.scope_of(function), self._ages
        for step in scope.steps:
            events = scope.events_of(step)
            for name, event in events:
                ages.note(name, event)
                if COPIES.search(dotted(event.node)):
                    self._copies.add(name)
            loops = (loop.node for loop in step.loops if ages.is_over_messages(loop.node))
            if (loop := visit or next(loops, None)) is not None:
                if (is_older or self._is_by_age(step, visit)) and self._writes(step, events):
                    yield Rewrite(loop, step.node, True, ages)
                elif isinstance(step.node, ast.If) and ages.of(step.node.test) is Age.TEST:
                    yield Rewrite(loop, step.node, False, ages)
            for node in expressions(step.node):
                yield from self._in_expression(node, loop)

    def _in_expression(self, node: ast.AST, loop: ast.AST | None) -> Iterator[Rewrite]:
        ages = self._ages
        match node:
            case ast.IfExp() if loop and ages.of(node.test) is Age.TEST:
                yield Rewrite(loop, node, _makes_a_message(node), ages)
            case ast.ListComp(generators=[over, *_]) if (age := ages.of(over.iter)) in LISTS:
                is_mapped = age is Age.OLDER and isinstance(node.elt, ast.Call | ast.Dict)
                if is_mapped or Age.TEST in map(ages.of, expressions(node)):
                    yield Rewrite(node, node, _makes_a_message(node), ages)
            case ast.Call(func=ast.Attribute(value=over, attr=name), args=[each]) if name in VISITS:
                age = ages.of(over)
                if age in LISTS and isinstance(each, Definition):
                    yield from self.in_function(each, node, is_older=age is Age.OLDER)
                    if name == "filter" and self._picks_by_age(each):
                        yield Rewrite(node, node, ages.is_by_turn, ages)
                if age is Age.OLDER and name == "map":
                    yield Rewrite(node, node, False, ages)

    def _is_by_age(self, step: Step, visit: ast.AST | None) -> bool:
        """Whether it runs for some messages only, which are picked by their age."""
        tests = [arm.test for arm in step.arms if visit or arm.step.loops]
        tests += [getattr(loop.node, "test", None) for loop in step.loops]
        ranges = (getattr(loop.node, "iter", None) for loop in step.loops)
        return Age.TEST in map(self._ages.of, tests) or Age.OLDER in map(self._ages.of, ranges)

    def _picks_by_age(self, function: Definition) -> bool:
        for step in self._module.scope_of(function).returns:
            for test in expressions(step.node):
                is_equality = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq)
                sides = expressions(test) if is_equality else ()
                if self._ages.of(test) is Age.TEST or Age.EDGE in map(self._ages.of, sides):
                    return True
        return False

    def _writes(self, step: Step, events: list[tuple[str, Event]]) -> bool:
        for name, event in events:
            is_list = self._ages.of(ast.Name(name)) in LISTS
            if isinstance(call := event.node, ast.Call) and event.action is Action.CALL:
                is_a_copy = not self._copies.isdisjoint(map(dotted, call.args))
                if is_list and (is_a_copy or last_name(call.func) == "remove"):
                    return True
            elif event.keys and (
                is_list or any(WHAT_IS_SENT.fullmatch(str(key)) for key in event.keys)
            ):
                return True
        return not hasattr(step.node, "body") and _makes_a_message(step.node)


def _makes_a_message(node: ast.AST) -> bool:
    for inner in expressions(node):
        keys = [key_of(key) for key in inner.keys if key] if isinstance(inner, ast.Dict) else []
        if any(WHAT_IS_SENT.fullmatch(str(key)) for key in (*keys, getattr(inner, "arg", ""))):
            return True
    return False
