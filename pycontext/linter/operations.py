"""Field access, slices and methods, shared by templates, Python and JavaScript."""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from pycontext.base.lazy_regex import regex
from pycontext.linter import clocks, names
from pycontext.linter.prompt import LATENT, Changes, Origin, ValueCause, guessed
from pycontext.linter.source import Span
from pycontext.linter.values import (
    ITEM,
    LENGTH,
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
    followed,
    for_each_option,
    options_of,
    searched,
)
from pycontext.linter.walks import OF_EACH_ITEM, causes_of, drop_causes, of_an_item, with_cause

SHORTEST_WINDOW = 3
MOST_CONDITIONS = 4
OF_A_WHOLE_RECORD = (Origin.INPUT, Origin.LIVE, Origin.STATE, Origin.CLOCK)
AN_EDITOR = "vscode.window"
USAGE = ("usage", "token_usage", "tokenUsage", "total_tokens", "totalTokens")
HAS_A_MANUAL = regex(r"(?i)api|tool|descri|command|spec|schema|skill|doc")
TIME_OF_DAY = "time()"
HOLE = "\0"
ORDERS = regex(r"(?:to_|dict)?sort(?:ed)?(?:_\w+)?|order_by|sort\w+")
MEASURES = frozenset(("len", "length", "size", "count", "sum", "min", "max", "any"))
TRIMS: dict[str, Callable[[str], str]] = {
    "strip": str.strip,
    "trim": str.strip,
    "lstrip": str.lstrip,
    "trimStart": str.lstrip,
    "rstrip": str.rstrip,
    "trimEnd": str.rstrip,
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
    "stripIndent": lambda text: textwrap.dedent(text).strip(),
}


def derive(path: str, span: Span, *sources: Value) -> Unknown:
    """A value computed from `sources`, which changes when any of them does."""
    # A dropped or edited message is a fault of the list, not of a value computed from it.
    kept = (c for c in causes_of(*sources) if c.origin not in (Origin.WINDOW, Origin.EDIT))
    result = Unknown(path, span, kept)
    options = (option for source in sources for option in options_of(source))
    if any(isinstance(option, Unknown) and option.deeper for option in options):
        result.deeper = Lazy(lambda: derive(path, span, *(searched(one, 1) for one in sources)))
    return result


def tested(path: str, span: Span, *sides: Value) -> Value:
    """A test's result. What a list holds depends on the conditions under which it was filled."""
    lists = (option for side in sides for option in options_of(side) if isinstance(option, Seq))
    items = [i.value if isinstance(i, Spread) else i for one in lists for i in one.items]
    grown = [i for i in items if isinstance(i, Unknown) and i.is_grown]
    ways = (w for i in items if isinstance(i, Either) for ways, _ in i.options for w in ways)
    tests = (way.test() for way in islice(ways, MOST_CONDITIONS) if way.test)
    conditions = [test for test in tests if isinstance(test, Unknown) and test.is_test]
    plain = [side for side in sides if not isinstance(side, Map | Seq) or side.causes]
    return drop_causes(derive(path, span, *plain, *grown, *conditions), Origin.UNORDERED)


def without_order(causes: Iterable[ValueCause]) -> tuple[ValueCause, ...]:
    return tuple(c for c in causes if c.origin not in (Origin.UNORDERED, Origin.HASHED))


@followed
def field(value: Value, name: str, span: Span, known: names.Names) -> Value:
    if isinstance(value, Either):
        return for_each_option(value, lambda option: field(option, name, span, known))
    if (found := value.get(name)) is not None:
        return found
    if isinstance(value, Const):
        return value
    if name in MEASURES:
        return measure(value, span)
    if not isinstance(value, Unknown):
        return Unknown(name, span, of_an_item(value))
    path = f"{value.path}.{name}"
    causes = without_order(value.causes)
    if all(cause.is_guess for cause in value.changing):
        # A value with fields is not a number or an id, whatever its name.
        kinds = () if names.is_fixed_text(name) else OF_A_WHOLE_RECORD
        named = _named_field(value, name, span, known)
        guesses = (named,) if named else (cause for cause in causes if cause.origin in kinds)
        causes = (*guesses, *(cause for cause in causes if cause.origin in LATENT))
    result = value.but(path=path, span=span, causes=causes, assigned={}, pieces=None)
    return clocks.after(result, name, [])


def _named_field(holder: Unknown, name: str, span: Span, known: names.Names) -> ValueCause | None:
    # A reply's usage is known by its own name, but a plain `usage` may be a tool's manual.
    if name in USAGE and not (name == "usage" and HAS_A_MANUAL.search(holder.path)):
        return known.cause(name, span)
    is_fixed = holder.is_packaged or (holder.is_import and not holder.path.startswith(AN_EDITOR))
    is_fixed |= name == "context" and holder.path.endswith("runtime")  # LangGraph's, set for a run.
    is_named = holder.path and ITEM not in holder.path
    return known.cause(f"{holder.path}.{name}", span) if is_named and not is_fixed else None


