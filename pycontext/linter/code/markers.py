"""Cache markers that a statement puts on the messages of a list."""

import ast
import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.code import history
from pycontext.linter.code.containers import as_items
from pycontext.linter.code.frames import Place
from pycontext.linter.code.scope import Action, Event
from pycontext.linter.messages import role_of
from pycontext.linter.prompt import Origin
from pycontext.linter.values import Map, Marker, Seq, Value, Way, only_if
from pycontext.linter.walks import causes_of

REMOVES = regex(
    r"(?:pop\(|\bdel |delete |!==? ?|omit).{0,60}cache_?control|cache_?control: _|= undefined",
    re.IGNORECASE,
)
SETS_A_MARKER = regex(
    rf"(?i){history.MENTIONS_MARKERS.pattern}(?![\"']?]? *[:=] *(?:None|nil|null)\b)"
)
TAKES_A_FEW = regex(r"^.*(?:\[(?!: ?-).*:.*]|slice(?!\(0, -)|range)|\bbreak\b")


def is_marking(event: Event, place: Place) -> bool:
    module, statement = place.frame.module, event.step.node
    return event.action is not Action.DELETE and module.has(SETS_A_MARKER, statement)


def _are_never_removed(place: Place) -> bool:
    return not place.frame.module.has(REMOVES, place.frame.module.tree)


def add_marker(
    value: Value, event: Event, place: Place, ways: tuple[Way, ...], *, is_past: bool
) -> Value:
    is_gone = is_past and not _are_never_removed(place)
    if is_gone or place.frame.module.has(REMOVES, event.step.node):
        return value
    items = as_items(value)
    marker = Marker(place.span(event.node), repeats=is_past or _marks_every_message(place))
    is_on_first = event.keys[0] == 0 and event.action is not Action.EDIT
    at = 1 if is_on_first else len(items.items)
    return Seq([*items.items[:at], only_if(ways, marker), *items.items[at:]], items.causes)


def _marks_every_message(place: Place) -> bool:
    loop = next((step for step in place.step.loops if isinstance(step.node, ast.For)), None)
    if loop is None or place.frame.module.has(TAKES_A_FEW, loop.node):
        return False
    ways = place.ways([arm for arm in place.step.arms if arm.test and arm.step.is_in(loop)])
    assert isinstance(loop.node, ast.For)
    over = place.at(loop).value(loop.node.iter)
    is_cut = any(cause.origin is Origin.WINDOW for cause in causes_of(over))
    return all(way.holds_for_many for way in ways) and not is_cut and history.has_history(over)


def stored_with(message: Value, event: Event, place: Place) -> list[Value]:
    """A marker that is stored with each new message is still there on every later turn."""
    is_marked = is_marking(event, place) or _is_marked(message)
    if is_marked and role_of(message) is not None and _are_never_removed(place):
        return [Marker(place.span(event.node), repeats=True)]
    return []


def _is_marked(value: Value | None) -> bool:
    """Under no condition."""
    if isinstance(value, Map):
        return isinstance(value.get("cache_control"), Map) or _is_marked(value.get("content"))
    return isinstance(value, Seq) and any(map(_is_marked, value.items))
