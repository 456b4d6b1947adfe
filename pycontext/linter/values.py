"""What is known of a value without running anything. Templates and code both evaluate to these."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from types import MappingProxyType
from typing import Concatenate, NamedTuple, ParamSpec, Self

from pycontext.linter import names
from pycontext.linter.prompt import LATENT, ValueCause
from pycontext.linter.source import Span

P = ParamSpec("P")
HEAVIEST = 4000
WIDEST = 12
# The paths of values that have no name of their own.
ITEM = "[]"
LENGTH = "len()"
SUM = "sum()"
TEST = "?"
ROLE_TEST = "role?"
AGE_TESTS = ("older?", "newer?")
"""Whether a position is before a list's last few, or among them."""
# Above the numbers that a run gives to the conditions in the code.
new_condition = count(1 << 32).__next__


class Value:
    """A value in the analysed program. Immutable."""

    weight = 1
    """The number of leaves, with shared ones counted each time. It bounds the cost of a walk."""
    width = 1
    """The number of alternatives that it stands for."""
    causes: tuple[ValueCause, ...] = ()

    @cached_property
    def number(self) -> int:
        """Names a condition that chooses this value. Unlike an `id`, it is never used again."""
        return new_condition()

    @property
    def changing(self) -> list[ValueCause]:
        return [cause for cause in self.causes if cause.origin not in LATENT]

    def children(self) -> Iterable["Value"]:
        return ()

    def get(self, key: str) -> "Value | None":
        """The field of that name, if it is known to have one."""
        return None

    def as_map(self) -> "Map | None":
        """Its fields, if it is a plain record."""
        return None

    def but(self, **fields: object) -> Self:
        changed = object.__new__(type(self))
        changed.__dict__ = self.__dict__ | fields
        return changed


class Lazy:
    """Most of a program never reaches a prompt, so it is evaluated only when asked for."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute = compute
        self._value: Value | None = None

    def __call__(self) -> Value:
        if self._value is None:
            self._value = NOTHING  # What a value that depends on itself sees.
            self._value = self._compute()
        return self._value


Thunk = Callable[[], Value]


def ready(value: Value) -> Thunk:
    return lambda: value


class Const(Value):
    """A number, a truth value or None."""

    def __init__(self, value: object) -> None:
        self.value = value


NOTHING = Const(None)


class Literal(Value):
    def __init__(self, text: str, span: Span, *, is_file: bool = False) -> None:
        self.text = text
        self.span = span
        self.is_file = is_file

    def span_of(self, index: int, piece: str) -> Span:
        """Where the `piece` at `index` is in the source, whose escapes and indents differ."""
        file = self.span.file
        offset = file.offset_of(self.span) - len(piece)
        for _ in range(self.text.count(piece, 0, index) + 1):
            offset = file.text.find(piece, offset + len(piece) if offset + len(piece) > 0 else 0)
            if offset < 0:
                return self.span
        return file.span_at(offset, piece)

    def cut(self, start: int, end: int) -> "Literal":
        text = self.text[start:end]
        lead = text.partition("\n")[0][:16]
        if start == 0:
            return Literal(text, self.span)
        return Literal(text, self.span_of(start, lead or text[:1]))


class Unknown(Value):
    """A value whose content is not in the source. `path` is its dotted name."""

    is_document = False
    """It was read from a file."""
    is_grown = False
    """It stands for what earlier passes of the calling loop appended."""
    is_packaged = False
    """It is the path of something that ships with the code."""
    is_flag = False
    """It is one of a few constants, between which the conversation switches."""
    is_import = False
    is_settled = False
    """It is worked out once for a conversation, or less often."""
    is_argument = False
    """It comes from a parameter whose callers were not analysed."""
    assigned: Mapping[str, Thunk] = MappingProxyType({})
    deeper: Thunk | None = None
    """What a wider search makes of it. That is costly, and done only where the value matters."""
    pieces: Value | None = None
    """The pieces of a file's path, if it is one."""

    def __init__(self, path: str, span: Span, causes: Iterable[ValueCause] = ()) -> None:
        self.path = path
        self.span = span
        self.causes = tuple(causes)

    @property
    def is_item(self) -> bool:
        return self.path.startswith(ITEM)

    @property
    def is_test(self) -> bool:
        """The result of a comparison or a call, as opposed to a check for presence."""
        return self.path.endswith((TEST, "()"))

    @property
    def is_blank(self) -> bool:
        is_known = self.causes or self.is_document or self.assigned or self.pieces
        return not (is_known or self.is_packaged or self.path.isupper() or self.path.endswith(TEST))

    def get(self, key: str) -> Value | None:
        return self.assigned[key]() if key in self.assigned else None

    def children(self) -> Iterable[Value]:
        return () if self.pieces is None else (self.pieces,)