@followed
def measure(value: Value, span: Span) -> Value:
    """A length or a sum. The length of a history is a counter, since it grows on every turn."""
    for source in _unknown_lists(value):
        if source.is_grown or names.is_history(source.path):
            counter = ValueCause(
                Origin.COUNTER, Changes.REQUEST, span, is_guess=not source.is_grown
            )
            return Unknown(LENGTH, span, [counter])
    causes = (cause for source in _lists(value) for cause in source.causes)
    kept = (cause for cause in causes if cause.origin in (*OF_EACH_ITEM, Origin.INPUT))
    return Unknown(LENGTH, span, kept)


def _lists(value: Value) -> list[Value]:
    return [value, *(item.value for item in value.children() if isinstance(item, Spread))]


def _unknown_lists(value: Value) -> list[Unknown]:
    return [source for source in _lists(value) if isinstance(source, Unknown)]


def newest(value: Value, count: Value, span: Span, *, is_guess: bool = False) -> Value:
    """The last `count` items."""
    size = count.value if isinstance(count, Const) else SHORTEST_WINDOW
    if not isinstance(size, int) or size < SHORTEST_WINDOW:
        return Seq([Unknown(ITEM, span)])
    if isinstance(value, Literal | Text):
        return value
    return with_cause(value, ValueCause(Origin.WINDOW, Changes.REQUEST, span, is_guess))


@followed
def join_items(items: Value, separator: Value) -> Value:
    def join(value: Value) -> Value:
        if not isinstance(value, Seq):
            is_history = isinstance(value, Unknown) and names.is_history(value.path)
            return Text([value]) if isinstance(value, Each) or is_history else value
        pieces = [piece for item in value.items for piece in (separator, item)][1:]
        return Text([Seq((), value.causes), *pieces] if value.causes else pieces)

    return for_each_option(items, join)


@followed
def serialise(value: Value, *, is_guess: bool = False) -> Value:
    """The value as JSON or `str` would write it, with every field of a dict."""
    if isinstance(value, Map):
        keys = Literal(" ".join(value.entries), value.span)
        fields = derive("", value.span, value)
        return Text([fields.but(causes=guessed(fields.causes)) if is_guess else fields, keys])
    inner = partial(serialise, is_guess=is_guess)
    if isinstance(value, Seq):
        return Seq(map(inner, value.items), value.causes)
    if isinstance(value, Each):
        return Each(inner(value.element), value.over)
    return for_each_option(value, inner) if isinstance(value, Either) else value


def trim(value: Value, name: str) -> Value:
    """Really trims the text, so that an edit to a prompt's margins is seen to change nothing."""
    if isinstance(value, Literal):
        return value.but(text=TRIMS[name](value.text))
    if not isinstance(value, Text):
        return value
    whole = "".join(item.text if isinstance(item, Literal) else HOLE for item in value.items)
    runs = TRIMS[name](whole).split(HOLE)
    if len(runs) != 1 + sum(not isinstance(item, Literal) for item in value.items):
        return value
    items: list[Value] = []
    for item in value.items:
        if isinstance(item, Literal):
            items.append(item.but(text=runs[0]))
            runs[0] = ""
        else:
            items.append(item)
            del runs[0]
    return Text(items)


def _reverse(value: Value) -> Value:
    if isinstance(value, Seq):
        items = (
            Spread(_reverse(i.value)) if isinstance(i, Spread) else i for i in value.items[::-1]
        )
        return Seq(items, value.causes)
    return for_each_option(value, _reverse) if isinstance(value, Either) else value


def apply(name: str, value: Value, arguments: list[Value], span: Span) -> Value:
    """Applies a method or a filter. An unknown one is assumed to change as its subject does."""
    return _apply(value, name, arguments, span)


@followed
def _apply(value: Value, name: str, arguments: list[Value], span: Span) -> Value:
    if isinstance(value, Either):
        return for_each_option(value, lambda option: _apply(option, name, arguments, span))
    if name in TRIMS and not arguments:
        return trim(value, name)
    if ORDERS.fullmatch(names.words(name)):
        return drop_causes(value, Origin.UNORDERED, Origin.HASHED)
    if name in MEASURES:
        return measure(value, span)
    if name in ("reverse", "reversed", "toReversed"):
        is_history = any(names.is_history(one.path) for one in _unknown_lists(value))
        newest_first = ValueCause(Origin.NEWEST_FIRST, Changes.REQUEST, span)
        return with_cause(_reverse(value), newest_first) if is_history else _reverse(value)
    if name in ("shuffle", "random"):
        return with_cause(value, ValueCause(Origin.RANDOM, Changes.REQUEST, span))
    if isinstance(value, Unknown) and name.endswith("TimeString"):
        return value.but(path=TIME_OF_DAY)
    if isinstance(value, Unknown) and value.path != TIME_OF_DAY:
        return clocks.after(value, name, arguments)
    return value
