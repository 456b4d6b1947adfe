"""A variable's value at a place, from replaying only the statements that touch it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import containers, guards, history, positions, state
from pycontext.linter.code.arrival import adds_concurrently
from pycontext.linter.code.entering import arguments_of, enter
from pycontext.linter.code.frames import Class, Function, Place
from pycontext.linter.code.hints import named, typed
from pycontext.linter.code.mutations import Mutation
from pycontext.linter.code.pace import is_a_recorder, pace
from pycontext.linter.code.scope import LAST, Action, Arm, Event, Pick
from pycontext.linter.languages.syntax import (
    SELF,
    Definition,
    dotted,
    expressions,
    last_name,
)
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import (
    ITEM,
    Const,
    Literal,
    Map,
    Seq,
    Text,
    Thunk,
    Unknown,
    Value,
    Way,
    one_of,
    or_else,
    ready,
)
from pycontext.linter.walks import element_of, with_cause

MOST_WRITERS = 8
DEEPEST_HELPER = 8
CHANGES_NOTHING = regex(r"log|print|console|append|push")
TESTS_A_KEY = regex(r"[=!]==? *[\"']\w+| in [(\[{][\"'][^)\]}]*")
RUNS_HOOKS = regex(r"(?i)^[^\n(]*(?:hook|plugin)\w*[.(]|\bhook: ")
FINDS_A_USER = regex(r"(?is)(?:user|human).{0,200}\b(?:return|break)\b")
PACKAGED = ("go", "rust")
Remember = Callable[[Value], None]


def look_up(name: str, place: Place, span: Span, *, from_inside: bool = False) -> Value:
    """`from_inside` is for a function that runs later, and so sees what all others have done."""
    if name in place.locals:
        return place.locals[name]()
    frame = place.frame
    if frame.scope.has_own(name, place.step):
        return replay(name, place, frame.argument(name, place), from_inside=from_inside)

    def outside() -> Value:
        if (outer := frame.outer) is None:
            return _from_star_import(name, place, span)
        if isinstance(outer.frame.node, ast.ClassDef) and outer.frame.outer is not None:
            outer = outer.frame.outer
        # A callback runs as part of the statement that it is written in.
        return look_up(name, outer, span, from_inside=from_inside or outer.step.order == LAST)

    return replay(name, place, outside) if name in frame.scope.events else outside()


def own_field(name: str, place: Place, span: Span) -> Value:
    """`self.name`, after what this function has done to it."""
    variable = f"{SELF}.{name}"

    def stored() -> Value:
        return place.field(look_up(SELF, place, span), name, span)

    if variable in place.locals:
        return place.locals[variable]()
    return replay(variable, place, stored) if variable in place.frame.scope.events else stored()


def _from_star_import(name: str, place: Place, span: Span) -> Value:
    frame, key = place.frame, (name, "*")
    if key not in frame.memo:
        frame.memo[key] = Unknown(name, span).but(is_import=True)
        if frame.module.language in PACKAGED and len(name) > 2:
            folder = frame.module.file.path.parent.name if frame.module.language == "go" else ""
            frame.memo[key] = frame.run.in_package(name, place, folder) or frame.memo[key]
            return frame.memo[key]
        for event in frame.scope.events.get("*", ()):
            found = place.field(frame.run.imported(event.node, "*", place), name, span)
            if not isinstance(found, Unknown) or not found.is_import:
                frame.memo[key] = found
                break
    return frame.memo[key]


def replay(name: str, place: Place, base: Thunk | None, *, from_inside: bool = False) -> Value:
    """Replays the statements that change a variable. `base` is its value on entry, if any."""
    frame, here = place.frame, place.step
    events = frame.scope.events_seen(name, here)
    if not events and base is not None and not frame.scope.functions:
        return base()
    earlier = [e for e in events if e.step.order < here.order or e.action is Action.DEFINE]
    is_simple = not here.arms and not here.loops and not frame.scope.functions
    is_simple = is_simple and len(events) == len(frame.scope.events.get(name, ()))
    key = (name, -len(earlier) if is_simple else here.order + 1, place.cap, from_inside)
    if key not in frame.memo:

        def remember(value: Value) -> None:
            frame.memo[key] = value

        remember(Unknown(name, place.span(here.node)))
        value = _Replay(name, place, remember, from_inside).run(events, earlier, base)
        frame.memo[key] = value or frame.memo[key]
    return frame.memo[key]


class _Replay:
    """`remember` sets what the variable is, for a statement that reads it as it changes it."""

    def __init__(self, name: str, place: Place, remember: Remember, from_inside: bool) -> None:
        self._name = name
        self._place = place
        self._remember = remember
        self._from_inside = from_inside
        self._turns = place.turns
        self._callbacks: list[tuple[int, Function]] | None = None

    def run(self, events: list[Event], earlier: list[Event], base: Thunk | None) -> Value | None:
        name, place = self._name, self._place
        possible = [
            (e, arms) for e in earlier if (arms := e.step.arms_beyond(place.step)) is not None
        ]
        certain = [at for at, (event, arms) in enumerate(possible) if event.replaces and not arms]
        possible = possible[certain[-1] :] if certain else possible
        past = self._past(events, possible[0][0] if certain else None)
        value = base() if not certain and base is not None else None
        for event, arms in possible:
            is_before_loop = bool(self._turns) and not event.step.is_within(self._turns[0])
            if not is_before_loop:
                value, past = self._after_past(value, past), []
            if place.frame.scope.functions and (not event.replaces or _mentions(event.node, name)):
                value = self._after_callbacks(value, event.step.order)
            if place.can_take(arms):
                cap = Changes.RUN if is_before_loop else guards.cap_of(name, event, place.frame)
                at = place.at(event.step).capped(cap)
                value = _after(value, name, event, at, arms, is_past=False)
        value = self._after_past(value, past)
        return self._after_callbacks(value, LAST) if place.frame.scope.functions else value

    def _past(self, events: list[Event], start: Event | None) -> list[Event]:
        """What the calling loop did on its earlier turns. There, one append is as good as many."""
        if not self._turns or (start is not None and start.step.is_within(self._turns[-1])):
            return []
        first: dict[object, Event] = {}
        for event in (candidate for candidate in events if candidate.step.is_in(self._turns[0])):
            adds = event.action in (Action.CALL, Action.AUGMENT) or "cache" in str(event.keys[-1:])
            if adds or event.step.order >= self._place.step.order:
                is_call = event.action in (Action.CALL, Action.PASS)
                first.setdefault(
                    (dotted(event.node), event.keys) if is_call else event.step.order, event
                )
        return list(first.values())[:MOST_WRITERS]

    def _after_past(self, value: Value | None, past: list[Event]) -> Value | None:
        for event in past:
            if value is not None:
                self._remember(value)
                at = self._place.at(event.step).with_locals({self._name: ready(value)})
                arms = event.step.arms_beyond(self._place.step) or []
                value = _after(value, self._name, event, at, arms, is_past=True)
        return value

    def _after_callbacks(self, value: Value | None, until: int) -> Value | None:
        """A callback runs where it is written, or later."""
        is_fixed = isinstance(value, Function | Class) or getattr(value, "is_import", False)
        is_own = self._name != SELF and self._name in self._place.frame.scope.own
        if value is None or is_fixed or not is_own:
            return value
        if self._callbacks is None:
            self._callbacks = list(functions_changing(self._name, self._place))
        due = [callback for order, callback in self._callbacks if order < until]
        self._callbacks = self._callbacks[len(due) :]
        is_local = isinstance(self._place.frame.node, Definition) and not self._turns
        return changed_by(
            value, self._name, due, self._remember, is_past=self._from_inside, lasts=not is_local
        )


def functions_changing(name: str, place: Place) -> Iterator[tuple[int, Function]]:
    """The inner functions that may change a variable, each with the order of its statement."""
    frame = place.frame
    lines = frame.module.lines_changing(name.removeprefix(SELF)) if frame.scope.functions else []
    for step, node in frame.scope.functions_on(lines):
        scope = frame.module.scope_of(node)
        if (step.order < place.step.order or step.node is node) and name not in scope.own:
            writers = writers_in(Function(node, place.at(step)), name, place.cap)
            yield from ((step.order, writer) for writer in writers)


def writers_in(function: Function, name: str, cap: Changes) -> Iterator[Function]:
    """The function if it changes the variable, and its inner functions that may."""
    scope = function.outer.frame.module.scope_of(function.node)
    if name in scope.events:
        yield function
    if scope.functions:
        yield from (inner for _, inner in functions_changing(name, enter(function, None, cap)))


def changed_by(
    value: Value,
    name: str,
    functions: Iterable[Function],
    remember: Remember,
    *,
    is_past: bool,
    lasts: bool = True,
) -> Value:
    """The value after other functions have changed it, at whatever time they run."""
    for function in islice(functions, MOST_WRITERS):
        inside = enter(function, None, Changes.REQUEST)
        for event in inside.frame.scope.events.get(name, ()):
            remember(value)
            at = (
                inside.at(event.step)
                .capped(guards.cap_of(name, event, inside.frame, is_shared=True))
                .with_locals({name: ready(value)})
            )
            is_fresh = event.action is Action.ASSIGN and not _mentions(event.node, name)
            is_kept = is_a_recorder(function.node) or ".usage" in dotted(event.node)
            if is_fresh and not is_kept:
                at = at.capped(pace(at).cap)
            arms = list(event.step.arms)
            value = _after(
                value, name, event, at, arms, is_past=is_past or (lasts and event.replaces)
            )
            if adds_concurrently(event, inside.frame):
                span = at.span(event.step.node)
                value = with_cause(value, ValueCause(Origin.UNORDERED, Changes.REQUEST, span))
    return value


@lru_cache(maxsize=8192)
def _mentions(node: ast.AST, name: str) -> bool:
    return any(dotted(inner) == name for inner in expressions(node))


def _after(
    value: Value | None, name: str, event: Event, place: Place, arms: list[Arm], *, is_past: bool
) -> Value:
    run = place.frame.run
    place.reach(event.step.node)
    run.nodes_left -= 1
    if run.nodes_left < 0 and value is not None and (is_past or not event.replaces):
        return value
    ways = place.ways(arms)
    if event.action is Action.PASS:
        return _after_pass(value or Seq([]), event, place, ways)
    if not event.replaces:
        return Mutation(event, place, ways, is_past=is_past).apply_to(value or Seq([]), name)
    new = named(_bound(event, place), name, place)
    if isinstance(event.step.node, ast.AnnAssign):
        new = typed(new, event.step.node.annotation, place)
    if _mentions(event.node, name) and place.frame.module.has(RUNS_HOOKS, event.node):
        given = next(node for node in expressions(event.node) if dotted(node) == name)
        new = one_of([place.value(given), new])  # With no plug-in, it comes back as it was.
    if not is_past or value is None:
        return or_else(ways, new, value)
    is_count = isinstance(value, Const) and type(value.value) is int and not isinstance(new, Const)
    if is_count and _mentions(event.node, name):
        return Unknown(name, place.span(event.node), [state.counter(place, event.node)])
    if not names.is_history(name) and (cause := state.of_write(new, event, place)) is not None:
        return state.changed(one_of([new, value]), name, cause)
    if _mentions(event.node, name):
        return or_else(ways, new, value)
    is_reset = isinstance(new, Const | Seq) and not any(new.children())
    return value if is_reset else one_of([new, value])


def _bound(event: Event, place: Place) -> Value:
    node, frame = event.node, place.frame
    later = place.at(frame.scope.end)
    if event.action is Action.IMPORT:
        return frame.run.imported(node, event.picks[0], place)
    if event.action is Action.ITERATE:
        is_calling = frame.anchor is not None and frame.anchor.is_in(event.step)
        return item_of(node, event.picks, place, is_calling=is_calling)
    if isinstance(node, ast.ClassDef):
        return frame.run.kind(node, later)
    if isinstance(node, Definition):
        is_method = event.action is Action.DEFINE and isinstance(frame.node, ast.ClassDef)
        return Function(node, later, frame.owner if is_method else None)
    cut = history.newest_rows(node, place) or positions.counted_back(place, node)
    return cut or pick_part(place.value(node), event.picks, place, place.span(node))


def item_of(over: ast.AST, picks: tuple[Pick, ...], place: Place, *, is_calling: bool) -> Value:
    """A loop's variable. If the loop makes the calls, its number is a counter."""
    span = place.span(over)
    is_reordered = last_name(over) in ("sorted()", "list()") and getattr(over, "args", None)
    callee = last_name(over.args[0] if is_reordered and isinstance(over, ast.Call) else over)
    if callee in ("range()", "count()") or (callee == "enumerate()" and picks[:1] == (0,)):
        return Unknown(ITEM, span, [place.cause(Origin.COUNTER, over)] if is_calling else [])
    if callee == "enumerate()" or (callee in ("items()", "entries()") and picks[:1] == (1,)):
        picks = picks[1:]
    items = containers.as_list(_without_skipped(over, place))
    if history.ends_with_newest(items, "") and place.frame.module.has(
        FINDS_A_USER, place.step.node
    ):
        return history.newest_message(span, place)
    element = element_of(items, span)
    element = pick_part(element, picks, place, span)
    if is_calling and isinstance(element, Unknown) and not element.changing:
        # Guess from the variable's name, as for an argument.
        return element.but(path="", is_argument=True)
    return element