class _Items(Value):
    def __init__(self, items: Iterable[Value], causes: Iterable[ValueCause] = ()) -> None:
        kept, weight = [], 1
        for item in items:
            if weight + item.weight <= HEAVIEST:
                kept.append(item)
                weight += item.weight
        self.items, self.weight = tuple(kept), weight
        self.causes = tuple(causes)

    def children(self) -> Iterable[Value]:
        return self.items


class Text(_Items):
    """A string, as its pieces."""

    joins_at: Span | None = None
    """Where it is put into a longer text."""
    is_pass = False
    """It is only handed on there."""


class Seq(_Items):
    """A list, a tuple or a set."""


class Spread(Value):
    """The items of one list inside another, like `*items`."""

    def __init__(self, value: Value) -> None:
        self.value = value
        self.weight = value.weight

    def children(self) -> Iterable[Value]:
        return (self.value,)


class Each(Value):
    """One `element` for each item of `over`."""

    def __init__(self, element: Value, over: Value) -> None:
        self.element = element
        self.over = over
        self.weight = element.weight + over.weight

    def children(self) -> Iterable[Value]:
        return self.over, self.element


class Map(Value):
    """A dict, an object, or the keywords that an unknown class was made with."""

    kind = ""
    """The name of that class."""

    def __init__(
        self, entries: Mapping[str, Thunk], span: Span, rest: Iterable[Value] = ()
    ) -> None:
        self.entries = entries
        self.span = span
        self.rest = tuple(rest)
        """The values that were stored under unknown keys."""

    def get(self, key: str) -> Value | None:
        entry = self.entries.get(key) or self.entries.get(key.capitalize())  # As Go spells it.
        return entry and entry()

    def as_map(self) -> "Map":
        return self

    def fields(self) -> list[Value]:
        return [*(entry() for entry in self.entries.values()), *self.rest]


class Way(NamedTuple):
    """One arm of a condition."""

    condition: int
    """Negative if the arms are a function's callers."""
    arm: int
    test: Thunk | None = None
    span: Span | None = None

    @property
    def holds_for_many(self) -> bool:
        """It is taken by all the messages of a role, or by all but the newest."""
        path = getattr(self.test(), "path", "") if self.test else ""
        return path in (ROLE_TEST, AGE_TESTS[bool(self.arm)])


class Either(Value):
    def __init__(self, options: Iterable[tuple[tuple[Way, ...], Value]]) -> None:
        kept: list[tuple[tuple[Way, ...], Value]] = []
        weight = 1
        for option in options:
            if not kept or weight + option[1].weight <= HEAVIEST // 2:
                kept.append(option)
                weight += option[1].weight
        self.options, self.weight = tuple(kept), weight
        self.width = sum(value.width for _, value in self.options)

    def children(self) -> Iterable[Value]:
        return [value for _, value in self.options]

    def get(self, key: str) -> Value | None:
        found = [(ways, value.get(key)) for ways, value in self.options]
        fields = [(ways, field) for ways, field in found if field is not None]
        return either(fields) if fields else None


class Marker(Value):
    """A cache marker that was put on a list's message afterwards."""

    def __init__(self, span: Span, *, repeats: bool) -> None:
        self.span = span
        self.repeats = repeats


class Template(Value):
    """Parsed text whose placeholders may yet be given values."""

    def __init__(self, render: Callable[[Mapping[str, Thunk]], Value]) -> None:
        self.render = render
        self.bindings: Mapping[str, Thunk] = {}

    def children(self) -> Iterable[Value]:
        return (self.render(self.bindings),)


