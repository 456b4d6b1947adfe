"""Lays the values of a request out as a prompt, in the order in which a cache sees them."""

import re
from collections.abc import Callable, Iterable, Iterator

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.prompt import (
    Branch,
    Changes,
    Kind,
    Origin,
    Part,
    Prompt,
    ValueCause,
    can_meet,
    has_kind,
)
from pycontext.linter.source import Span
from pycontext.linter.values import (
    ROLE_TEST,
    Const,
    Each,
    Either,
    Literal,
    Map,
    Marker,
    Seq,
    Spread,
    Template,
    Unknown,
    Value,
    Way,
    options_of,
)
from pycontext.linter.walks import causes_of, walk

MOST_PARTS = 2000
DEEPEST_FIELD = 8
ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "tool": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}
CONTENT_KEYS = ("content", "parts", "text", "source", "data", "template")
MARKER_KEY = regex(r"cache_?control|cache_?point|prompt_?cache_?breakpoint", re.IGNORECASE)
MARKER_HOLDERS = (
    "providerOptions",
    "providerMetadata",
    "experimental_providerMetadata",
    "additional_kwargs",
    "anthropic",
    "bedrock",
    "openrouter",
)
STRUCTURAL = (Origin.WINDOW, Origin.EDIT, Origin.UNORDERED, Origin.SELECTION)


def _role_of(value: Value) -> str:
    """The role in "system", `Role.SYSTEM` and the like. Empty for a role that is not known."""
    for option in options_of(value):
        if isinstance(option, Literal):
            return ROLES.get(option.text.lower(), "")
        if isinstance(option, Unknown):
            return ROLES.get(names.last_word(option.path.removesuffix(".value")), "")
    return ""


def message_of(value: Value) -> tuple[str, list[Value]] | None:
    """The role and the content, if the value has the shape of a message."""
    if isinstance(value, Seq) and len(value.items) == 2 and isinstance(value.items[0], Literal):
        label = value.items[0].text
        if label in ROLES or label == "placeholder":
            return ROLES.get(label, label), [value.items[1]]
    if isinstance(value, Either) or (role := value.get("role")) is None:
        return None
    return _role_of(role), [found for key in CONTENT_KEYS if (found := value.get(key)) is not None]


def has_messages(value: Value, role: str | None = None) -> bool:
    found = (message_of(inner) for inner in walk(value))
    return any(message is not None and role in (None, message[0]) for message in found)


def opens_with_system(value: Value) -> bool:
    """Whether a system message comes before any history. A chat room's notices come later."""
    layout = Layout()
    layout.add_messages(value)
    for index, part in enumerate(layout.parts):
        if part.role == "system":
            before, _ = layout.prompt("", is_open=False).around(index)
            if not has_kind(before, Kind.HISTORY):
                return True
    return False


