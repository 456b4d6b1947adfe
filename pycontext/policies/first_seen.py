"""Restores the order and formatting in which JSON was first seen.

It never sorts, because the model reads the order of tools and keys.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pycontext import _core
from pycontext.base.repeats import serialize
from pycontext.policies import frozen
from pycontext.policies.memory import Memory, digest
from pycontext.policies.sentences import without_clocks
from pycontext.shapes import Block, Message, Shape
from pycontext.shapes.shape import reuse_list

MAX_VALUES_PER_KEY = 8
MAX_MESSAGES = 200_000


def arrange_tools(shape: Shape, tools: list[Block], known: Mapping[str, Block]) -> list[Block]:
    """In the order and spelling of `known`, and then the rest. A marker keeps its position."""
    ranks = {name: rank for rank, name in enumerate(known)}
    places = [index for index, tool in enumerate(tools) if shape.tool_name(tool)]
    named = [(shape.tool_name(tools[at]), shape.without_markers(tools[at])) for at in places]
    named.sort(key=lambda pair: ranks.get(pair[0], len(ranks)))
    arranged = list(tools)
    for at, (name, bare) in zip(places, named, strict=True):
        first = known[name] if known.get(name) == bare else bare
        if serialize(first) != serialize(shape.without_markers(tools[at])):
            arranged[at] = first | shape.markers(tools[at])
    return reuse_list(tools, arranged)


class Spelling(NamedTuple):
    """Of tools as they are sent."""

    serialized: bytes
    digest: int


def spelling_of(shape: Shape, tools: list[Block]) -> Spelling:
    return frozen.once(_spell, shape, tools) if tools else _spell(shape, tools)


def _spell(_: Shape, tools: list[Block]) -> Spelling:
    return Spelling(serialized := serialize(tools) or b"", digest(serialized))


def copy_tools(shape: Shape, tools: list[Block]) -> dict[str, Block]:
    """By name. The caller may change the originals later."""
    copies = json.loads(json.dumps(shape.without_markers(tools), default=str))
    return {shape.tool_name(tool): tool for tool in copies}


class FirstSeen:
    """For the arguments of calls, and for results that are JSON."""

    def __init__(self) -> None:
        self._values = Memory()
        self._as_first_seen: set[int] = set()

    def restore(self, key: list[object], value: Any) -> Any:
        """The first equal value seen under `key`. Key order and JSON spacing may differ."""
        known: list[str] = self._values.get(place := digest(*key)) or []
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        if text in known:
            return value
        for first in known:
            if _is_equal(first, text):
                return first if isinstance(value, str) else json.loads(first)
        known = [*known[1 - MAX_VALUES_PER_KEY :], text]
        self._values.put(place, known, sum(map(len, known)))
        return value

    def restore_messages(
        self, shape: Shape, messages: list[Message], outline: _core.Outline
    ) -> list[Message]:
        if self._as_first_seen.issuperset(spellings := outline.spellings):
            return messages
        if len(self._as_first_seen) > MAX_MESSAGES:
            self._as_first_seen.clear()
        # Ids need not be unique, so a call is also known by its conversation and place.
        asked = (shape.text(message) for message in messages if shape.role(message) == "user")
        restored, question = list(messages), digest(without_clocks(next(asked, "")))
        for index, spelling in enumerate(spellings):
            if spelling not in self._as_first_seen:
                restored[index] = self._restore_message(shape, messages[index], question ^ index)
                if restored[index] is messages[index]:
                    self._as_first_seen.add(spelling)
        return reuse_list(messages, restored)

    def _restore_message(self, shape: Shape, message: Message, place: int) -> Message:
        message = shape.map_arguments(
            message, lambda id_, given: self.restore([0, place, id_], given)
        )
        for result in shape.results(message):
            is_json = isinstance(text := result.content, str) and text.startswith(("{", "["))
            if is_json and (first := self.restore([1, place, result.call_id], text)) is not text:
                message = shape.with_result(message, result.block, first)
        return message


def _is_equal(one: str, other: str) -> bool:
    try:
        return bool(_parse(one) == _parse(other))
    except (ValueError, RecursionError):
        return False


def _parse(text: str) -> Any:
    """Numbers are kept as they are written, so that 1 is neither 1.0 nor true."""
    return json.loads(text, parse_int=str.encode, parse_float=str.encode)