def either(options: Iterable[tuple[tuple[Way, ...], Value]]) -> Value:
    """Joins alternatives. Those with nothing known collapse into one, to bound the cost."""
    kept: list[tuple[tuple[Way, ...], Value]] = []
    blank: list[tuple[tuple[Way, ...], Unknown]] = []
    width = 0
    for ways, value in options:
        if isinstance(value, Unknown) and value.is_blank and not value.deeper:
            blank.append((ways, value))
        elif value is not NOTHING and (
            not kept or width + value.width <= WIDEST * (1 + bool(value.causes))
        ):
            kept.append((ways, value))
            width += value.width
    if blank:
        telling = next((option for option in blank if names.is_history(option[1].path)), blank[0])
        if not kept:
            return telling[1]
        # Each caller's prompt is checked on its own, and needs its own stand-in.
        kept += [option for option in blank if option[0] and option[0][0].condition < 0] or [
            telling
        ]
    if not kept:
        return NOTHING
    return kept[0][1] if len(kept) == 1 and not kept[0][0] else Either(kept)


def one_of(values: Iterable[Value]) -> Value:
    """Any one of them, for a reason that is not known."""
    options = [value for value in values if value is not NOTHING]
    if len(options) <= 1:
        return options[0] if options else NOTHING
    condition = options[0].number
    return either(((Way(condition, index),), value) for index, value in enumerate(options))


def only_if(ways: tuple[Way, ...], value: Value) -> Value:
    return Either([(ways, value)]) if ways else value


def or_else(ways: tuple[Way, ...], new: Value, old: Value | None) -> Value:
    """`new` where the conditions hold, and `old` where they do not. What they share stands once."""
    if not ways or old is None or old is NOTHING:
        return only_if(ways, new)
    if new is old:
        return old
    if isinstance(new, Text) and not new.causes:
        for at, item in enumerate(new.items):
            if old in (item, *(item.items if isinstance(item, Text) and item.joins_at else ())):
                before, after = Text(new.items[:at]), Text(new.items[at + 1 :])
                return Text([*([only_if(ways, before)] if at else []), old, only_if(ways, after)])
    if isinstance(new, Seq) and isinstance(old, Seq) and new.causes == old.causes:
        shared = len(old.items)
        if new.items[:shared] == old.items:
            return Seq([*old.items, Spread(only_if(ways, Seq(new.items[shared:])))], old.causes)
    if len(ways) > 1:
        ways = (*ways, Way(new.number, 0))
    otherwise = ways[-1]._replace(arm=int(not ways[-1].arm))
    return either([(ways, new), ((otherwise,), old)])


def followed(
    operation: Callable[Concatenate[Value, P], Value],
) -> Callable[Concatenate[Value, P], Value]:
    """Makes an operation on an unknown value apply to what a wider search finds, too."""

    def follow(value: Value, /, *more: P.args, **named: P.kwargs) -> Value:
        result = operation(value, *more, **named)
        if not isinstance(value, Unknown) or (deeper := value.deeper) is None:
            return result

        def again() -> Value:
            return for_each_option(deeper(), lambda option: follow(option, *more, **named))

        return result.but(deeper=Lazy(again)) if isinstance(result, Unknown) else result

    return follow


def searched(value: Value, most: int = 6) -> Value:
    """The value after a few wider searches, for an operation that needs its content."""
    left = [most]

    def search(option: Value) -> Value:
        if not isinstance(option, Unknown) or option.deeper is None or left[0] <= 0:
            return option
        left[0] -= 1
        return for_each_option(option.deeper(), search)

    return for_each_option(value, search)


def joined(value: Value, span: Span, *, is_pass: bool = False) -> Value:
    """Notes where a text is put into a longer one. An unknown value has that as its own span."""
    options = list(options_of(value))
    is_text = any(isinstance(option, Text | Template) for option in options)
    is_plain = all(isinstance(o, Text | Template | Literal | Unknown | Const) for o in options)
    return Text([value]).but(joins_at=span, is_pass=is_pass) if is_text and is_plain else value


def for_each_option(value: Value, change: Callable[[Value], Value]) -> Value:
    if not isinstance(value, Either):
        return change(value)
    return either((ways, for_each_option(option, change)) for ways, option in value.options)


def options_of(value: Value) -> Iterator[Value]:
    if isinstance(value, Either):
        for option in value.children():
            yield from options_of(option)
    else:
        yield value
