"""The effect of a statement on the list, text or object that it changes."""

import ast
from collections.abc import Iterator
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, operations
from pycontext.linter.code import history, markers, positions, state
from pycontext.linter.code.containers import (
    as_items,
    as_list,
    concatenate,
    is_list,
    item_by_key,
    merge,
)
from pycontext.linter.code.entering import arguments_of
from pycontext.linter.code.frames import Arguments, Instance, Place
from pycontext.linter.code.pace import Pace, is_sender, pace
from pycontext.linter.code.scope import Action, Event, Key, Step
from pycontext.linter.languages.syntax import SELF, key_of, last_name
from pycontext.linter.messages import has_messages
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import (
    ITEM,
    NOTHING,
    Const,
    Each,
    Either,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    Way,
    for_each_option,
    one_of,
    only_if,
    options_of,
    or_else,
    ready,
)
from pycontext.linter.walks import causes_of, with_cause

GROWS_IN_USE = regex(
    r"(?:^|_)(?:notes|facts|todos?|memory|memories|observations|findings"
    r"|pending_(?:nudge|reminder|notice|warning)s?)$"
)
REGISTRY = regex(r"(?:sections|contributors|injectors|fragments|(?:context|prompt)_\w+s)$")
EXTENDS = ("extend", "writelines")
APPENDS = ("append", "push", "add", "write", *EXTENDS)


