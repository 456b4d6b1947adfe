"""Positions that are counted from a list's end. A cut at one of them is a sliding window."""

import ast

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.ages import GOES_BACK
from pycontext.linter.code.frames import Place
from pycontext.linter.code.scope import Action
from pycontext.linter.languages.syntax import LOCAL_COUNT, dotted, expressions, lines_of
from pycontext.linter.operations import SHORTEST_WINDOW
from pycontext.linter.prompt import Origin
from pycontext.linter.source import Span
from pycontext.linter.values import NOTHING, Const, Unknown, Value

ROUNDS = regex(r" % \w| // \w|%=|floor\(")


class FromEnd(Unknown):
    """A position `count` items or turns short of a list's end."""

    count: Value = NOTHING
    is_blank = False
    is_worked_out = False
    """It was searched for, and the search may be for something rarer than a window."""


class Stride(Unknown):
    """A number that was rounded, so that it stays the same for a while."""


def from_end(count: Value, span: Span) -> Value:
    if isinstance(count, FromEnd):  # All but so many from the end: the start stays where it is.
        return Stride("", span)
    return count if isinstance(count, Stride) else FromEnd("", span).but(count=count)


def picked(positions: Value, index: Value, span: Span) -> Value | None:
    """An item, as the position that it is if the list holds positions: `turn_starts[-10]`."""
    is_first = isinstance(index, Const) and index.value == 0
    if is_first and any(cause.origin is Origin.WINDOW for cause in positions.causes):
        return _worked_out(Unknown("", span), span)
    if isinstance(index, Const) and isinstance(index.value, int):
        index = from_end(Const(-index.value), span)
    size = getattr(getattr(index, "count", NOTHING), "value", SHORTEST_WINDOW)
    is_far = isinstance(index, FromEnd) and isinstance(size, int) and size >= SHORTEST_WINDOW
    return index.but(causes=(), is_worked_out=True) if is_far else None


def counted_back(place: Place, index: ast.AST | None = None) -> Value | None:
    """Where a loop that goes back has got to, if a tally of what it passed has met a limit."""
    step, frame = place.step, place.frame
    if not (step.loops and step.arms and isinstance(index, ast.Name | ast.BinOp | None)):
        return None
    loop = step.loops[-1]
    header = frame.module.file.lines[lines_of(loop.node)[0] - 1]
    name = dotted(getattr(index, "left", index)) if index else ""
    in_header = header.replace("(", " ").split()
    is_its_index = not index or name in in_header
    if not (is_its_index and GOES_BACK.search(header)) or frame.mentions(ROUNDS):
        return None
    tallies = {f"{LOCAL_COUNT}()"} | {
        variable
        for variable, events in frame.scope.events.items()
        if any(event.action is Action.AUGMENT and event.step.is_in(loop) for event in events)
        and variable not in in_header
    }
    for arm in (arm for arm in step.arms if arm.test and arm.step.is_in(loop)):
        for test in (node for node in expressions(arm.step.node) if isinstance(node, ast.Compare)):
            if not tallies.isdisjoint(map(dotted, (test.left, *expressions(test.left)))):
                limit = place.at(arm.step).value(test.comparators[0])
                return _worked_out(limit, place.span(step.node))
    return None


def _worked_out(count: Value, span: Span) -> Value:
    return FromEnd("", span).but(count=count, is_worked_out=True)
