"""A variable's value at a place, from replaying only the statements that touch it."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pycontext.linter import names
from pycontext.linter.code import history
from pycontext.linter.code.frames import Arguments, Class, Frame, Function, Place
from pycontext.linter.code.mutations import Mutation
from pycontext.linter.code.scope import LAST, Action, Event, Step
from pycontext.linter.code.syntax import SELF, Definition, dotted, expressions, lines_of, name_of
from pycontext.linter.prompt import Cause, Changes, Origin
from pycontext.linter.source import Span
from pycontext.linter.values import (
    Const,
    Either,
    Map,
    Seq,
    Spread,
    Text,
    Thunk,
    Unknown,
    Value,
    element_of,
    for_each_option,
    with_cause,
)

MOST_WRITERS = 8
RUNS_AT_ONCE = r"(?:Promise\.all\w*|gather|create_task|start_soon|\.submit|Thread|[Pp]ool\.map|executor\.map|pMap)\("


def look_up(name: str, place: Place, span: Span, *, from_inside: bool = False) -> Value:
    if name in place.locals:
        return place.locals[name]()
    frame = place.frame
    if name in frame.scope.own:
        return replayed(name, place, frame.arguments.get(name), from_inside=from_inside)

    def outside() -> Value:
        if frame.outer is None:
            return _from_star_import(name, place, span)
        outer = frame.outer
        if isinstance(outer.frame.node, ast.ClassDef) and outer.frame.outer is not None:
            outer = outer.frame.outer
        # A callback runs as part of the function that it is written in.
        is_later = outer.step.order == LAST
        return look_up(name, outer, span, from_inside=is_later or from_inside)

    return replayed(name, place, outside) if name in frame.scope.events else outside()


def _from_star_import(name: str, place: Place, span: Span) -> Value:
    frame = place.frame
    if (name, "*") not in frame.memo:
        frame.memo[name, "*"] = Unknown(name, span).but(is_import=True)
        for event in frame.scope.events.get("*", ()):
            found = frame.run.field(frame.run.imported(event.node, "*", place), name, place, span)
            if not isinstance(found, Unknown) or not found.is_import:
                frame.memo[name, "*"] = found
                break
    return frame.memo[name, "*"]


def replayed(name: str, place: Place, base: Thunk | None, *, from_inside: bool = False) -> Value:
    frame, here = place.frame, place.step
    events = frame.scope.events.get(name, [])
    if not events and base is not None and not frame.scope.functions:
        return base()
    earlier = [e for e in events if e.step.order < here.order or e.action is Action.DEFINE]
    is_simple = not here.arms and not here.loops and not frame.scope.functions
    key = (name, -len(earlier) if is_simple else here.order + 1, place.cap, from_inside)
    if key in frame.memo:
        return frame.memo[key]
    frame.memo[key] = Unknown(name, place.span(here.node))
    possible = [(e, arms) for e in earlier if (arms := e.step.arms_beyond(here)) is not None]
    certain = [i for i, (e, arms) in enumerate(possible) if e.replaces and not arms]
    possible = possible[certain[-1] :] if certain else possible

    # What later statements of the calling loop did on its earlier turns.
    turns = [loop for loop in here.loops if frame.anchor and frame.anchor.is_in(loop)]
    is_fresh = bool(certain and turns) and (
        possible[0][0].step.is_in(turns[-1]) or possible[0][0].step is turns[-1]
    )
    past = (
        []
        if is_fresh
        else [
            e
            for e in events
            if any(e.step.is_in(loop) for loop in turns)
            and (
                e.step.order >= here.order
                or e.action in (Action.CALL, Action.AUGMENT)
                or "cache" in str(e.keys[-1:])
            )
        ]
    )

    value = base() if not certain and base is not None else None
    inner = list(functions_changing(name, place)) if name in frame.scope.own else []

    def after_inner(value: Value | None, until: int) -> Value | None:
        """A callback runs where it is written, or later."""
        if value is None or isinstance(value, Function | Class):
            return value
        due = [each for order, each in inner if order < until]
        inner[:] = [(order, each) for order, each in inner if order >= until]
        return changed_by(value, name, due, frame.memo, key, is_past=from_inside) if due else value

    for event, arms in possible:
        is_ahead = bool(turns) and not event.step.is_in(turns[0]) and event.step is not turns[0]
        if past and not is_ahead:
            value, past = _after_past(value, name, past, place, key), []
        if not event.replaces or _mentions(event.node, name):
            value = after_inner(value, event.step.order)
        at = place.at(event.step).capped(Changes.RUN if is_ahead else _cap_of(name, event))
        if not any(is_false(arm.test, arm.way, place.at(arm.step)) for arm in arms):
            value = _after(
                value, name, event, at, Mutation(event, at, place.ways(arms), is_past=False)
            )
    value = after_inner(_after_past(value, name, past, place, key), LAST)
    frame.memo[key] = result = frame.memo[key] if value is None else value
    return result


def _after_past(
    value: Value | None, name: str, past: list[Event], place: Place, key: object
) -> Value | None:
    for event in _distinct(past) if value is not None and place.frame.run.nodes_left > 0 else ():
        assert value is not None
        place.frame.memo[key] = value
        at = place.at(event.step)
        at = at._replace(locals={name: lambda value=value: value})  # type: ignore[misc]
        ways = place.ways(event.step.arms_beyond(place.step) or ())
        value = _after(
            value, name, event, at, Mutation(event, at, ways, is_past=True), is_past=True
        )
    return value


def _distinct(past: list[Event]) -> list[Event]:
    """On earlier turns, one append is as good as many."""
    first: dict[object, Event] = {}
    for event in past:
        is_call = event.action in (Action.CALL, Action.PASS)
        first.setdefault((dotted(event.node), event.keys) if is_call else event.step.order, event)
    return list(first.values())[:MOST_WRITERS]


def _cap_of(name: str, event: Event) -> Changes:
    """What is set only while it is still unset is set once."""
    for arm in event.step.arms if event.action is Action.ASSIGN else ():
        for test in (arm.test, *expressions(arm.test)) if arm.test is not None else ():
            if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
                subjects, is_unset = [test.operand], arm.way == 0
            elif isinstance(test, ast.Compare) and isinstance(
                test.ops[0], ast.Is | ast.Eq | ast.NotIn
            ):
                subjects, is_unset = [test.left, *test.comparators], arm.way == 0
            else:
                subjects, is_unset = [test], arm.way == 1  # type: ignore[list-item]
            is_kept = name.startswith("self.") or bool(event.keys)
            if is_unset and is_kept and any(dotted(each).startswith(name) for each in subjects):
                return Changes.CONVERSATION
    return Changes.REQUEST


def is_false(test: ast.expr | None, way: int, place: Place) -> bool:
    """Only for a flag that the caller was seen to set."""
    while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, way = test.operand, 1 - way
    if (
        not isinstance(test, ast.Name)
        or test.id not in place.frame.arguments
        or not place.frame.caller
    ):
        return False
    value = place.value(test)
    return isinstance(value, Const) and bool(value.value) == bool(way)


def is_ruled_out(step: Step, place: Place) -> bool:
    return any(is_false(arm.test, arm.way, place.at(arm.step)) for arm in step.arms)


def _after(
    value: Value | None,
    name: str,
    event: Event,
    place: Place,
    mutation: Mutation,
    *,
    is_past: bool = False,
) -> Value:
    run = place.frame.run
    run.visited.add(event.step.node)
    run.nodes_left -= 1
    if run.nodes_left < 0 and value is not None and not event.replaces:
        return value
    if event.replaces:
        new = named(_bound(event, place), name, place)
        if (
            is_past
            and isinstance(value, Const)
            and type(value.value) is int
            and not isinstance(new, Const)
        ):
            return Unknown(name, place.span(event.node), [place.cause(Origin.COUNTER, event.node)])
        if is_past and value is not None and not _mentions(event.node, name):
            return (
                Either([((), value)])
                if isinstance(new, Const | Seq) and not any(new.children())
                else _either(new, value)
            )
        return mutation.or_else(new, value)
    value = Seq([]) if value is None else value
    if event.action is Action.PASS:
        return _after_pass(value, event, place, mutation)
    return mutation.applied_to(value, name)


def _either(new: Value, old: Value) -> Value:
    from pycontext.linter.values import one_of

    return one_of([new, old])


def _mentions(node: ast.AST, name: str) -> bool:
    return any(dotted(each) == name for each in expressions(node))


def _bound(event: Event, place: Place) -> Value:
    node, frame = event.node, place.frame
    if event.action is Action.IMPORT:
        return frame.run.imported(node, event.picks[0], place)
    if isinstance(node, ast.ClassDef):
        return Class(node, place.at(frame.scope.end))
    if event.action is Action.DEFINE and isinstance(node, Definition):
        return Function(
            node,
            place.at(frame.scope.end),
            frame.owner if isinstance(frame.node, ast.ClassDef) else None,
        )
    if event.action is Action.ASSIGN:
        if (rows := history.newest_rows(node, place)) is not None:
            return rows
        value = place.value(node)
        if isinstance(value, Function) and value.node is node:
            value = value.but(outer=place.at(frame.scope.end))
        return picked(value, event.picks, place, place.span(node))
    is_calling = frame.anchor is not None and frame.anchor.is_in(event.step)
    return item_of(node, event.picks, place, is_calling=is_calling)


def item_of(
    over: ast.AST, picks: tuple[str | int, ...], place: Place, *, is_calling: bool
) -> Value:
    """A loop's variable. If the loop makes the calls, its number is a counter."""
    span = place.span(over)
    callee = dotted(over).rpartition(".")[2]
    if callee in ("range()", "count()") or (callee == "enumerate()" and picks[:1] == (0,)):
        return Unknown("[]", span, [place.cause(Origin.COUNTER, over)] if is_calling else [])
    if callee == "enumerate()" or (callee in ("items()", "entries()") and picks[:1] == (1,)):
        picks = picks[1:]
    collection = place.value(over)
    if isinstance(collection, Map):
        collection = Seq(collection.fields())
    element = picked(element_of(collection, span), picks, place, span)
    if is_calling and isinstance(element, Unknown) and not element.causes:
        return element.but(path="")
    return element


