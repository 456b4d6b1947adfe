"""Lists, sets and dicts."""

from collections.abc import Container, Iterable
from functools import partial

from pycontext.linter import names, operations
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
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
    Thunk,
    Unknown,
    Value,
    followed,
    for_each_option,
    one_of,
    options_of,
    ready,
)
from pycontext.linter.walks import element_of, of_an_item, with_cause

# Go shuffles a map each time that it is ranged over. Rust seeds each table anew.
HASH_TABLES = {"$map": Changes.REQUEST, "$hashed": Changes.PROCESS}


def is_list(value: Value) -> bool:
    return any(isinstance(option, Seq | Each) for option in options_of(value))


def as_items(value: Value) -> Seq:
    if isinstance(value, Seq):
        return value
    return Seq([] if isinstance(value, Const) else [Spread(value)])


def as_object(value: Value) -> Value:
    """An unknown object that only seemed a list, since it has a method such as `add`."""
    match value:
        case Seq(items=[Spread(value=Unknown() as made), *_]):
            return made
    return value


def concatenate(left: Value, right: Value) -> Value:
    """`+` on two lists or two texts."""
    if is_list(left) or is_list(right):
        return Seq([Spread(left), Spread(right)])
    return Text([left, right])


def hashed(value: Value, kind: str, span: Span) -> Value:
    return with_cause(value, ValueCause(Origin.HASHED, HASH_TABLES[kind], span))


@followed
def as_list(value: Value, span: Span | None = None) -> Value:
    """The value as it is ranged over at `span`. A dict's values stand for its keys too."""

    def ranged(cause: ValueCause) -> ValueCause:
        is_hashed = cause.origin is Origin.HASHED
        return (
            cause._replace(origin=Origin.UNORDERED, span=span or cause.span) if is_hashed else cause
        )

    def values(option: Value) -> Value:
        if span and any(cause.origin is Origin.HASHED for cause in option.causes):
            option = option.but(causes=tuple(map(ranged, option.causes)))
        if not isinstance(option, Map):
            return option
        known = [entry() for entry in option.entries.values()]
        return Seq([*known, *map(Spread, option.rest)], option.causes)

    return for_each_option(value, values)


def unordered(items: Seq, span: Span) -> Value:
    """A set. Its order differs between Python processes, unless it holds only numbers."""
    is_numbers = bool(items.items) and all(isinstance(item, Const) for item in items.items)
    if is_numbers or (len(items.items) == 1 and isinstance(items.items[0], Literal)):
        return items
    return Seq(items.items, [ValueCause(Origin.UNORDERED, Changes.PROCESS, span)])


def merge(parts: Iterable[Value], span: Span) -> Map:
    def optional(choice: Value, key: str, earlier: Thunk) -> Value:
        return one_of([choice.get(key) or NOTHING, earlier()])

    entries: dict[str, Thunk] = {}
    rest: list[Value] = []
    for part in parts:
        if isinstance(part, Map):
            entries |= part.entries
            rest += [*part.rest, *([Seq((), part.causes)] if part.causes else [])]
        elif isinstance(part, Either):
            maps = (option for option in options_of(part) if isinstance(option, Map))
            for key in dict.fromkeys(key for option in maps for key in option.entries):
                entries[key] = Lazy(partial(optional, part, key, entries.get(key, ready(NOTHING))))
        elif part is not NOTHING:
            rest.append(part)
    return Map(entries, span, rest)


def without_keys(value: Value, keys: Container[str]) -> Value:
    def rest(option: Value) -> Value:
        if not isinstance(option, Map):
            return option
        return option.but(entries={k: v for k, v in option.entries.items() if k not in keys})

    return for_each_option(value, rest)


@followed
def nth(value: Value, index: int, span: Span) -> Value:
    if isinstance(value, Either):
        return for_each_option(value, lambda option: nth(option, index, span))
    if isinstance(value, Seq) and -len(value.items) <= index < len(value.items):
        passed = value.items[: index + 1] if index >= 0 else value.items[index:]
        if not any(isinstance(item, Spread | Each) for item in passed):
            return value.items[index]
    lists = (value, *(child.value for child in value.children() if isinstance(child, Spread)))
    if any(isinstance(source, Unknown) and names.is_history(source.path) for source in lists):
        newest = [ValueCause(Origin.INPUT, Changes.REQUEST, span)] if index == -1 else []
        return Unknown(ITEM, span, newest)
    if isinstance(value, Unknown):
        path = ITEM if value.is_item else f"{value.path}.{ITEM}"
        return value.but(path=path, causes=operations.without_order(value.causes))
    if isinstance(value, Text):  # It was split, and any piece may be the one.
        return value
    return Unknown(ITEM, span, of_an_item(value))


def item_by_key(collection: Value, key: Value, span: Span) -> Value:
    """The item under a computed key, which changes as often as the key does."""
    fresh = (cause for cause in key.causes if cause.changes is Changes.REQUEST)
    chosen = [
        c for c in fresh if c.origin is Origin.INPUT or c.is_sure(Origin.RANDOM, Origin.STATE)
    ]
    is_open = (
        isinstance(collection, Map)
        and not collection.entries
        and not any(isinstance(rest, Seq) and rest.items for rest in collection.rest)
    )
    if chosen or is_open:
        return Unknown("", span, [*chosen, *of_an_item(collection)])
    return element_of(as_list(collection), span)
