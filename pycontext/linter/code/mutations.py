"""What a statement makes of the list, text or object that it changes."""

import ast
import re

from pycontext.linter import names
from pycontext.linter.code import history
from pycontext.linter.code.frames import Instance, Place
from pycontext.linter.code.scope import Action, Event, Key
from pycontext.linter.code.syntax import dotted, expressions
from pycontext.linter.layout import CONTENT_KEYS, message_of
from pycontext.linter.prompt import Cause, Changes, Origin
from pycontext.linter.values import (
    NOTHING,
    Const,
    Each,
    Either,
    Lazy,
    Literal,
    Map,
    Marker,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    Way,
    causes_of,
    either,
    for_each_option,
    only_if,
    options_of,
    ready,
    walk,
    without,
)

GROWS_IN_USE = re.compile(r"(?:^|_)(?:notes|facts|todos?|memory|memories|observations|findings)$")
MAY_CHANGE_OLD = re.compile(
    r": ?-|, -|now\(|Date\(|time\(|clear|remov|omit|prun|elid|trunc|hidden|old", re.IGNORECASE
)
APPENDS = ("append", "push", "add", "write", "extend", "writelines")
REMOVES_MARKERS = re.compile(
    r"(?:pop\(|\bdel |delete |!==? ?|omit).{0,60}cache_?control|cache_?control: _|= undefined",
    re.IGNORECASE,
)


def as_items(value: Value | None) -> Seq:
    if isinstance(value, Seq):
        return value
    return Seq([] if value is None or isinstance(value, Const) else [Spread(value)])


def is_list(value: Value) -> bool:
    return any(isinstance(option, Seq | Each) for option in options_of(value))


def added(left: Value, right: Value) -> Value:
    """`+` on two lists or two texts."""
    if is_list(left) or is_list(right):
        return Seq([Spread(left), Spread(right)])
    return Text([left, right])


def _ends_in_history(value: Value) -> bool:
    last = value.items[-1] if isinstance(value, Seq) and value.items else value
    last = last.value if isinstance(last, Spread) else last
    return isinstance(last, Unknown) and names.is_history(last.path)