def picked(value: Value, picks: Iterable[str | int], place: Place, span: Span) -> Value:
    for pick in picks:
        if isinstance(pick, str):
            value = place.frame.run.field(value, pick, place, span)
        else:
            value = for_each_option(value, lambda option, at=pick: nth(option, at, span))  # type: ignore[misc]
    return value


def nth(value: Value, index: int, span: Span) -> Value:
    if isinstance(value, Seq) and -len(value.items) <= index < len(value.items):
        passed = value.items[: index + 1] if index >= 0 else value.items[index:]
        if all(not item.children() or isinstance(item, Text | Either | Seq) for item in passed):
            return value.items[index]
    lists = (value, *(each.value for each in value.children() if isinstance(each, Spread)))
    if index == -1 and any(isinstance(v, Unknown) and names.is_history(v.path) for v in lists):
        return Unknown("[]", span, [Cause(Origin.INPUT, Changes.REQUEST, span)])
    if isinstance(value, Unknown) and not names.is_history(value.path):
        return value.but(path="[]" if value.path.startswith("[]") else f"{value.path}.[]")
    return Unknown("[]", span)


def named(value: Value, name: str, place: Place) -> Value:
    """A name is the best that is known of a value that comes from out of sight."""
    if isinstance(value, Either):
        return for_each_option(value, lambda option: named(option, name, place))
    known = place.frame.run.templates.known
    if (declared := known.declared(name, place.span(place.step.node))) is not None:
        return Unknown(name, declared.span, [declared])
    if not isinstance(value, Unknown) or value.is_document or value.path.startswith("[]"):
        return value
    if value.is_import and not value.path.endswith(")"):
        return value
    # A timestamp that is taken from something else is that thing's, and stays as it is.
    is_stored = (
        names.words(name) == "timestamp"
        and value.path not in (name, "")
        and not value.path.endswith(")")
    )
    if not value.causes and not is_stored and (cause := known.cause(name, value.span)) is not None:
        return value.but(path=name, causes=(cause.at_most(place.cap),), is_import=False)
    is_telling = names.is_history(name) or names.is_fixed_text(name) or not value.path
    return (
        value.but(path=name, is_import=False)
        if is_telling and not value.path.endswith("?")
        else value
    )


