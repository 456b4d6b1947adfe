"""Distinguishes a history that is cut or edited on every turn from one changed in batches."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, operations, volatile
from pycontext.linter.code.ages import GOES_BACK, ORDERINGS
from pycontext.linter.code.frames import Arguments, Function, Place
from pycontext.linter.code.positions import FromEnd, counted_back
from pycontext.linter.code.rewrites import rewrites_in
from pycontext.linter.code.scope import Action, Event, Step
from pycontext.linter.languages.syntax import dotted, expressions, name_of
from pycontext.linter.messages import CONTENT_KEYS
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import (
    ITEM,
    LENGTH,
    NOTHING,
    TEST,
    Const,
    Each,
    Either,
    Literal,
    Seq,
    Spread,
    Text,
    Thunk,
    Unknown,
    Value,
    followed,
    for_each_option,
    options_of,
    ready,
    searched,
)
from pycontext.linter.walks import causes_of, drop_causes, literals_in, with_cause

# One that is named for old messages goes by age, and only a limit that is seen makes it rare.
BATCHED = regex(
    r"(?i)(?<!micro)(?<!micro_)(?:compact|condens|compress)(?!\w*(?:old|stale|historical))"
    r"|summar|consolidat|reset|recover|overflow|retry"
)
AFTER_A_FAILURE = regex(r"(?i)recover|overflow|retry|too_?long|context_?length")
ASKS_IF_FULL = regex("should|need|exceed|over|too")
MENTIONS_MARKERS = regex(r"cache_?(?:control|point|breakpoint)", re.IGNORECASE)
SHORTENS = regex(r"(?i:trunc|shorten|clip)\w*\(|(?:slice|substring)\(0, \w|\[: ?\w")
MAY_EDIT = regex(
    rf"ache_?[cC]ontrol|cachePoint|providerOptions|now\(|Date\(\)|time\(\)|uuid|{volatile.AGES}"
)
BLANKED = regex("clear|remov|omit|prun|elid|trunc|hidden|supersed|outdated", re.IGNORECASE)
MAY_CHANGE_OLD = regex(rf"now\(|Date\(|time\(|{BLANKED.pattern}", re.IGNORECASE)
NEWEST_ROWS = regex(
    r"(?:desc\b|DESC\b|order_by\([\"']-|ascending: false)[^;]{0,160}?"
    r"(?:limit\(|LIMIT |take: |\[:)(?![012]\b)|l[rR]ange\([^;\n]*, -(?![12]\b)\w+, -1\)"
)
NEWEST_FIRST = regex(
    r"(?is)^(?=.*reverse ?= ?True|.*\bb\b[^;]* - [^;]*\ba\b)"
    r".*(?:seq|time|created|_at\b|date|histor|\bts\b)"
)
COMPARES_A_TIME = regex(r"(?i)(?:time|_at\b|date|cutoff|\bts\b).* [<>]| [<>].*(?:time|now|cutoff)")
RANKS = regex(r"(?i)score|relevan|similar|overlap|query|words|random")
STOPS_AT_A_BUDGET = regex(r"(?: >=? [\w.]*(?i:budget|max|limit|available)\w*| < 0)\W*break")
A_SIDE_TASK = regex(r"(?:^|_)(?:command|cmd|slash|undo|rewind|extract|title|classify)(?:_|$)")
IS_NO_FIXED_WINDOW = regex(r"(?:\[: ?|slice\(0, )-(?!1\b)|(?:\.length|len\([\w.]*\)) (?:\*|//?) ")
OF_MESSAGES = regex(
    r"(?i)messag|histor|(?:chat|conversation|(?<!re)turn)(?!_?id)|\brole\b|lrange|\"content\""
)
OF_ONE_LENGTH = regex(r"(?:len\([\w.]+\)|\.length) ===? \d")
SENT_KEYS = (*CONTENT_KEYS, "output", "result", "reasoning_content")
# Dropping this many messages, or keeping this share of the limit, only makes room for one turn.
ONE_TURN = 4
NEARLY_ALL = 0.8
# An edit that waits for no more messages than this happens on nearly every turn.
FEW_MESSAGES = 20
# A limit between these is a count of messages that hardly any conversation reaches.
MANY_MESSAGES, FEW_TOKENS = 500, 2001


@lru_cache(maxsize=4096)  # Alternatives share most of their insides.
def has_history(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.is_grown or names.is_history(value.path)
    return any(map(has_history, [value.over] if isinstance(value, Each) else value.children()))


def test_of_content(place: Place, span: Span) -> Value:
    """Whether some message is of a kind. That may become true on any turn."""
    said = ValueCause(Origin.STATE, Changes.REQUEST, span, is_guess=True)
    return Unknown(TEST, span, [said.at_most(place.cap)])


def ends_with_newest(value: Value, search: str) -> bool:
    """Whether a search of it comes to a history's newest messages first."""
    is_reversed = any(cause.origin is Origin.NEWEST_FIRST for cause in value.causes)
    return (is_reversed or search == "findLast") and has_history(value)


