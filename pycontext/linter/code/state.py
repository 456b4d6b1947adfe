"""Whether a write to a variable or a field makes it change in the course of a conversation."""

import ast

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.frames import Instance, Place
from pycontext.linter.code.pace import Pace, is_a_recorder, pace
from pycontext.linter.code.scope import Action, Event
from pycontext.linter.languages.syntax import dotted, expressions, name_of
from pycontext.linter.messages import has_messages
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import Const, Literal, Unknown, Value, options_of
from pycontext.linter.walks import causes_of, walk, with_cause

LONGEST_LABEL = 40
SEARCHES = 6
NEAREST_CALLERS = 2
ON_A_CHANGE = regex(r"on_?\w*(?i:change|move|update|switch)")
UNSUPPORTED = regex(r"(?i)(?:un|not[ _]?)support")
A_CACHE = regex(r"^[^=(]*(?i:cache|memo\b|loaded|initiali[sz]ed|registry)")


def counter(place: Place, node: ast.AST) -> ValueCause:
    """A number that is stepped here. That is certain to happen only on the way to a call."""
    is_guess = not place.turns and pace(place) is not Pace.TURN
    return place.cause(Origin.COUNTER, node)._replace(is_guess=is_guess)


def of_write(written: Value, event: Event, place: Place) -> ValueCause | None:
    """The model changes state through a tool's handler, or through what is kept of its reply."""
    if place.cap < Changes.REQUEST or place.frame.module.has(A_CACHE, event.step.node):
        return None
    if is_label(written) and _is_a_fallback(event, place):
        return None
    cause = _of_a_turn(written, event, place)
    if cause is None and is_a_recorder(place.frame.node):
        return place.cause(Origin.LIVE, event.step.node)._replace(is_guess=True)
    return cause


def _is_a_fallback(event: Event, place: Place) -> bool:
    """A flag that is set when the provider refuses a feature is the same for all served calls."""
    tests = (arm.test for arm in event.step.arms if arm.test and not arm.way)
    return any(place.frame.module.has(UNSUPPORTED, test) for test in tests)


def _of_a_turn(written: Value, event: Event, place: Place) -> ValueCause | None:
    # What is handed down from a tool soon has little to do with what the model chose.
    speed = pace(place) if is_label(written) else pace(place, NEAREST_CALLERS)
    if speed < Pace.TURN or name_of(place.frame.node).startswith("with"):
        return None
    sources = [written]
    if is_label(written):
        sources += [place.at(arm.step).value(arm.test) for arm in event.step.arms if arm.test]
    is_chosen = speed is Pace.TOOL and (
        is_label(written) or _is_from_an_argument(written, event, place)
    )
    is_added = speed is Pace.TOOL and (event.keys or event.action is Action.CALL)
    is_reported = ON_A_CHANGE.match(name_of(place.frame.node)) and not is_label(written)
    if not is_chosen and (is_added or is_reported):
        return place.cause(Origin.STATE, event.step.node)._replace(is_guess=True)
    causes = () if is_chosen else causes_of(*sources, searches=SEARCHES)
    if is_chosen or any(cause.origin is Origin.REPLY for cause in causes):
        cause = place.cause(Origin.STATE, event.step.node)
        return cause._replace(is_guess=not is_chosen and not is_label(written))
    return None


def _is_from_an_argument(written: Value, event: Event, place: Place) -> bool:
    named = (dotted(node) for node in (event.node, *expressions(event.node)))
    return any(name in place.frame.unseen for name in named) or any(
        isinstance(inner, Unknown) and inner.is_argument for inner in walk(written, into_maps=True)
    )


def changed(value: Value, name: str, cause: ValueCause) -> Value:
    options = list(options_of(value))
    if any(option.changing for option in options):
        return value
    if any(map(is_label, options)) and all(
        is_label(o) or (isinstance(o, Unknown) and o.is_blank) for o in options
    ):
        return Unknown(name, cause.span, [cause]).but(is_flag=True)
    return value if has_messages(value) or isinstance(value, Instance) else with_cause(value, cause)


def is_label(value: Value) -> bool:
    return all(
        isinstance(option, Const)
        or (isinstance(option, Literal) and len(option.text) < LONGEST_LABEL)
        for option in options_of(value)
    )