class Mutation:
    """`ways` are the conditions that the event has. `is_past` is for earlier calls and turns."""

    def __init__(self, event: Event, place: Place, ways: tuple[Way, ...], *, is_past: bool) -> None:
        self._event = event
        self._place = place
        self._ways = ways
        self._is_past = is_past
        self._span = place.span(event.node)

    def applied_to(self, value: Value, name: str) -> Value:
        event, module = self._event, self._place.frame.module
        is_marking = event.keys and module.has(history.MENTIONS_MARKERS, event.step.node)
        is_into_item = event.action is Action.EDIT or any(
            not isinstance(key, str) or key.startswith("[") for key in event.keys[:1]
        )
        if (
            is_marking
            and is_into_item
            and event.action is not Action.DELETE
            and not isinstance(value, Map)
        ):
            return self._marked(value)
        if event.action is Action.EDIT:
            return self._edited(value)
        if (
            is_into_item
            and len(event.keys) > 1
            and event.step.loops
            and is_list(value) | isinstance(value, Unknown)
            and not isinstance(event.keys[0], int)
        ):
            value = self._edited(value)
        return self._inside(value, event.keys, name)

    def _marked(self, value: Value) -> Value:
        text = self._place.frame.module.text_of(self._event.step.node)
        if REMOVES_MARKERS.search(text):
            return value
        items = as_items(value)
        stays = self._is_past and not REMOVES_MARKERS.search(self._place.frame.module.file.text)
        if self._is_past and not stays:
            return value
        marker = only_if(self._ways, Marker(self._span, repeats=stays or self._marks_every_item()))
        at = (
            1
            if self._event.keys[:1] == (0,) and self._event.action is not Action.EDIT
            else len(items.items)
        )
        return Seq([*items.items[:at], marker, *items.items[at:]], items.causes)

    def _marks_every_item(self) -> bool:
        step = self._event.step
        loops = [loop for loop in step.loops if isinstance(loop.node, ast.For)]
        tests = [
            self._place.at(arm.step).value(arm.test)
            for arm in step.arms
            if loops and arm.test and arm.step.is_in(loops[0])
        ]
        if not loops or not all(getattr(test, "path", "") == "role?" for test in tests):
            return False
        source = self._place.frame.module.file.lines[loops[0].node.lineno - 1]  # type: ignore[attr-defined]
        over = self._place.at(loops[0]).value(loops[0].node.iter)  # type: ignore[attr-defined]
        is_cut = re.search(r"\[.*:.*]|slice|range", source) or any(
            c.origin is Origin.WINDOW for c in causes_of(over)
        )
        has_history = any(
            isinstance(v, Unknown) and (v.is_grown or names.is_history(v.path)) for v in walk(over)
        )
        return (
            has_history
            and not is_cut
            and not re.search(r"\bbreak\b", self._place.frame.module.text_of(loops[0].node))
        )

    def _edited(self, value: Value) -> Value:
        """Only what goes by a message's age, or blanks it, changes one that was already sent."""
        step, place = self._event.step, self._place
        if not step.loops or self._event.keys[-1] not in (
            *CONTENT_KEYS,
            "output",
            "result",
            "reasoning_content",
        ):
            return value
        loop = step.loops[-1]
        if not place.frame.module.has(MAY_CHANGE_OLD, loop.node) and not place.frame.mentions(
            history.COUNTS_BACK
        ):
            return value
        arms = (arm for arm in step.arms if arm.step.is_in(step.loops[0]))
        tests = [place.at(arm.step).value(arm.test) for arm in arms if arm.test is not None]
        for loop in step.loops:
            over = (
                loop.node.iter
                if isinstance(loop.node, ast.For | ast.AsyncFor)
                else getattr(loop.node, "test", loop.node)
            )
            tests += [
                place.at(loop).value(each)
                for each in (over, *expressions(over))
                if isinstance(each, ast.expr)
            ]
        is_by_age = any(history.tells_age(each) or history.is_older(each) for each in tests)
        written = place.value(step.node.value) if isinstance(step.node, ast.Assign) else NOTHING
        is_fresh = any(
            c.origin is Origin.CLOCK and c not in causes_of(value) and not c.is_guess
            for c in causes_of(written)
        )
        is_blanked = isinstance(written, Literal) and re.search(
            "clear|remov|omit|prun|elid|trunc|hidden", written.text
        )
        return (
            history.edited(value, place, step.node)
            if is_by_age or is_fresh or is_blanked
            else value
        )

    def _inside(self, value: Value, keys: tuple[Key, ...], name: str) -> Value:
        if not keys:
            return self._changed(value, name)
        if isinstance(value, Either):
            return for_each_option(value, lambda option: self._inside(option, keys, name))
        key, rest = keys[0], keys[1:]
        if isinstance(key, ast.Slice):
            return self._spliced(value, key, name)
        if isinstance(key, int):
            return self._at_index(value, key, rest, name)
        if isinstance(value, Seq | Each | Text | Literal | Const):
            return value
        known = self._place.frame.run

        def changed() -> Value:
            is_new = isinstance(value, Map) and not rest and self._event.action is Action.ASSIGN
            old = value.get(key) or (
                NOTHING if is_new else known.field(value, key, self._place, self._span)
            )
            return self._inside(old, rest, key)

        entry = {key: Lazy(changed)}
        if isinstance(value, Map):
            return value.but(entries={**value.entries, **entry})
        return (
            value.but(assigned={**value.assigned, **entry})
            if isinstance(value, Unknown | Instance)
            else value
        )

    def _at_index(self, value: Value, index: int, rest: tuple[Key, ...], name: str) -> Value:
        if self._event.action is Action.DELETE and not rest:
            return (
                history.without_oldest(value, Const(1), self._place, self._span)
                if index >= 0
                else value
            )
        items = list(as_items(value).items)
        if index < 0 or isinstance(value, Map | Literal | Text):
            return value
        if index > 0:
            written = (
                self._place.value(self._event.node)
                if self._event.action is Action.ASSIGN
                else NOTHING
            )
            is_fresh = any(
                c.changes is Changes.REQUEST and not c.is_guess for c in causes_of(written)
            )
            return history.edited(value, self._place, self._event.step.node) if is_fresh else value
        if not items or isinstance(items[0], Spread | Each):
            # The first message of a history that is out of sight is its system prompt.
            role, content = Literal("system", self._span), Unknown("system", self._span)
            items.insert(0, Map({"role": ready(role), "content": ready(content)}, self._span))
        items[0] = self._inside(items[0], rest, name)
        return Seq(items, as_items(value).causes)

    def _spliced(self, value: Value, cut: ast.Slice, name: str) -> Value:
        start, stop = (
            NOTHING if end is None else self._place.value(end) for end in (cut.lower, cut.upper)
        )
        if self._event.action is Action.DELETE:
            return self._without(value, start, stop)
        if stop is NOTHING and self._event.action is Action.ASSIGN:
            new = self._changed(value, name)
            return (
                new
                if start is NOTHING
                else added(history.sliced(value, NOTHING, start, self._place, self._span), new)
            )
        return value

    def _without(self, value: Value, start: Value, stop: Value) -> Value:
        if isinstance(stop, history.FromEnd):
            return history.newest(value, stop.count, self._place, self._span)
        return history.without_oldest(value, stop, self._place, self._span)

    def _changed(self, value: Value, name: str) -> Value:
        node = self._event.node
        if isinstance(node, ast.AugAssign):
            return self._augmented(value, node, name)
        if self._event.action is Action.CALL and isinstance(node, ast.Call):
            return self._after_call(value, node, name)
        if self._event.action is not Action.ASSIGN:
            return value
        return self.or_else(self._place.value(node), value)

    def or_else(self, new: Value, old: Value | None) -> Value:
        ways = self._ways
        if not ways or old is None or old is NOTHING:
            return only_if(ways, new)
        if new is old:
            return old
        if isinstance(new, Text) and new.items and new.items[0] is old:
            return Text([old, only_if(ways, Text(new.items[1:]))])
        otherwise = (ways[0]._replace(index=1 - min(ways[0].index, 1)),) if len(ways) == 1 else ()
        if not otherwise:
            choice = Way(id(new), 0)
            ways, otherwise = (*ways, choice), (choice._replace(index=1),)
        return either([(ways, new), (otherwise, old)])

    def _augmented(self, value: Value, node: ast.AugAssign, name: str) -> Value:
        more = self._place.value(node.value)
        is_number = any(
            isinstance(each, Const) and type(each.value) in (int, float)
            for each in (more, *options_of(value))
        )
        if is_number or isinstance(node.op, ast.Sub):
            is_counted = self._is_past or any(c.origin is Origin.COUNTER for c in value.causes)
            counter = self._place.cause(Origin.COUNTER, node)._replace(changes=Changes.REQUEST)
            return Unknown(
                name, self._span, [counter] if is_counted and is_number else causes_of(value)
            )
        if isinstance(node.op, ast.BitOr):
            return self._updated(value, more)
        if is_list(value) or is_list(more):
            return self._appended(value, Spread(more), name)
        if self._is_past:
            return Text([value, self._grown(name)])
        return Text([value, self._repeated(more)])

    def _grown(self, name: str) -> Value:
        """What earlier turns added. A registry also grows, but not while it is in use."""
        frame = self._place.frame
        is_in_use = frame.node in frame.run.senders
        causes = []
        is_local = not name.startswith("self.") and frame.anchor is not None
        is_in_use &= is_local or "tool" not in name.lower()
        if is_in_use or GROWS_IN_USE.search(names.words(name)):
            causes = [Cause(Origin.LIVE, Changes.REQUEST, self._span, is_guess=not is_in_use)]
        return Unknown(name, self._span, causes).but(is_grown=is_local)

    def _repeated(self, item: Value) -> Value:
        """Under its conditions, and once for each pass of the loops that the use is not in."""
        item = (
            only_if(self._ways, item)
            if not isinstance(item, Spread)
            else Spread(only_if(self._ways, item.value))
        )
        anchor = self._place.frame.anchor
        for loop in reversed(self._event.step.loops):
            if isinstance(loop.node, ast.For | ast.AsyncFor) and not (
                anchor and anchor.is_in(loop)
            ):
                over = self._place.at(loop).value(loop.node.iter)
                item = history.mapped(item, over, self._place, self._event.node)
        return item

    def _appended(self, value: Value, item: Value, name: str) -> Value:
        items = as_items(value)
        if not self._is_past:
            return Seq([*items.items, self._repeated(item)], items.causes)
        earlier, last = items.items[:-1], items.items[-1] if items.items else NOTHING
        grown = self._grown(name)
        if isinstance(last, Spread) and isinstance(last.value, Unknown):
            grown = last.value.but(causes=(*last.value.causes, *grown.causes))
        else:
            earlier = items.items
        return Seq([*earlier, Spread(grown), *self._lasting_markers(item)], items.causes)

    def _lasting_markers(self, item: Value) -> list[Value]:
        """One that is stored with each new message is still there on every later turn."""
        module = self._place.frame.module
        is_marked = history.MENTIONS_MARKERS.search(module.text_of(self._event.step.node))
        if is_marked and message_of(item) and not REMOVES_MARKERS.search(module.file.text):
            return [Marker(self._span, repeats=True)]
        return []

    def _after_call(self, value: Value, call: ast.Call, name: str) -> Value:
        method = dotted(call.func).rpartition(".")[2]
        place = self._place
        if isinstance(value, Instance | Literal | Text) or (
            isinstance(value, Unknown) and value.is_import
        ):
            return value

        def argument(index: int) -> Value:
            return place.value(call.args[index]) if index < len(call.args) else NOTHING

        if method in APPENDS and (source := self._copied_history()) is not None:
            items = as_items(value)
            is_there = any(getattr(item, "value", None) is source for item in items.items)
            value = items if is_there else Seq([*items.items, Spread(source)], items.causes)
        elif (
            method in APPENDS
            and self._is_past
            and not place.frame.mentions(history.MENTIONS_MARKERS)
        ):
            value = value if isinstance(value, Map) else self._appended(value, NOTHING, name)
        elif (
            method in APPENDS
            and _ends_in_history(value)
            and not place.frame.mentions(history.MENTIONS_MARKERS)
            and not isinstance(call.args[:1] and call.args[0], ast.Dict)
        ):
            pass  # What comes behind a history is new in any case.
        elif method in APPENDS and not isinstance(value, Map):
            for index in range(len(call.args)):
                item = (
                    Spread(argument(index))
                    if method in ("extend", "writelines")
                    else argument(index)
                )
                value = self._appended(value, item, name)
        elif method in ("unshift", "appendleft") and not self._is_past:
            value = self._inserted(value, Const(0), [argument(i) for i in range(len(call.args))])
        elif method == "insert" and not self._is_past:
            value = self._inserted(value, argument(0), [argument(1)])
        elif method == "splice":
            value = self._without(value, argument(0), argument(1))
            if not self._is_past:
                value = self._inserted(
                    value, argument(0), [argument(i) for i in range(2, len(call.args))]
                )
        elif method in ("shift", "popleft") or (
            method == "pop" and getattr(argument(0), "value", None) in (0, 1, 2)
        ):
            value = history.without_oldest(value, Const(1), place, self._span)
        elif method == "sort":
            value = without(value, Origin.UNORDERED)
        elif method == "update" and isinstance(value, Map):
            keywords = {each.arg: place.later(each.value) for each in call.keywords if each.arg}
            value = self._updated(self._updated(value, argument(0)), Map(keywords, self._span))
        elif method in ("set", "setdefault") and isinstance(value, Map):
            value = value.but(rest=(*value.rest, self._repeated(argument(1))))
        return value

    def _copied_history(self) -> Value | None:
        anchor = self._place.frame.anchor
        for loop in self._event.step.loops[:1]:
            if isinstance(loop.node, ast.For | ast.AsyncFor) and not (
                anchor and anchor.is_in(loop)
            ):
                key = (loop.node, "over")
                if key not in self._place.frame.memo:
                    self._place.frame.memo[key] = self._place.at(loop).value(loop.node.iter)
                if history.is_plain_copy(over := self._place.frame.memo[key], self._place):
                    return over
        return None

    def _updated(self, value: Value, more: Value) -> Value:
        if isinstance(value, Map) and isinstance(more, Map):
            return value.but(entries={**value.entries, **more.entries}, rest=value.rest + more.rest)
        return (
            value.but(rest=(*value.rest, more))
            if isinstance(value, Map) and more is not NOTHING
            else value
        )

    def _inserted(self, value: Value, index: Value, new: list[Value]) -> Value:
        items = as_items(value)
        position = index.value if isinstance(index, Const) else None
        at = len(items.items)
        if isinstance(position, int):
            spreads = (i for i, item in enumerate(items.items) if isinstance(item, Spread | Each))
            at = min(position, next(spreads, at))
        guarded = [only_if(self._ways, each) for each in new]
        return Seq([*items.items[:at], *guarded, *items.items[at:]], items.causes) if new else value