class Layout:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._branch: Branch = frozenset()
        self._repeats = False
        self._depth = 0
        self._history_outlives_loop = False
        self._is_picked = False
        """The current part is under a condition that may hold for few of a list's items."""
        self._last_argument: int | None = None
        self.has_arguments = False
        """Part of the prompt comes from callers that were not analysed."""

    def prompt(self, name: str, *, is_open: bool) -> Prompt:
        run = Changes.REQUEST if self._history_outlives_loop else Changes.CONVERSATION

        def settled(cause: ValueCause) -> ValueCause:
            return cause._replace(changes=run) if cause.changes is Changes.RUN else cause

        parts = [
            part._replace(causes=tuple(map(settled, part.causes))) if part.causes else part
            for part in self.parts
        ]
        if (index := self._last_argument) is not None and not is_open:
            # Calls must differ somewhere. Only arguments can differ, and this is the last one.
            is_lone = all(p.kind is not Kind.HISTORY and not p.causes for p in parts)
            if is_lone and all(p.kind is not Kind.VALUE for p in parts[index + 1 :]):
                asked = ValueCause(Origin.INPUT, Changes.REQUEST, parts[index].span, is_guess=True)
                parts[index] = parts[index]._replace(causes=(asked,))
        return Prompt(tuple(parts), is_open, name)

    def add_text(self, value: Value, role: str) -> None:
        if len(self.parts) >= MOST_PARTS:
            return
        match value:
            case Literal():
                kind = Kind.DOCUMENT if value.is_file else Kind.TEXT
                part = Part(kind, role, value.span, self._branch, value.text, is_read=value.is_file)
                self.parts.append(part)
            case Unknown():
                self._add_unknown(value, role)
            case Marker():
                marker = Part(Kind.MARKER, role, value.span, self._branch, repeats=value.repeats)
                self.parts.append(marker)
            case Either():
                self._add_options(value, lambda option: self.add_text(option, role), role)
            case Each():
                self._add_each(value, role)
            case Map():
                self._add_fields(value, role)
            case _ if (message := message_of(value)) is not None and role != "tools":
                self._add_message(value, *message)
            case _:
                self._add_causes(value.causes, role)
                for child in value.children():
                    self.add_text(child, role)

    def add_messages(self, value: Value) -> None:
        match value:
            case Unknown():
                self._add_history(value)
            case Either():
                self._add_options(value, self.add_messages)
            case Spread():
                self.add_messages(value.value)
            case Each():
                self._add_converted(value)
            case Seq() if message_of(value) is None:
                self._add_causes(value.causes, "user")
                for item in value.items:
                    self._add_item(item)
            case Template():
                self.add_text(value, "")
            case _:
                self._add_item(value)

    def add_marker_of(self, holder: Value, role: str) -> None:
        if not isinstance(holder, Map):
            return
        for key, entry in holder.entries.items():
            if MARKER_KEY.fullmatch(key):
                self._add_marker_value(entry(), holder.span, role)
            elif key in MARKER_HOLDERS:
                self._add_held_marker(entry(), role)
        for rest in holder.rest:
            self._add_held_marker(rest, role)

    def _add_held_marker(self, value: Value, role: str) -> None:
        if isinstance(value, Either):
            self._add_options(value, lambda option: self._add_held_marker(option, role))
        elif self._depth < DEEPEST_FIELD:
            self._depth += 1
            self.add_marker_of(value, role)
            self._depth -= 1

    def _add_marker_value(self, value: Value, span: Span, role: str) -> None:
        if isinstance(value, Either):
            self._add_options(value, lambda option: self._add_marker_value(option, span, role))
        elif not isinstance(value, Const) or value.value:
            lifetime = value.get("ttl")
            known = "5m" if isinstance(value, Map) and lifetime is None else ""
            self._add(
                Kind.MARKER, role, span, lifetime.text if isinstance(lifetime, Literal) else known
            )

    def _add_item(self, item: Value) -> None:
        if isinstance(item, Either):
            self._add_options(item, self._add_item)
        elif isinstance(item, Spread | Each):
            self.add_messages(item)
        elif (message := message_of(item)) is not None:
            self._add_message(item, *message)
        else:
            is_system = isinstance(item, Unknown) and "system" in names.words(item.path)
            self.add_text(item, "system" if is_system else "user")

    def _add_message(self, message: Value, role: str, content: list[Value]) -> None:
        for value in content:
            if role == "placeholder":
                spans = (
                    inner.span for inner in walk(value) if isinstance(inner, Unknown | Literal)
                )
                for span in list(spans)[:1]:
                    self._add_history(Unknown("history", span, causes_of(value)))
            else:
                self.add_text(value, role or "user")
        self.add_marker_of(message, role)

    def _add_history(self, history: Unknown) -> None:
        # What was written into a stored message stays as it was, whatever it came from.
        drawn = [cause for cause in history.causes if cause.is_sure(Origin.RANDOM)]
        if drawn:
            self._add(Kind.VALUE, "user", history.span, history.path, drawn)
            return
        self.has_arguments |= history.is_argument
        self._history_outlives_loop |= not history.is_grown
        causes = [cause for cause in history.causes if cause.origin in STRUCTURAL]
        self._add(Kind.HISTORY, "user", history.span, history.path, causes)

    def _add_converted(self, loop: Each) -> None:
        """Messages that are converted one by one from a list are treated as that list."""
        if isinstance(loop.over, Seq) and not loop.over.items:
            return
        if isinstance(loop.over, Seq) and not has_messages(loop.over) and _is_bounded(loop.over):
            self._add_causes(loop.over.causes, "user")
            self._add_item(loop.element)
            return
        inner = Layout()
        inner._repeats = not _is_bounded(loop.over)
        inner._add_item(loop.element)
        for part in inner.parts:
            for cause in part.causes:
                is_fresh = cause.is_per_request(Origin.CLOCK, Origin.RANDOM) and not cause.is_guess
                if is_fresh and cause not in causes_of(loop.over):
                    self._add_causes([ValueCause(Origin.EDIT, cause.changes, part.span)], "user")
        self.add_messages(loop.over)
        self.parts += [part for part in inner.parts if part.kind is Kind.MARKER][:1]

    def _add_each(self, loop: Each, role: str) -> None:
        for source in _lists_in(loop.over):
            if isinstance(source, Unknown):
                self._add_unknown(source, role)
            else:
                self._add_causes(source.causes, role)
        repeats, self._repeats = self._repeats, not _is_bounded(loop.over)
        start = len(self.parts)
        self.add_text(loop.element, role)
        if not self._repeats:
            markers = [
                p for p in self.parts[start:] if p.kind is Kind.MARKER and p.branch == self._branch
            ]
            self.parts += markers[:1] * (len(list(loop.over.children())) - 1)
        self._repeats = repeats

    def _add_fields(self, block: Map, role: str) -> None:
        if self._depth >= DEEPEST_FIELD:
            return
        self._depth += 1
        if role != "tools" and (message := message_of(block)) is not None:
            self._add_message(block, message[0] or role, message[1])
        else:
            self._add_causes(block.causes, role)
            keys = [key for key in block.entries if key in CONTENT_KEYS]
            if role == "tools" or not keys:
                keys = [key for key in block.entries if _is_sent(key)]
            unnamed = [v for v in block.rest if not any(isinstance(o, Map) for o in options_of(v))]
            for value in (*(block.entries[key]() for key in keys), *unnamed):
                self.add_text(value, role)
            self.add_marker_of(block, role)
        self._depth -= 1

    def _add_unknown(self, value: Unknown, role: str) -> None:
        self.has_arguments |= value.is_argument
        causes = value.causes
        if role == "tools":
            # Whatever picks or builds tools from the request makes them vary.
            asked = (cause for cause in causes if cause.is_per_request(Origin.INPUT))
            picks = [_as_selection(cause)._replace(span=value.span) for cause in asked]
            seen = (
                c
                for c in causes
                if c.origin is Origin.SELECTION or not (c.is_guess or c.origin is Origin.INPUT)
            )
            causes = (*picks, *(_as_selection(c) if value.is_grown else c for c in seen))
        elif not causes and self.parts and self.parts[-1].kind is Kind.TEXT:
            is_constant = value.path.rpartition(".")[2].isupper() or value.is_document
            label = None if is_constant else names.cause_from_label(self.parts[-1].text, value.span)
            causes = () if label is None else (label,)
        if role != "tools" and names.is_history(value.path):
            self._history_outlives_loop |= not value.is_grown
            windows = [cause for cause in causes if cause.origin is Origin.WINDOW]
            self._add(Kind.HISTORY, role, value.span, value.path, windows)
            self.parts[-1] = self.parts[-1]._replace(is_text=True)
        else:
            is_fixed = value.is_document or role == "tools" or names.is_fixed_text(value.path)
            kind = Kind.DOCUMENT if is_fixed and not causes else Kind.VALUE
            if value.is_argument and role == "user" and kind is Kind.VALUE:
                self._last_argument = len(self.parts)
            self._add(kind, role, value.span, value.path, causes)

    def _add_options(self, either: Either, add: Callable[[Value], None], role: str = "") -> None:
        outer, is_picked = self._branch, self._is_picked
        for ways, option in either.options:
            branch = frozenset((way.condition, way.arm) for way in ways)
            if can_meet(outer, branch):
                if role in ("tools", "system"):
                    self._add_conditions(ways, role)
                self._branch = outer | branch
                self._is_picked |= self._repeats and not all(map(_tests_role, ways))
                add(option)
                self._branch, self._is_picked = outer, is_picked

    def _add_conditions(self, ways: Iterable[Way], role: str) -> None:
        """Text that is there only on some requests changes as often as what decides it."""
        for way in ways:
            test = None if way.test is None else way.test()
            if not isinstance(test, Unknown):
                continue
            causes = test.causes
            if role == "tools":
                origins = (Origin.INPUT, Origin.COUNTER, Origin.LIVE, Origin.RANDOM)
                picks = [_as_selection(cause) for cause in causes if cause.is_per_request(*origins)]
                self._add_causes([pick._replace(span=test.span) for pick in picks[:1]], role)
            else:
                drawn = (cause for cause in causes if cause.is_sure(Origin.RANDOM))
                self._add_causes(drawn, role)

    def _add_causes(self, causes: Iterable[ValueCause], role: str) -> None:
        for cause in causes:
            self._add(Kind.VALUE, role, cause.span, "", [cause])

    def _add(
        self, kind: Kind, role: str, span: Span, text: str, causes: Iterable[ValueCause] = ()
    ) -> None:
        repeats = self._repeats and not self._is_picked
        self.parts.append(Part(kind, role, span, self._branch, text, tuple(causes), repeats))


def _lists_in(collection: Value) -> Iterator[Value]:
    """The collection and those that it is made from, without their items."""
    yield collection
    inner = [collection.over] if isinstance(collection, Each) else collection.children()
    for source in inner:
        if not isinstance(collection, Seq) or isinstance(source, Spread | Each):
            yield from _lists_in(source)


def _tests_role(way: Way) -> bool:
    return way.test is not None and getattr(way.test(), "path", "") == ROLE_TEST


def _is_sent(key: str) -> bool:
    """Whether a tool's field is part of its definition, which is all that the model sees."""
    return (
        re.fullmatch(
            r"execute|handler|func|fn|run|callback|id|cache\w+|provider\w+|metadata|context|client",
            key,
        )
        is None
    )


def _is_bounded(collection: Value) -> bool:
    is_plain_list = isinstance(collection, Seq)
    return is_plain_list and not any(isinstance(i, Spread | Each) for i in collection.children())


def _as_selection(cause: ValueCause) -> ValueCause:
    return cause._replace(origin=Origin.SELECTION)