def newest_message(span: Span, place: Place) -> Value:
    """The newest of a kind, which is the same for the steps of one turn."""
    asked = ValueCause(Origin.INPUT, Changes.REQUEST, span, is_occasional=True)
    return Unknown(ITEM, span, [asked.at_most(place.cap)])


def is_plain_copy(over: Value, place: Place) -> bool:
    """Whether a loop over a history can only convert it, so that its body need not be read."""
    return has_history(over) and not place.frame.mentions(MAY_EDIT)


def _number(value: Value) -> float | None:
    return (
        value.value if isinstance(value, Const) and isinstance(value.value, int | float) else None
    )


def _tests(step: Step) -> Iterator[tuple[Step, ast.expr]]:
    yield from ((arm.step, arm.test) for arm in step.arms if arm.test is not None)
    yield from ((loop, loop.node.test) for loop in step.loops if isinstance(loop.node, ast.While))


def _limits(place: Place) -> list[Value]:
    """What a size is compared with, on the way to this place."""
    limits: list[Value] = []
    for caller in place.callers():
        for step, node in (
            (s, n) for s, test in _tests(caller.step) for n in (test, *expressions(test))
        ):
            if isinstance(node, ast.Call) and ASKS_IF_FULL.search(dotted(node)):
                limits.append(Unknown(dotted(node), caller.span(node)))
            elif isinstance(node, ast.Compare) and _is_of_the_whole(node):
                sides = [caller.at(step).value(side) for side in (node.left, node.comparators[0])]
                if not any(isinstance(side, FromEnd) for side in sides):
                    limits.append(sides[dotted(node.comparators[0]) != "len()"])
    return [limit for limit in limits if _number(limit) not in range(ONE_TURN)]


def _is_of_the_whole(test: ast.Compare) -> bool:
    """A limit on the length of one message's text says nothing of how long the history is."""
    match test.left:
        case ast.Call(func=ast.Name(id="len"), args=[sized]) | ast.Attribute(sized, "length"):
            if names.last_word(dotted(sized)) in SENT_KEYS:
                return False
    return isinstance(test.ops[0], ORDERINGS)


def _is_near(limit: Value, kept: Value) -> bool:
    if (high := _number(limit)) is not None and (low := _number(kept)) is not None:
        return low >= min(NEARLY_ALL * high, high - 2)
    return isinstance(limit, Unknown) and isinstance(kept, Unknown) and limit.path == kept.path


def _is_batched(place: Place) -> bool:
    """By the name of a function on the way to it, or since it handles a failure."""
    return any(
        BATCHED.search(name_of(caller.frame.node))
        or any(isinstance(arm.step.node, ast.Try) for arm in caller.step.arms)
        or any(
            arm.test and not arm.way and caller.frame.module.has(AFTER_A_FAILURE, arm.test)
            for arm in caller.step.arms
        )
        for caller in place.callers()
    )


def _is_a_backstop(limit: Value) -> bool:
    return (_number(limit) or 0) in range(MANY_MESSAGES, FEW_TOKENS)


def newest(
    value: Value, count: Value, place: Place, span: Span, *, is_guess: bool = False
) -> Value:
    is_batched = _is_batched(place) or not all(_is_near(at, count) for at in _limits(place))
    is_batched = is_batched or _is_a_backstop(count)
    if is_batched or place.cap < Changes.RUN:
        return value
    return operations.newest(value, count, span, is_guess=is_guess or _may_be_rare(place))


def _may_be_rare(place: Place) -> bool:
    """Whether it is for a command or a side task, keeps a share, or also takes the older ones."""
    name = names.words(" ".join(name_of(caller.frame.node) for caller in place.callers()))
    return A_SIDE_TASK.search(name) is not None or place.frame.mentions(IS_NO_FIXED_WINDOW)


