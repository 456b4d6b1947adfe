"""Tells a history that is cut or changed on every turn from one where that is done in batches."""

import ast
import re

from pycontext.linter import names, operations
from pycontext.linter.code.frames import Place
from pycontext.linter.code.syntax import dotted, expressions, name_of
from pycontext.linter.prompt import Origin
from pycontext.linter.source import Span
from pycontext.linter.values import (
    NOTHING,
    Const,
    Each,
    Either,
    Literal,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    for_each_option,
    walk,
    with_cause,
)

BATCHED = re.compile(r"compact|summar|condens|compress|reset|recover|overflow|retry", re.IGNORECASE)
MENTIONS_MARKERS = re.compile(r"cache_?(?:control|point|breakpoint)", re.IGNORECASE)
COUNTS_BACK = re.compile(r"(?:len\([\w.]+\)|\.length) *-")
MAY_EDIT = re.compile(
    rf"{COUNTS_BACK.pattern}|ache_?[cC]ontrol|cachePoint|now\(|Date\(\)|time\(\)|uuid"
)
NEWEST_ROWS = re.compile(
    r"(?:desc\b|DESC\b|order_by\([\"']-|ascending: false)[^;]{0,160}?(?:(?:limit\(|LIMIT |take: |\[:)(?![012]\b))"
    r"|l[rR]ange\([^;\n]*, -(?![12]\b)\w+, -1\)"
)
ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)
# Dropping this many messages, or keeping this share of the limit, only makes room for one turn.
ONE_TURN = 4
NEARLY_ALL = 0.8


class FromEnd(Unknown):
    """A position `count` short of a list's end, or a comparison with one."""

    count: Value = NOTHING


class Stride(Unknown):
    """A number that was rounded, so that it stays put for a while."""


def from_end(count: Value, span: Span) -> Value:
    if isinstance(count, Stride):
        return count
    return FromEnd("", span).but(count=count)


def tells_age(value: Value) -> bool:
    """Whether it parts old messages from new ones. Singling out the last is another matter."""
    return isinstance(value, FromEnd) and not (
        isinstance(value.count, Const) and value.count.value == 1
    )


def _limits(place: Place) -> list[Value]:
    """What a size is compared with, on the way to this place."""
    limits = []
    for each in place.callers():
        tests = [(arm.step, arm.test) for arm in each.step.arms if arm.test is not None]
        tests += [
            (loop, loop.node.test) for loop in each.step.loops if isinstance(loop.node, ast.While)
        ]
        for step, test in tests:
            for node in (test, *expressions(test)):
                if isinstance(node, ast.Compare) and isinstance(node.ops[0], ORDERINGS):
                    sides = [each.at(step).value(side) for side in (node.left, node.comparators[0])]
                    if not any(isinstance(side, FromEnd) for side in sides):
                        limits.append(
                            sides[0] if dotted(node.comparators[0]) == "len()" else sides[1]
                        )
                elif isinstance(node, ast.Call) and re.search(
                    "should|need|exceed|over|too", dotted(node)
                ):
                    limits.append(Unknown(dotted(node), each.span(node)))
    return [
        limit for limit in limits if not (isinstance(limit, Const) and limit.value in (0, 1, 2, 3))
    ]


def _is_near(limit: Value, kept: Value) -> bool:
    if isinstance(limit, Const) and isinstance(kept, Const):
        high, low = limit.value, kept.value
        is_number = isinstance(high, int | float) and isinstance(low, int | float)
        return is_number and low >= min(NEARLY_ALL * high, high - 2)  # type: ignore[operator]
    return isinstance(limit, Unknown) and isinstance(kept, Unknown) and limit.path == kept.path


def _is_named_batched(place: Place) -> bool:
    return any(BATCHED.search(name_of(each.frame.node)) for each in place.callers())


def newest(value: Value, count: Value, place: Place, span: Span) -> Value:
    if _is_named_batched(place) or not all(_is_near(limit, count) for limit in _limits(place)):
        return value
    return operations.newest(value, count, span) if place.cap.name in ("REQUEST", "RUN") else value


