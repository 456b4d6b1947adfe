"""What the project's own functions return."""

import ast
import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.code import history, opaque, sources, variables
from pycontext.linter.code.entering import enter
from pycontext.linter.code.frames import Arguments, Function, Instance, Place
from pycontext.linter.code.hints import as_kept, is_service, result_named, typed
from pycontext.linter.code.scope import YIELDED
from pycontext.linter.languages.syntax import name_of
from pycontext.linter.prompt import Origin, guessed
from pycontext.linter.source import Span
from pycontext.linter.values import (
    Const,
    Seq,
    Spread,
    Unknown,
    Value,
    either,
    for_each_option,
    joined,
    one_of,
    options_of,
)
from pycontext.linter.walks import causes_of, drop_causes, move_span

DEEPEST_CALL = 12
# Each call gets half of its caller's share, so that one tangled section cannot hide the others.
NODES_FOR_A_CALL = 16_000
FEWEST_NODES = 400
BUILDS_A_PROMPT = regex(r"prompt|message|instruction|tool|template", re.IGNORECASE)


def of_call(function: Function, spelt: str, arguments: Arguments, place: Place) -> Value:
    name = name_of(function.node)
    is_builder = not name or BUILDS_A_PROMPT.search(name)
    by_name = None if is_builder else sources.of_call(spelt or name, arguments, place)
    is_asked = arguments.positional or arguments.keywords
    if by_name is not None and is_asked and any(c.origin is Origin.LIVE for c in by_name.causes):
        return by_name  # A search for the request is live state, however it is done.
    if (service := _service(function, arguments.span)) is not None:
        return service
    result = _or_opaque(_summary(function, arguments, place), name, arguments, place)
    if is_builder:
        return as_kept(result, spelt or name, place) or result
    if by_name is not None and not causes_of(result):
        return by_name
    return result_named(result, spelt or name, place)


def result_of(inside: Place) -> Value | None:
    """What a function returns, seen from its end. None if that is nothing."""
    frame = inside.frame
    has_result = any(getattr(step.node, "value", None) for step in frame.scope.returns)
    if YIELDED in frame.scope.events and not has_result:
        items = variables.replay(YIELDED, inside, None)
        return _as_a_table(items) if frame.module.language == "go" else items
    options = [
        (
            (*inside.ways(step.arms), inside.way(frame.node, step.order, None)),
            history.newest_rows(step.node.value, inside.at(step))
            or inside.at(step).value(step.node.value),
        )
        for step in frame.scope.returns
        if isinstance(step.node, ast.Return) and step.node.value and inside.can_take(step.arms)
    ]
    if len(options) == 1:  # A lone return needs nothing to tell it from the others.
        options = [(ways[:-1], value) for ways, value in options]
    if any(isinstance(value, Unknown) and not value.changing for _, value in options):
        options = [(ways, for_each_option(value, _as_a_fallback)) for ways, value in options]
    return either(options) if options else None


def _as_a_fallback(value: Value) -> Value:
    """Beside a result that does not change, the present time may stand in for a missing one."""
    is_now = isinstance(value, Unknown) and any(c.is_sure(Origin.CLOCK) for c in value.causes)
    return value.but(causes=guessed(value.causes)) if is_now else value


def _as_a_table(items: Value) -> Value:
    """An iterator over a map is like the map: the order is fixed by whoever ranges over it."""
    orders = (c for c in causes_of(items, into_maps=False) if c.origin is Origin.UNORDERED)
    hashed = [cause._replace(origin=Origin.HASHED) for cause in orders]
    return Seq([Spread(drop_causes(items, Origin.UNORDERED))], hashed)


def _summary(function: Function, arguments: Arguments, place: Place) -> Value:
    """The result, with its arguments unevaluated until needed. Calls that pass none share it."""
    span, callers = arguments.span, place.callers()
    unknown = Unknown(f"{name_of(function.node)}()", span)
    if len(callers) > DEEPEST_CALL or any(caller.frame.node is function.node for caller in callers):
        return unknown
    is_own = arguments.positional or arguments.keywords or function.outer.locals
    summaries = {} if is_own or not arguments.is_complete else place.frame.run.summaries
    key = (function.node, function.receiver, function.outer.frame, place.cap)
    if key not in summaries:
        function.outer.reach(function.node)
        inside = enter(function, arguments, place.cap)
        inside.frame.caller = place
        with place.frame.run.at_most(max(NODES_FOR_A_CALL >> len(callers), FEWEST_NODES)):
            summaries[key] = result_of(inside) or unknown
    result = summaries[key]
    return (
        result if place.frame.is_plumbing else joined(move_span(result, span), span, is_pass=True)
    )


def _service(function: Function, span: Span) -> Value | None:
    """A function that hands out a lasting object, and does not make it, need not be read."""
    returned = typed(Unknown("", span), getattr(function.node, "returns", None), function.outer)
    if not isinstance(returned, Instance) or not is_service(returned):
        return None
    text = function.outer.frame.module.text_of(function.node)
    return None if f"{returned.kind.node.name}(" in text else returned


def _or_opaque(result: Value, name: str, arguments: Arguments, place: Place) -> Value:
    """A function whose body says nothing is taken as a library's would be."""
    options = [option for option in options_of(result) if not isinstance(option, Const)]
    unknown = [option for option in options if isinstance(option, Unknown) and not option.changing]
    if not options or len(unknown) < len(options):
        return result
    if opaque.FILLS.search(f"{name}()"):
        return one_of([result, opaque.of_call(name, arguments, place)])
    is_blank = all(option.is_blank and not option.deeper for option in unknown)
    return opaque.of_call(name, arguments, place) if is_blank else result