def sorted_by(value: Value, span: Span, place: Place, key: Value) -> Value:
    """Sorted newest first, a list's head is a window. Ranked for the request, it is a choice."""
    ordered = drop_causes(value, Origin.UNORDERED, Origin.HASHED)
    if place.frame.module.has(NEWEST_FIRST, place.step.node):
        return with_cause(ordered, ValueCause(Origin.NEWEST_FIRST, Changes.REQUEST, span))
    if not (isinstance(key, Function) and key.outer.frame.module.has(RANKS, key.node)):
        return ordered
    item = ready(Unknown(ITEM, span))
    rank = place.call(key, Arguments([item, item], {}, span, is_complete=False))
    if drawn := [cause for cause in causes_of(rank) if cause.is_sure(Origin.RANDOM)]:
        return with_cause(ordered, drawn[0])
    return _chosen(ordered, operations.derive(TEST, span, rank))


def newest_rows(query: ast.AST, place: Place) -> Value | None:
    """A sliding window in a database query, recognised from the query's text alone."""
    is_query = isinstance(query, ast.Call | ast.Await | ast.Subscript | ast.ListComp)
    if not is_query or not all(
        place.frame.module.has(p, query) for p in (NEWEST_ROWS, OF_MESSAGES)
    ):
        return None
    span = place.span(query)
    return newest(Unknown("history", span), Unknown("", span), place, span)


def without_oldest(value: Value, count: Value, place: Place, span: Span) -> Value:
    """Drops old messages. The window slides if it is cut to a limit, or a few at a time."""
    if isinstance(count, FromEnd):
        return newest(value, count.count, place, span)
    is_edge = any(place.frame.module.has(OF_ONE_LENGTH, test) for _, test in _tests(place.step))
    if not 0 < (_number(count) or 0) <= ONE_TURN or is_edge or _is_batched(place):
        return value
    return operations.newest(value, Unknown("", span), span) if _only_makes_room(place) else value


def _only_makes_room(place: Place) -> bool:
    """Whether it stops at the limit that set it off, so that the next turn sets it off again."""
    limits = [limit for limit in _limits(place) if getattr(limit, "path", "") != LENGTH]
    return (
        bool(limits)
        and not _is_a_backstop(limits[0])
        and all(_is_near(limits[0], limit) and _is_near(limit, limits[0]) for limit in limits)
    )


def newest_that_fit(loop: Step, place: Place) -> Value | None:
    """What a loop collects, if it goes back through a history until a budget is spent."""
    module, span = place.frame.module, place.span(loop.node)
    header = module.file.lines[span.line - 1]
    if not GOES_BACK.search(header) or not module.has(STOPS_AT_A_BUDGET, loop.node):
        return None
    if _is_batched(place) or place.cap < Changes.RUN or not place.frame.mentions(OF_MESSAGES):
        return None
    # Few conversations may reach the budget, so this is only a guess.
    return Unknown("history", span, [ValueCause(Origin.WINDOW, Changes.REQUEST, span, True)])


@followed
def slice_value(value: Value, start: Value, stop: Value, place: Place, span: Span) -> Value:
    if isinstance(value, Either):
        return for_each_option(value, lambda option: slice_value(option, start, stop, place, span))
    if isinstance(value, Literal | Text | Const):
        return value
    if any(cause.origin is Origin.CLOCK for cause in value.causes):
        return operations.apply("slice", value, [start, stop], span)
    starts = options_of(searched(start, 2) if has_history(value) else start)
    start = next((one for one in starts if isinstance(one, FromEnd)), start)
    if isinstance(start, Unknown | Either) and has_history(value):
        start = counted_back(place) or start
    if isinstance(start, FromEnd) and (stop is NOTHING or isinstance(stop, FromEnd)):
        return newest(value, start.count, place, span, is_guess=start.is_worked_out)
    if stop is not NOTHING and any(cause.origin is Origin.NEWEST_FIRST for cause in value.causes):
        return newest(drop_causes(value, Origin.NEWEST_FIRST), stop, place, span)
    first = int(_number(start) or 0)
    if first and stop is NOTHING and _is_repeated(place) and has_history(value):
        return without_oldest(value, start, place, span)
    if isinstance(value, Seq) and not any(
        isinstance(i, Spread | Each) for i in value.items[:first]
    ):
        value = Seq(value.items[first:], value.causes)
    if (last := int(_number(stop) or 0)) in (1, 2):
        return Seq(list(value.children())[:last] or [Unknown(ITEM, span)])
    return value