def newest_rows(query: ast.AST, place: Place) -> Value | None:
    """A window that a database cuts. Its query is known by its spelling alone."""
    module = place.frame.module
    if not isinstance(query, ast.Call | ast.Await | ast.Subscript | ast.ListComp) or not module.has(
        NEWEST_ROWS, query
    ):
        return None
    if not re.search("messag|histor|chat|conversation|turn", module.text_of(query), re.IGNORECASE):
        return None
    span = place.span(query)
    return newest(Unknown("history", span), Unknown("", span), place, span)


def without_oldest(value: Value, count: Value, place: Place, span: Span) -> Value:
    """A few at a time, while the list is over one limit."""
    limits = _limits(place)
    is_few = (
        isinstance(count, Const) and isinstance(count.value, int) and 0 < count.value <= ONE_TURN
    )
    if not (
        is_few
        and limits
        and all(_is_near(limits[0], each) and _is_near(each, limits[0]) for each in limits)
    ):
        return value
    return value if _is_named_batched(place) else operations.newest(value, Unknown("", span), span)


def sliced(value: Value, start: Value, stop: Value, place: Place, span: Span) -> Value:
    if isinstance(value, Either):
        return for_each_option(value, lambda option: sliced(option, start, stop, place, span))
    if isinstance(value, Literal | Text | Const):
        return value
    if isinstance(value, Unknown) and any(cause.origin is Origin.CLOCK for cause in value.causes):
        return operations.applied("slice", value, [start, stop], span)
    if isinstance(start, FromEnd) and (stop is NOTHING or isinstance(stop, FromEnd)):
        return newest(value, start.count, place, span)
    if isinstance(start, Const) and isinstance(start.value, int) and isinstance(value, Seq):
        items = value.items
        if not any(isinstance(item, Spread | Each) for item in items[: start.value]):
            value = Seq(items[start.value :], value.causes)
    if isinstance(stop, FromEnd):
        return _as_older(value, stop)
    if isinstance(stop, Const) and stop.value in (1, 2) and isinstance(value, Seq | Unknown):
        return Seq(list(value.children())[: int(stop.value)] or [Unknown("[]", span)])
    return value


def _as_older(value: Value, end: FromEnd) -> Value:
    if isinstance(value, Seq):
        items = (
            Spread(_as_older(i.value, end)) if isinstance(i, Spread) else i for i in value.items
        )
        return Seq(items, value.causes)
    return value.but(stops_at=end) if isinstance(value, Unknown) else value


def is_older(value: Value) -> bool:
    return any(
        isinstance(inner, Unknown) and tells_age(inner.stops_at or NOTHING) for inner in walk(value)
    )


def has_history(value: Value) -> bool:
    lists = (value, *(each.over if isinstance(each, Each) else each for each in value.children()))
    return any(
        isinstance(each, Unknown) and (each.is_grown or names.is_history(each.path))
        for each in lists
    ) or any(has_history(each) for each in lists[1:] if isinstance(each, Spread | Seq | Either))


def is_plain_copy(over: Value, place: Place) -> bool:
    """Whether a loop over a history can only convert it, so that its body need not be read."""
    return has_history(over) and not is_older(over) and not place.frame.mentions(MAY_EDIT)


def mapped(element: Value, over: Value, place: Place, node: ast.AST) -> Each:
    """A message whose form depends on its age changes after it was sent."""
    choices = walk(element, into_maps=True) if place.frame.mentions(COUNTS_BACK) else ()
    ways = (
        way
        for each in choices
        if isinstance(each, Either)
        for arms, _ in each.options
        for way in arms
    )
    if is_older(over) or any(way.test is not None and tells_age(way.test()) for way in ways):
        over = edited(over, place, node)
    return Each(element, over)


def edited(value: Value, place: Place, node: ast.AST) -> Value:
    is_rare = _is_named_batched(place) or any(
        not isinstance(each, Const) or each.value > 20 for each in _limits(place)
    )  # type: ignore[operator]
    if is_rare or place.frame.mentions(MENTIONS_MARKERS):
        return value
    return with_cause(value, place.cause(Origin.EDIT, node))
