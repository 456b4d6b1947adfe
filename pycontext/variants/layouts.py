"""Sections and a traffic shape, for ranking layouts before there is any log."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, read_text
from pycontext.base.yaml_files import keywords, read_yaml
from pycontext.policies import Markers, Request
from pycontext.policies.markers import RulesOf
from pycontext.policies.sizes import tokens
from pycontext.policies.tail import with_tail

HISTORY = "history"
CHANGES = ("never", "deployment", "day", "user", "conversation", "request")
MOST_SECTIONS = 8
MOST_REQUESTS = 5000
MOST_TOKENS = 1_000_000
ORDERS_REPLAYED = 4
START = 1_767_225_600
DAY = 86_400
# Each is one token in the usual vocabularies.
WORDS = [
    "time",
    "year",
    "way",
    "day",
    "thing",
    "world",
    "life",
    "hand",
    "part",
    "place",
    "case",
    "week",
    "point",
    "work",
    "fact",
    "group",
]
Order = tuple[str, ...]


@dataclass(frozen=True)
class Section:
    name: str
    changes: str
    text: str


@dataclass(frozen=True)
class Traffic:
    model: str = ""
    users: int = 10
    conversations: int = 40
    turns: int = 5
    question_tokens: int = 40
    answer_tokens: int = 150
    between_turns: float = 30
    between_conversations: float = 60
    deployments: int = 1
    """The versions that the traffic sees."""


class _Call(NamedTuple):
    time: float
    conversation: int
    turn: int


@dataclass(frozen=True)
class Layouts:
    """What stands ahead of the history is the system prompt. The rest follows the question."""

    sections: dict[str, Section]
    written: Order
    traffic: Traffic

    @classmethod
    def from_yaml(cls, path: StrPath) -> Self:
        document = read_yaml(path)
        try:
            given = keywords("a file of sections", document, ("sections", "traffic"))
            listed = given.get("sections")
            if isinstance(listed, dict):
                listed = [
                    {"name": name, **(each or {})} if isinstance(each, dict | None) else each
                    for name, each in listed.items()
                ]
            if not isinstance(listed, list) or not 1 <= len(listed) <= MOST_SECTIONS:
                raise InputError(f"sections must be a list of 1 to {MOST_SECTIONS}")
            sections = [_section(each, Path(path).parent) for each in listed]
            names = tuple(each.name for each in sections)
            if len(set(names)) < len(names):
                raise InputError("each section needs a name of its own")
            named = {each.name: each for each in sections if each.name != HISTORY}
            return cls(
                named, (*names, *[HISTORY] * (HISTORY not in names)), _traffic(given.get("traffic"))
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @cached_property
    def _calls(self) -> list[_Call]:
        shape = self.traffic
        pairs = itertools.product(range(shape.conversations), range(shape.turns))
        return sorted(
            _Call(c * shape.between_conversations + t * shape.between_turns, c, t) for c, t in pairs
        )

    def _version(self, name: str, call: _Call) -> object:
        shape = self.traffic
        return {
            "never": 0,
            "deployment": int(call.time * shape.deployments // (self._calls[-1].time + 1)),
            "day": int(call.time // DAY),
            "user": call.conversation % shape.users,
            "conversation": call.conversation,
            "request": f"{call.conversation}.{call.turn}",
        }[self.sections[name].changes]

    def orders_worth_a_replay(self) -> list[Order]:
        """The one that is written, the best few by the tokens that repeat, and the worst."""
        shape = self.traffic

        @cache
        def repeated(ahead: frozenset[str], name: str) -> int:
            """What a section saves depends on which stand ahead of it, and not on their order."""
            if HISTORY in ahead:
                return 0
            seen: set[object] = set()
            total = 0
            for call in self._calls:
                key = [self._version(each, call) for each in sorted({*ahead, name} - {HISTORY})]
                key += [call.conversation] * (name == HISTORY)
                size = (
                    call.turn * (shape.question_tokens + shape.answer_tokens)
                    if name == HISTORY
                    else tokens(self.sections[name].text)
                )
                total += size * (tuple(key) in seen)
                seen.add(tuple(key))
            return total

        def saved(order: Order) -> int:
            return sum(repeated(frozenset(order[:at]), name) for at, name in enumerate(order))

        # Of the orders that save the same, the one that is nearest to the written one comes first.
        by_saving: dict[int, Order] = {}
        for order in itertools.permutations(self.written):
            by_saving.setdefault(saved(order), order)
        ranked = [by_saving[each] for each in sorted(by_saving, reverse=True)]
        return list(dict.fromkeys([self.written, *ranked[:ORDERS_REPLAYED], ranked[-1]]))

    def requests(self, order: Order, rules_of: RulesOf) -> list[Request]:
        shape, split = self.traffic, order.index(HISTORY)
        markers = Markers(history=shape.turns > 1, rules_of=rules_of)
        found = []
        for call in self._calls:
            texts = [self._text(name, call) for name in order if name != HISTORY]
            # A marker can stand only at the end of a message or a block.
            fixed = sum(1 for _ in itertools.takewhile(self._is_shared, order[:split]))
            groups = ["\n\n".join(texts[:fixed]), "\n\n".join(texts[fixed:split])]
            messages: list[Any] = [
                {"role": "system", "content": each} for each in groups[:1] if each
            ]
            messages += _history(shape, call)
            request = markers({"model": shape.model, "messages": messages})
            request = _with_personal_text(request, groups[1], has_shared=bool(groups[0]))
            if passing := "\n\n".join(texts[split:]):
                request = with_tail(request, passing, rules_of)
            found.append({"timestamp": START + call.time, "request": request})
        return found

    def _is_shared(self, name: str) -> bool:
        return self.sections[name].changes in ("never", "deployment", "day")

    def _text(self, name: str, call: _Call) -> str:
        """Each version differs from its first character on."""
        section = self.sections[name]
        return (
            section.text
            if section.changes == "never"
            else f"{self._version(name, call)} {section.text}"
        )


def _with_personal_text(request: Request, text: str, *, has_shared: bool) -> Request:
    if not text:
        return request
    first, *rest = request["messages"]
    if not has_shared:
        return {**request, "messages": [{"role": "system", "content": text}, first, *rest]}
    shared = first["content"]
    content = (
        f"{shared}\n\n{text}"
        if isinstance(shared, str)
        else [*shared, {"type": "text", "text": text}]
    )
    return {**request, "messages": [{**first, "content": content}, *rest]}


@cache
def _filler(seed: str, size: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=size))


def _history(shape: Traffic, call: _Call) -> Sequence[dict[str, str]]:
    sizes = (("user", shape.question_tokens), ("assistant", shape.answer_tokens))
    return [
        {"role": role, "content": _filler(f"{call.conversation} {turn} {role}", size)}
        for turn in range(call.turn + 1)
        for role, size in sizes
    ][:-1]


def _section(table: object, folder: Path) -> Section:
    table = {"name": table} if table == HISTORY else table
    given = keywords("a section", table, ("name", "changes", "text", "file", "tokens"))
    name, changes = (
        given.get("name"),
        str(given.get("changes")).lower().removeprefix("per").strip(" -_"),
    )
    if not isinstance(name, str) or not name or "," in name:
        raise InputError(f"a section needs a name without a comma, not {name!r}")
    if name == HISTORY:
        return Section(name, "", "")
    if changes not in CHANGES:
        raise InputError(
            f"{name}: changes must be one of {', '.join(CHANGES)}, not {given.get('changes')!r}"
        )
    if len(given.keys() & {"text", "file", "tokens"}) != 1:
        raise InputError(f"{name} needs just one of text, file and tokens")
    if "tokens" not in given:
        return Section(
            name,
            changes,
            str(given["text"]) if "text" in given else read_text(folder / str(given["file"])),
        )
    if (size := units.tokens(f"{name}: tokens", given["tokens"])) > MOST_TOKENS:
        raise InputError(f"{name}: tokens must be at most {MOST_TOKENS:,}")
    return Section(name, changes, _filler(name, size))


def _traffic(table: object) -> Traffic:
    given = keywords("traffic", table or {}, [each.name for each in fields(Traffic)])
    for key, value in given.items():
        check = (
            units.seconds
            if key.startswith("between")
            else units.tokens
            if key.endswith("tokens")
            else units.count
        )
        given[key] = str(value) if key == "model" else check(f"traffic.{key}", value)
    shape = Traffic(**given)
    if shape.conversations * shape.turns > MOST_REQUESTS:
        raise InputError(f"traffic: conversations times turns must be at most {MOST_REQUESTS:,}")
    if shape.turns * (shape.question_tokens + shape.answer_tokens) > MOST_TOKENS:
        raise InputError(f"traffic: a conversation must have at most {MOST_TOKENS:,} tokens")
    return shape