def _after_pass(value: Value, event: Event, place: Place, mutation: Mutation) -> Value:
    call, run = event.node, place.frame.run
    assert isinstance(call, ast.Call)
    if dotted(call.func).endswith("shuffle"):
        return with_cause(value, place.cause(Origin.RANDOM, call))
    if isinstance(value, Text | Const) or re.search(
        r"log|print|console|append|push", dotted(call.func)
    ):
        return value
    callee = place.value(call.func)
    if not isinstance(callee, Function) or len(place.callers()) > 4:
        return value
    given = [place.later(each) for each in call.args]
    given[int(event.picks[0])] = lambda: value
    keywords = {each.arg: place.later(each.value) for each in call.keywords if each.arg}
    inside = run.enter(callee, Arguments(given, keywords, place.span(call)), place.cap)
    inside.frame.caller = place
    parameters = [each.arg for each in callee.node.args.args][callee.owner is not None :]
    name = "".join(parameters[int(event.picks[0]) :][:1])
    events = inside.frame.scope.events.get(name, ())
    if not events or any(each.replaces for each in events):
        return value
    return mutation.or_else(replayed(name, inside, lambda: value), value)


def functions_changing(name: str, place: Place) -> Iterator[tuple[int, Function]]:
    """The inner functions that may change a variable, each with the order of its statement."""
    frame = place.frame
    if not frame.scope.functions:
        return
    lines = frame.module.lines_changing(name.removeprefix(SELF))
    for step, node in frame.scope.functions if lines else ():
        first, last = lines_of(node)
        is_there = step.order < place.step.order or step.node is node
        if is_there and any(first <= line <= last for line in lines):
            scope = frame.module.scope_of(node)
            function = Function(node, place.at(step))
            if name in scope.events and name not in scope.own:
                yield step.order, function
            if scope.functions and name not in scope.own:
                deeper = functions_changing(name, frame.run.enter(function, None, place.cap))
                yield from ((step.order, each) for _, each in deeper)