def _without_skipped(over: ast.AST, place: Place) -> Value:
    """A loop over a record that names some of its keys treats those apart, or leaves them out."""
    if isinstance(over, ast.Call) and last_name(over.func) in ("items", "entries"):
        record = place.value(over.args[0] if over.args else getattr(over.func, "value", over))
        if isinstance(record, Map):
            text = place.frame.module.text_of(place.step.node)
            tested = " ".join(TESTS_A_KEY.findall(text))
            return containers.without_keys(record, re.findall(r"\w+", tested))
    return place.value(over)


def pick_part(value: Value, picks: Iterable[Pick], place: Place, span: Span) -> Value:
    for pick in picks:
        if isinstance(pick, str):
            value = place.field(value, pick, span)
        elif isinstance(pick, int):
            value = containers.nth(value, pick, span)
        else:
            value = containers.without_keys(value, pick)
    return value


def _after_pass(value: Value, event: Event, place: Place, ways: tuple[Way, ...]) -> Value:
    call, pick = event.node, event.picks[0]
    assert isinstance(call, ast.Call)
    if dotted(call.func).endswith("shuffle"):
        return with_cause(value, place.cause(Origin.RANDOM, call))
    is_copied = isinstance(value, Text | Literal) and place.frame.module.language not in PACKAGED
    if is_copied or isinstance(value, Const) or CHANGES_NOTHING.search(dotted(call.func)):
        return value
    callee = place.value(call.func)
    if not isinstance(callee, Function) or len(place.callers()) > DEEPEST_HELPER:
        return value
    parameters = [parameter.arg for parameter in callee.node.args.args][callee.owner is not None :]
    name = "".join(parameters[pick : pick + 1]) if isinstance(pick, int) else str(pick)
    events = callee.outer.frame.module.scope_of(callee.node).events.get(name, ())
    if not events or any(use.replaces for use in events):
        return value
    inside = enter(callee, arguments_of(call, place), place.cap)
    inside.frame.caller, inside.frame.arguments[name] = place, ready(value)
    return or_else(ways, replay(name, inside, ready(value)), value)