def _is_repeated(place: Place) -> bool:
    """Whether it is in a `while` loop that makes no call, and is no walk over indices."""
    loops = (loop.node for loop in place.step.loops[-1:] if loop not in place.turns)
    return any(isinstance(loop, ast.While) and not _counts(loop) for loop in loops)


def _counts(loop: ast.While) -> bool:
    match loop.test, loop.body:
        case ast.Compare(left=index), [*_, ast.AugAssign(target, value=ast.Constant(value=1))]:
            return dotted(index) == dotted(target)
    return False


def after_edits(value: Value, place: Place, node: ast.AST) -> Value:
    """The messages that a loop goes through, marked if the function edits them there by age."""
    frame = place.frame
    for rewrite in rewrites_in(frame.run.project, frame.module, frame.node):
        if rewrite.is_at(node):
            at = rewrite.node if rewrite.is_write else rewrite.ages.edge or node
            return mark_edited(value, place, at, is_guess=rewrite.ages.is_by_turn)
    return value


def filtered(items: Value, test: Thunk, place: Place, node: ast.AST) -> Value:
    """A history that is filtered by the time is a window. Its other filters treat it alike."""
    if not has_history(items):
        return _chosen(items, test())
    is_by_time = place.frame.module.has(COMPARES_A_TIME, node) and any(
        cause.is_sure(Origin.CLOCK) and cause.changes is Changes.REQUEST for cause in test().causes
    )
    span = place.span(node)
    return newest(items, Unknown("", span), place, span, is_guess=True) if is_by_time else items


def _chosen(items: Value, test: Value) -> Value:
    """A filter that reads the request keeps other items on each turn."""
    tests = [o for o in options_of(test) if isinstance(o, Unknown) and (o.is_test or o.is_flag)]
    choices = [_choice(option) for option in tests if option.deeper or option.changing]
    return Seq([*map(Spread, choices), Spread(items)]) if choices else items


@followed
def _choice(test: Value) -> Value:
    """Stands for what a filter reads. It adds no text of its own."""
    if not isinstance(test, Unknown):
        return NOTHING
    origins = (Origin.INPUT, Origin.COUNTER, Origin.LIVE, Origin.STATE)
    causes = [c.as_selection() for c in test.causes if c.is_per_request(*origins)]
    return Unknown(TEST, test.span, causes[:1])


def changed_in_loop(value: Value, event: Event, place: Place) -> Value:
    """A loop edits sent messages only if it selects them by age, timestamps or blanks them."""
    step, frame = event.step, place.frame
    is_whole = len(event.keys) == 1 and event.action is Action.ASSIGN
    if not step.loops or not (is_whole or str(event.keys[-1]).lower() in SENT_KEYS):
        return value
    edited = after_edits(value, place, step.node)
    if edited is not value or not frame.module.has(MAY_CHANGE_OLD, step.loops[-1].node):
        return edited
    written = place.value(step.node.value) if isinstance(step.node, ast.Assign) else NOTHING
    clocks = (cause for cause in causes_of(written) if cause.is_sure(Origin.CLOCK))
    if any(clock not in causes_of(value) for clock in clocks):
        return mark_edited(value, place, step.node)
    # A limit on every message's size treats each alike from the first time that it is sent.
    is_blanked = not frame.module.has(SHORTENS, step.node) and any(
        BLANKED.search(literal.text) for literal in literals_in(written, into_maps=True)
    )
    is_guess = is_blanked and not _is_repeated(place)
    return mark_edited(value, place, step.node, is_guess=is_guess) if is_blanked else value


def mark_edited(value: Value, place: Place, node: ast.AST, *, is_guess: bool = False) -> Value:
    if _is_batched(place) or place.frame.mentions(MENTIONS_MARKERS):
        return value
    is_rare = any((_number(limit) or FEW_MESSAGES + 1) > FEW_MESSAGES for limit in _limits(place))
    is_rare = is_rare and not (_is_repeated(place) and _only_makes_room(place))
    cause = place.cause(Origin.EDIT, node)._replace(is_guess=is_guess)
    return value if is_rare else with_cause(value, cause)