def changed_by(
    value: Value,
    name: str,
    functions: Iterable[Function],
    memo: dict,
    key: object,
    *,
    is_past: bool,  # type: ignore[type-arg]
) -> Value:
    """With what other functions do to it, whenever it is that they run."""
    for function in islice(functions, MOST_WRITERS):
        run = function.outer.frame.run
        inside = run.enter(function, None, Changes.REQUEST)
        is_called = function.node in run.senders or any(
            f"{name_of(function.node)}(" in each.text
            for each in run.senders.values()
            if name_of(function.node)
        )
        for event in inside.frame.scope.events.get(name, ()):
            memo[key] = before = value
            at = inside.at(event.step).capped(_cap_of(name, event))
            # How often a setter runs is not known, unless the sending function calls it.
            is_set = event.replaces and not _mentions(event.node, name)
            if is_set and not is_called:
                at = at.capped(Changes.CONVERSATION)
            at = at._replace(locals={name: lambda before=before: before})  # type: ignore[misc]
            mutation = Mutation(event, at, inside.ways(event.step.arms), is_past=is_past)
            value = _after(value, name, event, at, mutation, is_past=is_past or event.replaces)
            if _arrives(event, inside.frame):
                value = with_cause(
                    value, Cause(Origin.UNORDERED, Changes.REQUEST, at.span(event.step.node))
                )
    return value


def _arrives(event: Event, frame: Frame) -> bool:
    """Whether it adds to a collection from one of several tasks that run at once."""
    method = dotted(event.node.func).rpartition(".")[2] if isinstance(event.node, ast.Call) else ""
    is_keyed = (
        event.action is Action.ASSIGN
        and len(event.keys) == 1
        and not re.fullmatch(r"\[(?:i|idx|index)]|\w+", str(event.keys[0]))
    )
    if (
        not is_keyed
        and (
            event.action is not Action.CALL
            or method not in ("push", "append", "extend", "set", "update")
        )
        and event.action is not Action.AUGMENT
    ):
        return False
    module, node = frame.module, frame.node
    first = lines_of(node)[0]
    is_async = isinstance(node, ast.AsyncFunctionDef) or getattr(node, "is_async", False)
    if name := name_of(node):
        is_started = re.search(
            rf"{RUNS_AT_ONCE}[^;]{{0,160}}?\b{re.escape(name)}\b", module.file.text
        )
        is_gathered = is_async and re.search(
            rf"(?<!await )(?<!await self\.)(?<!def )\b{re.escape(name)}\(.*\bfor\b",
            module.file.text,
        )
        return bool(is_started or is_gathered)
    ahead = module.file.between(max(first - 1, 1), first)
    waits = is_async and "await" in module.file.between(first, lines_of(event.step.node)[0])
    return bool(
        re.search(r"\.then\(", ahead)
        or (waits and re.search(r"\.(?:map|forEach|flatMap)\(|pMap", ahead))
    )