class Mutation:
    """Applies an event under the conditions `ways`. `is_past` means in an earlier call or turn."""

    def __init__(self, event: Event, place: Place, ways: tuple[Way, ...], *, is_past: bool) -> None:
        self._event = event
        self._place = place
        self._ways = ways
        self._is_past = is_past
        self._span = place.span(event.node)

    def apply_to(self, value: Value, name: str) -> Value:
        event, place = self._event, self._place
        first = event.keys[0] if event.keys else ""
        is_by_variable = event.action is Action.EDIT or (
            isinstance(first, str) and first[:1] == "["
        )
        is_of_item = is_by_variable or not isinstance(first, str)
        if is_of_item and not isinstance(value, Map) and markers.is_marking(event, place):
            return markers.add_marker(value, event, place, self._ways, is_past=self._is_past)
        if event.action is Action.EDIT:
            return history.changed_in_loop(value, event, place)
        is_of_a_list = len(event.keys) > 1 or history.has_history(value)
        if is_by_variable and is_of_a_list and not isinstance(value, Map):
            value = history.changed_in_loop(value, event, place)
        changed = self._inside(value, event.keys, name)
        is_entry = is_by_variable and event.action is Action.ASSIGN and not isinstance(value, Seq)
        if self._is_past and is_entry and isinstance(value, Map) and _is_a_registry(name):
            return value.but(rest=(*value.rest, Seq([place.value(event.node)])))
        if self._is_past and is_entry and not names.is_history(name):
            cause = state.of_write(place.value(event.node), event, place)
            return changed if cause is None else with_cause(changed, cause)
        return changed

    def _inside(self, value: Value, keys: tuple[Key, ...], name: str) -> Value:
        if not keys:
            return self._changed(value, name)
        if isinstance(value, Either):
            return for_each_option(value, lambda option: self._inside(option, keys, name))
        key, rest = keys[0], keys[1:]
        if isinstance(key, ast.Slice):
            return self._splice(value, key, name)
        if isinstance(key, int):
            return self._at_index(value, key, rest, name)

        def changed() -> Value:
            is_new = isinstance(value, Map) and not rest and self._event.action is Action.ASSIGN
            old = value.get(key) or (NOTHING if is_new else None)
            if old is None and isinstance(value, Map) and key.startswith("["):
                old = item_by_key(value, NOTHING, self._span)
            old = old or self._place.field(value, key, self._span)
            return self._inside(old, rest, key)

        if isinstance(value, Map):
            return value.but(entries={**value.entries, key: Lazy(changed)})
        if isinstance(value, Unknown | Instance):
            return value.but(assigned={**value.assigned, key: Lazy(changed)})
        return value

    def _at_index(self, value: Value, index: int, rest: tuple[Key, ...], name: str) -> Value:
        event, place = self._event, self._place
        if index < 0 or isinstance(value, Map | Literal | Text):
            return value
        if event.action is Action.DELETE and not rest:
            return history.without_oldest(value, Const(1), place, self._span)
        if event.keys == (0, "content") and not (history.has_history(value) or has_messages(value)):
            return value
        if index > 0:
            written = (
                causes_of(place.value(event.node), searches=state.SEARCHES)
                if event.action is Action.ASSIGN
                else ()
            )
            fresh = [c for c in written if c.changes is Changes.REQUEST and not c.is_guess]
            if not fresh:
                return value
            is_guess = all(c.is_occasional or c.origin is Origin.STATE for c in fresh)
            return history.mark_edited(value, place, event.step.node, is_guess=is_guess)
        items = list(as_items(value).items)
        if not items or isinstance(items[0], Spread | Each):
            # Assume that the first message of an unknown history is its system prompt.
            role, content = Literal("system", self._span), Unknown("system", self._span)
            items.insert(0, Map({"role": ready(role), "content": ready(content)}, self._span))
        return Seq([self._inside(items[0], rest, name), *items[1:]], as_items(value).causes)

    def _splice(self, value: Value, cut: ast.Slice, name: str) -> Value:
        start, stop = self._place.ends(cut)
        if self._event.action is Action.DELETE:
            return history.without_oldest(value, stop, self._place, self._span)
        if stop is not NOTHING or self._event.action is not Action.ASSIGN:
            return value
        new = self._changed(value, name)
        if start is NOTHING:
            return new
        return concatenate(history.slice_value(value, NOTHING, start, self._place, self._span), new)

    def _changed(self, value: Value, name: str) -> Value:
        node = self._event.node
        if isinstance(node, ast.AugAssign):
            return self._augment(value, node, name)
        if self._event.action is Action.ASSIGN:
            new = self._place.value(node)
            is_kept = self._is_past and not names.is_history(name) and name[0] != "["
            if is_kept and (cause := state.of_write(new, self._event, self._place)) is not None:
                return state.changed(one_of([new, value]), name, cause)
            return or_else(self._ways, new, value)
        if not isinstance(node, ast.Call) or getattr(value, "is_import", False):
            return value
        if isinstance(value, Instance):
            arguments = None if self._is_past else arguments_of(node, self._place)
            return value.after(last_name(node.func), arguments, self._place, self._ways)
        if isinstance(value, Literal | Text) and last_name(node.func) not in ("push", "write"):
            return value
        if isinstance(value, Literal | Text) and not self._is_past:
            return Text([value, *(self._repeat(self._place.value(piece)) for piece in node.args)])
        return self._after_call(value, node, name)

    def _augment(self, value: Value, node: ast.AugAssign, name: str) -> Value:
        more = self._place.piece(node.value)
        operands = (more, *options_of(value))
        is_number = any(isinstance(v, Const) and type(v.value) in (int, float) for v in operands)
        is_nudged = isinstance(more, Const) and more.value == 1 and not self._is_past
        if is_nudged and any(isinstance(v, positions.FromEnd) for v in operands):
            return value  # To the start of a turn, or past a tool's result.
        if is_number and self._is_past:
            return Unknown(name, self._span, [state.counter(self._place, node)])
        if is_number or isinstance(node.op, ast.Sub):
            return operations.derive(name, self._span, value)
        if isinstance(node.op, ast.BitOr):
            return merge([value, more], value.span) if isinstance(value, Map) else value
        if is_list(value) or is_list(more):
            return self._append(value, Spread(more), name)
        if self._is_past:
            return Text([value, self._grown(name)])
        return Text([value, self._repeat(more)])

    def _after_call(self, value: Value, call: ast.Call, name: str) -> Value:
        method, place, span = last_name(call.func), self._place, self._span
        loops = self._event.step.loops[-1:] if method in (*APPENDS, "unshift", "insert") else ()
        if fitting := next(
            filter(None, (history.newest_that_fit(at, place) for at in loops)), None
        ):
            return Seq([*as_items(value).items, Spread(fitting)], value.causes)
        is_a_set = isinstance(value, Seq) and method == "update"
        if is_a_set or (method in APPENDS and not isinstance(value, Map)):
            return self._after_append(value, call, name, is_many=is_a_set or method in EXTENDS)

        def given(start: int, stop: int | None = None) -> list[Value]:
            return [place.value(argument) for argument in call.args[start:stop]]

        match method, len(call.args):
            case "unshift" | "appendleft", _:
                return self._insert(value, Const(0), given(0))
            case "insert", 2 if not isinstance(value, Map) and not value.causes:
                return self._insert(value, given(0, 1)[0], given(1))
            case "splice", count if count > 1:
                start, removed = given(0, 2)
                return self._insert(
                    history.without_oldest(value, removed, place, span), start, given(2)
                )
            case "shift" | "popleft", 0:
                return history.without_oldest(value, Const(1), place, span)
            case "pop", 1 if key_of(call.args[0]) in range(3):
                return history.without_oldest(value, Const(1), place, span)
            case "remove", 1:
                return history.after_edits(value, place, self._event.step.node)
            case ("reverse", 0) | ("shuffle", _) if not self._is_past:
                return operations.apply(method, value, [], span)
            case "sort", _:
                return history.sorted_by(value, span, place, arguments_of(call, place).at(0, "key"))
            case "retain", 1:
                item = Arguments([ready(Unknown(ITEM, span))], {}, span)
                test = partial(place.call, place.value(call.args[0]), item)
                return history.filtered(value, test, place, call)
            case "update", 1 if self._is_past and (grown := self._grown(name)).causes:
                return with_cause(value, grown.causes[0])
            case "set" | "insert", 2 if isinstance(value, Map) and self._is_past:
                return value.but(rest=(*value.rest, self._grown(name)))
            case "update", _ if isinstance(value, Map):
                return merge([value, *given(0), Map(place.keywords(call), span)], value.span)
            case "setdefault", 2 if isinstance(value, Map) and isinstance(
                key := call.args[0], ast.Constant
            ):
                return value.but(
                    entries={str(key.value): place.later(call.args[1]), **value.entries}
                )
            case "set" | "setdefault" | "insert", 2 if isinstance(value, Map):
                return value.but(rest=(*value.rest, self._repeat(*given(1))))
        return value

    def _after_append(self, value: Value, call: ast.Call, name: str, *, is_many: bool) -> Value:
        """Most appends to a list of messages can be modelled without evaluating the item."""
        if (source := self._copied_history()) is not None:
            items = as_items(value)
            is_there = any(
                isinstance(child, Spread) and child.value is source for child in items.items
            )
            return items if is_there else Seq([*items.items, Spread(source)], items.causes)
        if not self._place.frame.mentions(history.MENTIONS_MARKERS):
            if self._is_past:
                return self._append(value, NOTHING, name)
            if _ends_in_history(value) and not any(
                isinstance(argument, ast.Dict) for argument in call.args
            ):
                return value
        for argument in call.args:
            item = Spread(self._place.value(argument)) if is_many else self._place.piece(argument)
            value = self._append(value, item, name)
        return value

    def _building_loops(self) -> Iterator[tuple[Step, ast.expr]]:
        """The loops around the event that do not call the model, outermost first."""
        anchor = self._place.frame.anchor
        for loop in self._event.step.loops:
            if isinstance(loop.node, ast.For | ast.AsyncFor) and not (
                anchor and anchor.is_in(loop)
            ):
                yield loop, loop.node.iter

    def _copied_history(self) -> Value | None:
        memo = self._place.frame.memo
        for loop, over in self._building_loops():
            if over not in memo:
                items = self._place.at(loop).value(over)
                memo[over] = history.after_edits(items, self._place, loop.node)
            return memo[over] if history.is_plain_copy(memo[over], self._place) else None
        return None

    def _repeat(self, item: Value) -> Value:
        """The item under the event's conditions, once for each pass of the building loops."""
        is_spread = isinstance(item, Spread)
        item = only_if(self._ways, item.value if isinstance(item, Spread) else item)
        item = Spread(item) if is_spread else item
        for loop, over in reversed(list(self._building_loops())):
            items = as_list(self._place.at(loop).value(over), self._place.span(over))
            item = Each(item, history.after_edits(items, self._place, self._event.node))
        return item

    def _grown(self, name: str) -> Unknown:
        """What earlier turns added. A registry also grows, but not from what the model says."""
        place, node = self._place, self._event.node
        is_local = not name.startswith(f"{SELF}.") and bool(place.turns)
        cause: ValueCause | None = place.cause(Origin.STATE, node)
        if not is_local and not names.is_history(name):
            added = (
                node.args[-1]
                if isinstance(node, ast.Call) and node.args
                else getattr(node, "value", node)
            )
            is_in_sender = "tool" not in name.lower() and is_sender(
                place.frame.run.project, place.frame.module, place.frame.node
            )
            if not is_in_sender or pace(place) < Pace.TURN:
                cause = state.of_write(place.value(added), self._event, place)
        if cause is None and GROWS_IN_USE.search(names.words(name)):
            cause = place.cause(Origin.LIVE, node)._replace(is_guess=True)
        grown = Unknown(name, self._span, [cause] if cause else []).but(is_grown=is_local)
        if not cause and isinstance(node, ast.Call) and node.args and _is_a_registry(name):
            grown.deeper = Lazy(lambda: Seq([place.value(node.args[-1])]))
        return grown

    def _append(self, value: Value, item: Value, name: str) -> Value:
        items = as_items(value)
        if not self._is_past:
            return Seq([*items.items, self._repeat(item)], items.causes)
        earlier, grown = items.items, self._grown(name)
        if (last := _last_unknown(items)) is not None:
            earlier, grown = earlier[:-1], last.but(causes=(*last.causes, *grown.causes))
        lasting = markers.stored_with(item, self._event, self._place)
        return Seq([*earlier, Spread(grown), *lasting], items.causes)

    def _insert(self, value: Value, index: Value, new: list[Value]) -> Value:
        if self._is_past or not new:
            return value
        items = as_items(value)
        at = len(items.items)
        if isinstance(index, Const) and isinstance(index.value, int):
            spreads = (i for i, item in enumerate(items.items) if isinstance(item, Spread | Each))
            at = min(index.value, next(spreads, at))
        guarded = map(self._repeat, new)
        return Seq([*items.items[:at], *guarded, *items.items[at:]], items.causes)


def _is_a_registry(name: str) -> bool:
    return REGISTRY.search(names.words(name)) is not None


def _last_unknown(items: Seq) -> Unknown | None:
    last = items.items[-1] if items.items else None
    return last.value if isinstance(last, Spread) and isinstance(last.value, Unknown) else None


def _ends_in_history(value: Value) -> bool:
    last = _last_unknown(as_items(value))
    return last is not None and names.is_history(last.path)
