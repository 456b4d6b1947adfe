"""Lays the values of a request out as a prompt, in the order in which a cache sees them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

from pycontext.base.lazy_regex import regex
from pycontext.linter import implied, names, values
from pycontext.linter.messages import CONTENT_KEYS, content_of, has_messages, role_of
from pycontext.linter.prompt import (
    LATENT,
    Branch,
    Join,
    Kind,
    Origin,
    Part,
    Prompt,
    ValueCause,
    can_meet,
    guessed,
    size,
)
from pycontext.linter.settling import settled
from pycontext.linter.source import Span
from pycontext.linter.values import (
    TEST,
    Const,
    Each,
    Either,
    Literal,
    Map,
    Marker,
    Seq,
    Spread,
    Template,
    Text,
    Thunk,
    Unknown,
    Value,
    Way,
    options_of,
    searched,
)
from pycontext.linter.walks import causes_of, walk

MOST_PARTS = 3000
FEW_PARTS = 4
PLAIN = (Kind.TEXT, Kind.DOCUMENT, Kind.VALUE)
MOST_SEARCHES = 400
FARTHEST_CONDITION = 2
DEEPEST_SEARCH = {"system": 6, "": 4, "tools": 4, "messages": 4, "whole": 2}
WORDS = regex(r"\w\w[ :=\n]|[\u3040-\u9fff]{2}")  # Chinese and Japanese have no spaces.
DEEPEST_FIELD = 8
MARKER_KEY = regex(r"cache_?control|cache_?point|prompt_?cache_?breakpoint", re.IGNORECASE)
MARKER_HOLDERS = (
    "providerOptions",
    "providerMetadata",
    "experimental_providerMetadata",
    "additional_kwargs",
)
IDS_OF_CALLS = ("tool_calls", "tool_call_id")
PROVIDERS = ("anthropic", "bedrock", "openrouter")
STRUCTURAL = (Origin.WINDOW, Origin.EDIT, Origin.UNORDERED, Origin.SELECTION)


class Layout:
    def __init__(self, renew: Callable[[], None] | None = None) -> None:
        """Unknown values are searched for only with `renew`, which tops up the search's budget."""
        self._renew = renew
        self.parts: list[Part] = []
        self._searches_left = MOST_SEARCHES
        self._searched: list[Thunk] = []
        self._fixed: dict[tuple[Value, str], tuple[int, list[Part]]] = {}
        self._decided: set[Thunk] = set()
        self._branch: Branch = frozenset()
        self._repeats = False
        self._depth = 0
        self._joins = 0
        self._passes = 0
        """The searches under way that are for a whole text, and not for a piece of one."""
        self._distance = 0
        self._settled = 0
        self._is_picked = False
        """The current part is under a condition that may hold for few of a list's items."""

    def prompt(self, name: str, *, is_open: bool) -> Prompt:
        return Prompt(settled(self.parts, is_open=is_open), is_open, name)

    def add_text(self, value: Value, role: str) -> None:
        start, key = len(self.parts), (value, role)
        if start >= MOST_PARTS:
            return
        # Alternatives repeat the same text many times. If nothing in it changes, its size will do.
        depth, fixed = self._fixed.get(key, (0, None))
        if fixed is not None and depth <= len(self._searched):
            self.parts += [part._replace(branch=self._branch) for part in fixed]
            return
        self._add_text(value, role)
        new = self.parts[start:]
        if len(new) > FEW_PARTS and all(p.kind in PLAIN and not p.causes for p in new):
            self._fixed[key] = len(self._searched), _condensed(new)

    def _add_text(self, value: Value, role: str) -> None:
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
            case _ if role != "tools" and (own := role_of(value)) is not None:
                self._add_message(value, own)
            case _ if (block := value.as_map()) and any(
                key.lower() in CONTENT_KEYS for key in block.entries
            ):
                self._add_fields(block, role)
            case _:
                self._add_pieces(value, role)

    def _search(self, value: Unknown, add: Callable[[Value], None], deepest: int) -> bool:
        """Adds what a wider search finds of the value. False if that says nothing new."""
        deeper, start = value.deeper, len(self.parts)
        is_due = deeper and deeper not in self._searched and len(self._searched) < deepest
        # Each piece of the outermost text gets one search, however long those before it took.
        is_first = bool(self._joins) and len(self._searched) <= self._passes
        if not (deeper and is_due and self._renew and (is_first or self._searches_left > 0)):
            return False
        if is_first:
            self._renew()
        is_pass = not self._joins
        self._passes += is_pass
        self._searches_left -= 1
        self._searched.append(deeper)
        found = deeper()
        is_elsewhere = (
            value.is_argument
            or not isinstance(found, Unknown)
            or found.span.file is not value.span.file
        )
        self._distance += is_elsewhere
        self._settled += value.is_settled
        add(found)
        self._settled -= value.is_settled
        self._distance -= is_elsewhere
        self._searched.pop()
        self._passes -= is_pass
        known, new = set(value.causes), self.parts[start:]
        is_bare = all(part.kind is Kind.VALUE and known.issuperset(part.causes) for part in new)
        if new and is_bare and all(isinstance(option, Unknown) for option in options_of(found)):
            del self.parts[start:]
            return False
        # A wrapper that passes a whole text on is not where that text is put together.
        if add != self.add_messages and (self._joins or value.path.endswith(TEST)):
            self._join(start, value.span)
        return True

    def _add_pieces(self, value: Value, role: str) -> None:
        start, is_text = len(self.parts), isinstance(value, Text | Seq) and len(value.items) > 1
        self._add_causes(value.causes, role)
        self._joins += is_text
        for child in value.children():
            self.add_text(child, role)
        self._joins -= is_text
        inside = self.parts[start:] if is_text and isinstance(value, Text) else []
        if any(part.kind is not Kind.VALUE and WORDS.search(part.text) for part in inside):
            for at, part in enumerate(inside, start):
                if part.causes and not part.is_placed:
                    self.parts[at] = part._replace(is_placed=True)
        if isinstance(value, Text) and value.joins_at is not None:
            self._join(start, value.joins_at, is_pass=value.is_pass)

    def _join(self, start: int, span: Span, *, is_pass: bool = False) -> None:
        """A changing value is reported where it first stands among words."""
        inside = self.parts[start:]
        join = Join(span, size(inside), is_pass) if any(part.causes for part in inside) else None
        for at, part in enumerate(inside, start):
            if join and part.causes:
                moved = {"trail": (*part.trail, join)} if part.is_placed else {"span": span}
                self.parts[at] = part._replace(**moved)

    def add_messages(self, value: Value) -> None:
        match value:
            case Unknown(path=values.TEST):
                pass
            case Unknown():
                if not self._search(value, self.add_messages, DEEPEST_SEARCH["messages"]):
                    self._add_history(value)
            case Either():
                self._add_options(value, self.add_messages)
            case Spread():
                self.add_messages(value.value)
            case Each():
                self._add_converted(value)
            case Seq() if role_of(value) is None:
                self._add_causes(value.causes, "user")
                for item in value.items:
                    self._add_item(item)
            case Template():
                self.add_text(value, "")
            case _:
                self._add_item(value)

    def add_marker_of(self, holder: Value, role: str) -> None:
        if (record := holder.as_map()) is None:
            return
        # A request goes to one provider, which ignores the others' options.
        provider = next(filter(record.entries.__contains__, PROVIDERS), None)
        for key, entry in record.entries.items():
            if MARKER_KEY.fullmatch(key):
                self._add_marker_value(entry(), record.span, role)
            elif key in (*MARKER_HOLDERS, provider):
                self._add_held_marker(entry(), role)
        for rest in record.rest:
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
            # Whatever supplies a marker that is not written out may well count them.
            is_constant = isinstance(value, Unknown) and value.path.rpartition(".")[2].isupper()
            if not (is_constant or isinstance(value, Const) or value.as_map()):
                self.parts[-1] = self.parts[-1]._replace(repeats=False)

    def _add_item(self, item: Value) -> None:
        if isinstance(item, Either):
            self._add_options(item, self._add_item)
        elif isinstance(item, Spread | Each):
            self.add_messages(item)
        elif (role := role_of(item)) is not None:
            self._add_message(item, role)
        else:
            is_system = isinstance(item, Unknown) and "system" in names.words(item.path)
            self.add_text(item, "system" if is_system else "user")

    def _add_message(self, message: Value, role: str) -> None:
        for value in content_of(message):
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
        causes = [cause for cause in history.causes if cause.origin in STRUCTURAL]
        self._add(Kind.HISTORY, "user", history.span, history.path, causes)
        if not self._branch and not self._searched:
            self._renew = None  # What follows the history may change as it likes.
        self.parts[-1] = self.parts[-1]._replace(is_grown=history.is_grown)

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
                    # It may stand in for what a message lacks, or the messages may be new ones.
                    is_history = names.is_history(getattr(loop.over, "path", ""))
                    is_guess = not is_history or (bool(part.branch) and not part.is_placed)
                    # A time from elsewhere was more likely stored with the item.
                    if is_history or cause.span.file_and_line == part.span.file_and_line:
                        edit = ValueCause(Origin.EDIT, cause.changes, part.span, is_guess)
                        self._add_causes([edit], "user")
        calls = filter(None, map(loop.element.get, IDS_OF_CALLS))
        for drawn in (c for c in causes_of(*calls) if c.is_sure(Origin.RANDOM)):
            if names.is_history(getattr(loop.over, "path", "")):
                self._add_causes([ValueCause(Origin.EDIT, drawn.changes, drawn.span, True)], "user")
        self.add_messages(loop.over)
        # Each alternative that holds the list comes by here, and only one of them is sent.
        known = {part.span for part in self.parts if part.kind is Kind.MARKER}
        self.parts += [p for p in inner.parts if p.kind is Kind.MARKER and p.span not in known][:1]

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
        start = len(self.parts)
        if role != "tools" and (own := role_of(block)) is not None:
            self._add_message(block, own or role)
        else:
            self._add_causes(block.causes, role)
            keys = [key for key in block.entries if key.lower() in CONTENT_KEYS]
            if role == "tools" or not keys:
                keys = [key for key in block.entries if _is_sent(key)]
            unnamed = [v for v in block.rest if not any(isinstance(o, Map) for o in options_of(v))]
            for value in (*(block.entries[key]() for key in keys), *unnamed):
                self.add_text(value, role)
            if role != "tools" and not any(key.lower() in CONTENT_KEYS for key in keys):
                # A record may have got here whole only because it is not known which field is read.
                self._doubt(start)
            self.add_marker_of(block, role)
        self._depth -= 1

    def _add_unknown(self, value: Unknown, role: str) -> None:
        is_whole = not self._joins and role != "assistant"
        deepest = DEEPEST_SEARCH.get(role) or is_whole * DEEPEST_SEARCH["whole"]
        is_history = role != "tools" and names.is_history(value.path)
        if not is_history and self._search(
            value, lambda found: self.add_text(found, role), deepest
        ):
            return
        causes = tuple(value.changing)
        if value.path == TEST and not causes:
            return
        if role == "tools":
            causes = implied.among_tools(causes, is_found=not self._depth and value.is_test)
        elif not causes and self.parts and self.parts[-1].kind is Kind.TEXT:
            may_be_new = role == "system" and not self._settled
            causes = implied.by_words(value, self._words_before(), has_headings=may_be_new)
        if is_history:
            windows = [cause for cause in causes if cause.origin is Origin.WINDOW]
            self._add(Kind.HISTORY, role, value.span, value.path, windows)
            self.parts[-1] = self.parts[-1]._replace(is_text=True, is_grown=value.is_grown)
        else:
            is_fixed = value.is_document or role == "tools" or names.is_fixed_text(value.path)
            kind = Kind.DOCUMENT if is_fixed and not causes else Kind.VALUE
            self._add(kind, role, value.span, value.path, causes)
            if value.is_argument and role == "user" and kind is Kind.VALUE:
                self.parts[-1] = self.parts[-1]._replace(is_argument=True)

    def _doubt(self, start: int) -> None:
        self.parts[start:] = [p._replace(causes=guessed(p.causes)) for p in self.parts[start:]]

    def _words_before(self) -> str:
        recent = takewhile(lambda part: part.kind is Kind.TEXT, self.parts[: -FEW_PARTS - 1 : -1])
        return "".join(reversed([part.text for part in recent]))

    def _add_options(self, either: Either, add: Callable[[Value], None], role: str = "") -> None:
        outer, is_picked = self._branch, self._is_picked
        for ways, option in either.options:
            branch = frozenset((way.condition, way.arm) for way in ways)
            if can_meet(outer, branch):
                self._branch = outer | branch
                start = len(self.parts)
                is_decisive = role == "system" or (role == "tools" and not self._depth)
                if is_decisive and not _is_empty(option):
                    self._add_conditions((way for way in ways if way[:2] not in outer), role)
                self._is_picked |= self._repeats and not all(way.holds_for_many for way in ways)
                decided = range(start, len(self.parts))
                add(option)
                is_brief = len(self.parts) <= start + FEW_PARTS
                changes = is_brief and any(part.causes for part in self.parts[start:])
                if changes and any(map(_seems_off, ways)):
                    self._doubt(start)
                for at in decided:
                    self.parts[at] = self.parts[at]._replace(guards=size(self.parts[start:]))
                self._branch, self._is_picked = outer, is_picked

    def _add_conditions(self, ways: Iterable[Way], role: str, *, is_direct: bool = True) -> None:
        for way in ways:
            if way.test is None or way.test in self._decided or self._distance > FARTHEST_CONDITION:
                continue
            self._decided.add(way.test)
            self._searches_left -= 1
            test, start = (
                searched(way.test()) if self._renew and self._searches_left > 0 else way.test(),
                len(self.parts),
            )
            for option in options_of(test):
                if isinstance(option, Unknown) and (cause := implied.by_a_test(option, role)):
                    self._add(Kind.VALUE, role, option.span, "", [cause])
            # An option that is set only under a condition stands for that condition.
            for inner, _ in test.options if is_direct and isinstance(test, Either) else ():
                self._add_conditions(inner, role, is_direct=False)
            if is_direct and way.span is not None:
                self._join(start, way.span)

    def _add_causes(self, causes: Iterable[ValueCause], role: str) -> None:
        for cause in causes:
            if cause.origin not in LATENT:
                self._add(Kind.VALUE, role, cause.span, "", [cause])

    def _add(
        self, kind: Kind, role: str, span: Span, text: str, causes: Sequence[ValueCause] = ()
    ) -> None:
        if role == "tools":  # Tools that come and go with state are a choice of tools.
            is_remote = self._depth and len(self._searched) > 1
            causes = [c for c in causes if c.origin is not Origin.STATE or not is_remote]
            choosing = (Origin.STATE,) if self._depth else (Origin.STATE, Origin.LIVE)
            causes = [c.as_selection() if c.is_per_request(*choosing) else c for c in causes]
        elif role == "system":  # Instructions that are chosen for the request are live.
            causes = [c.as_live() if c.origin is Origin.SELECTION else c for c in causes]
        repeats = self._repeats and not self._is_picked
        is_choice = any(cause.origin is Origin.SELECTION for cause in causes)
        self.parts.append(
            Part(
                kind,
                role,
                span,
                self._branch,
                text,
                tuple(causes),
                repeats,
                distance=self._distance,
                is_placed=is_choice,
            )
        )


def _condensed(parts: list[Part]) -> list[Part]:
    """One part for each kind, in place of them all."""
    kinds: dict[tuple[Kind, str], list[Part]] = {}
    for part in parts:
        kinds.setdefault((part.kind, part.role), []).append(part)
    texts = ((alike[0], dict.fromkeys(part.text for part in alike)) for alike in kinds.values())
    return [first._replace(text="".join(text)) for first, text in texts]


def _lists_in(collection: Value) -> Iterator[Value]:
    """The collection and those that it is made from, without their items."""
    yield collection
    inner = [collection.over] if isinstance(collection, Each) else collection.children()
    for source in inner:
        if not isinstance(collection, Seq) or isinstance(source, Spread | Each):
            yield from _lists_in(source)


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


def _seems_off(way: Way) -> bool:
    """All that is seen of its flag leads the other way, though something unseen may set it."""
    flag = way.test() if way.test else None
    return isinstance(flag, Const) and isinstance(flag.value, bool) and flag.value == bool(way.arm)


def _is_empty(value: Value) -> bool:
    return isinstance(value, Const) or (isinstance(value, Literal) and not value.text.strip())
