"""The values that an agent's next calls took from tool results, and whether a variant kept them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from pycontext.base.masking import Masker
from pycontext.base.repeats import once_for_each_text, once_for_each_value
from pycontext.base.secret_shapes import find_secrets
from pycontext.policies import frozen
from pycontext.policies.documents import find_documents
from pycontext.policies.values import WORDS, rank_of, readable
from pycontext.shapes import Message, Request, Shape
from pycontext.shapes.shape import as_text
from pycontext.variants.turns import Turn

SHORTEST_VALUE = 3
EXAMPLES, LONGEST_EXAMPLE = 5, 200
# A value is whole unless it runs on into more letters or digits. Some scripts have no spaces.
WORD_CHARACTER = re.compile(r"[A-Za-z\d_]{2}")

_readable = once_for_each_text(readable)


@dataclass(frozen=True)
class Loss:
    """A value that a call used, and the request that no longer held it."""

    value: str
    tool: str
    """The one whose call used the value."""
    file: str
    line: int


@dataclass
class Evidence:
    """One variant's tally."""

    needed: int = 0
    kept: int = 0
    lost: dict[str, Loss] = field(default_factory=dict)
    """The first few values."""


def leaves(arguments: Any) -> Iterator[str]:
    """The texts and numbers in a call's arguments, which may be JSON text."""
    if isinstance(arguments, str) and arguments.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments, parse_float=str, parse_int=str)
    if isinstance(arguments, dict | list):
        for inner in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from leaves(inner)
    elif arguments is not None and not isinstance(arguments, bool):
        yield str(arguments)


def holds(text: str, value: str) -> bool:
    start = text.find(value)
    while start >= 0:
        edges = (start - 1, start + len(value) - 1)
        if not any(edge >= 0 and WORD_CHARACTER.match(text, edge) for edge in edges):
            return True
        start = text.find(value, start + 1)
    return False


def _results_in(shape: Shape, body: Request) -> Iterator[str]:
    """From the newest back."""
    return chain.from_iterable(reversed(frozen.each(_results_of, shape, shape.messages(body))))


def _results_of(shape: Shape, message: Message) -> list[str]:
    return [_readable(shape.text_of(result.content)) for result in shape.results(message)]


_tools_text = once_for_each_value(lambda tools: readable(as_text(tools)))


def _rest_in(shape: Shape, body: Request) -> Iterator[str]:
    """All but the results, from the newest text back."""
    yield from chain.from_iterable(reversed(frozen.each(_rest_of, shape, shape.messages(body))))
    yield _readable(shape.text_of(shape.system(body)))
    yield _tools_text(shape.tools(body))


def _rest_of(shape: Shape, message: Message) -> list[str]:
    if not (rest := shape.without_results(message)):
        return []
    arguments = (leaf for call in shape.calls(rest) for leaf in leaves(call.arguments))
    return list(map(_readable, [shape.text(rest), *arguments, *find_documents(shape, rest)]))


def _absent_from(texts: Iterable[str], values: list[str]) -> list[str]:
    """It reads no further than it must."""
    for text in texts if values else ():
        if any(map(text.__contains__, values)):
            values = [value for value in values if not holds(text, value)]
        if not values:
            break
    return values


def _is_value(word: str) -> bool:
    return len(word) >= SHORTEST_VALUE and rank_of(word) is not None


def find_evidence(shape: Shape, body: Request, answer: Sequence[Message]) -> dict[str, str]:
    """Each value in the answer's calls that only the body's results hold, with the call's tool.

    An argument counts whole if a result has it so. Or else its ids, paths and symbols count.
    """
    calls = [call for message in answer for call in shape.calls(message)]
    if not (results := calls and "\0".join(_results_in(shape, body))):
        return {}
    found = {}
    for call in calls:
        for text in (readable(leaf).strip() for leaf in leaves(call.arguments)):
            if len(text) >= SHORTEST_VALUE and holds(results, text):
                found[text] = call.name
            else:
                words = filter(_is_value, dict.fromkeys(WORDS.findall(text)))
                found |= {word: call.name for word in words if holds(results, word)}
    return {value: found[value] for value in _absent_from(_rest_in(shape, body), list(found))}


def tally_evidence(tallies: Sequence[Evidence], masker: Masker, turn: Turn) -> None:
    if not (needed := turn.is_counted and find_evidence(turn.shape, turn.body, turn.answer)):
        return
    masked = cache(lambda value: _masked(value, turn, masker)[:LONGEST_EXAMPLE])
    for tally, body in zip(tallies, turn.sent, strict=True):
        shape = turn.shape_of(body)
        texts = chain(_results_in(shape, body), _rest_in(shape, body))
        lost = [] if body is turn.body else _absent_from(texts, list(needed))
        tally.needed += len(needed)
        tally.kept += len(needed) - len(lost)
        for value in lost:
            if len(tally.lost) < EXAMPLES and value not in tally.lost:
                tally.lost[value] = Loss(masked(value), needed[value], turn.file, turn.line)


def _masked(value: str, turn: Turn, masker: Masker) -> str:
    """A password looks like any word, so only the text around it can tell."""
    calls = (as_text(call.arguments) for one in turn.answer for call in turn.shape.calls(one))
    for text in chain(_results_in(turn.shape, turn.body), calls) if masker.is_on else ():
        for start, end, kind in find_secrets(text, "paths") if value in text else ():
            if value in text[start:end]:
                return masker.mark(value, kind)
    return masker.text(value)
