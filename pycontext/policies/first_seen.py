"""Restores the order and formatting in which JSON was first seen."""

import json
from typing import Any

from pycontext.base.repeats import serialize
from pycontext.shapes import Block, Message, Shape
from pycontext.shapes.shape import reuse_list

MAX_KEYS = 50_000
MAX_VALUES_PER_KEY = 8


class FirstSeen:
    """It never sorts, because the model reads the order of tools and keys."""

    def __init__(self) -> None:
        self._ranks: dict[str, int] = {}
        self._values: dict[object, dict[object, Any]] = {}

    def restore(self, key: object, value: Any) -> Any:
        """The first equal value seen under `key`. Key order and JSON spacing may differ."""
        known = self._values.setdefault(key, {})
        exact = value if isinstance(value, str) else serialize(value) or (repr(value),)
        if exact in known:
            return value
        for first in known.values():
            if _is_equal(first, value):
                return first
        # It keeps a copy, since the caller may change the original later.
        known[exact] = value if isinstance(value, str) else json.loads(json.dumps(value))
        for table, limit in ((known, MAX_VALUES_PER_KEY), (self._values, MAX_KEYS)):
            if len(table) > limit:
                del table[next(iter(table))]
        return value

    def restore_tools(self, shape: Shape, tools: list[Block]) -> list[Block]:
        """A marker stays at its position in the list, whichever tool ends up there."""
        named = [(shape.tool_name(tool), shape.without_markers(tool)) for tool in tools]
        for name, _ in named:
            self._ranks.setdefault(name, len(self._ranks))
        named.sort(key=lambda pair: self._ranks[pair[0]])
        restored = []
        for (name, bare), old in zip(named, tools, strict=True):
            new = (first := self.restore(("tool", name), bare)) | shape.markers(old)
            restored.append(old if first is bare and [*new.items()] == [*old.items()] else new)
        return reuse_list(tools, restored)

    def restore_message(self, shape: Shape, message: Message) -> Message:
        message = shape.map_arguments(message, self._restore_arguments)
        for result in shape.results(message):
            is_json = isinstance(text := result.content, str) and text.startswith(("{", "["))
            if is_json and (first := self.restore(("result", result.call_id), text)) is not text:
                message = shape.with_result(message, result.block, first)
        return message

    def _restore_arguments(self, call_id: Any, arguments: Any) -> Any:
        return self.restore(("call", call_id), arguments)


def _is_equal(one: Any, other: Any) -> bool:
    if not isinstance(one, str) or not isinstance(other, str):
        return bool(one == other)
    try:
        return bool(_parse(one) == _parse(other))
    except (ValueError, RecursionError):
        return False


def _parse(text: str) -> Any:
    """Numbers are kept as they are written, so that 1 is neither 1.0 nor true."""
    return json.loads(text, parse_int=str.encode, parse_float=str.encode)
