"""Gives back JSON in the spelling in which it first came."""

import json
from typing import Any

from pycontext.policies.messages import (
    Message,
    markers_of,
    results_of,
    tool_name,
    with_result,
    without_markers,
)

VALUES_KEPT = 50_000
SPELLINGS_KEPT = 8


class FirstSeen:
    """It never sorts: the order of tools and keys is something that a model reads."""

    def __init__(self) -> None:
        self._ranks: dict[str, int] = {}
        self._values: dict[object, list[Any]] = {}

    def value(self, key: object, value: Any) -> Any:
        """Dicts are equal whatever the order of their keys, and so is JSON text here."""
        known = self._values.setdefault(key, [])
        if not isinstance(value, str) or value not in known:
            for each in known:
                if _is_same(each, value):
                    return each
            known[:] = [
                *known[1 - SPELLINGS_KEPT :],
                value if isinstance(value, str) else _copy(value),
            ]
            if len(self._values) > VALUES_KEPT:
                del self._values[next(iter(self._values))]
        return value

    def tools(self, tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A marker stays at its place in the list, whichever tool comes to stand there."""
        named = [(tool_name(tool), without_markers(tool)) for tool in tools]
        for name, _ in named:
            self._ranks.setdefault(name, len(self._ranks))
        named.sort(key=lambda each: self._ranks[each[0]])
        pairs = zip(named, tools, strict=True)
        return [self.value(("tool", name), bare) | markers_of(old) for (name, bare), old in pairs]

    def message(self, message: Message) -> Message:
        if calls := message.get("tool_calls"):
            message = {**message, "tool_calls": list(map(self._call, calls))}
        elif message.get("role") == "assistant" and isinstance(
            blocks := message.get("content"), list
        ):
            message = {**message, "content": list(map(self._block, blocks))}
        for result in results_of(message):
            if isinstance(text := result.content, str) and text.startswith(("{", "[")):
                first = self.value(("result", result.call_id), text)
                message = message if first is text else with_result(message, result.block, first)
        return message

    def _call(self, call: Any) -> Any:
        if not isinstance(function := call.get("function"), dict) or "arguments" not in function:
            return call
        first = self.value(("call", call.get("id")), function["arguments"])
        return (
            call
            if first is function["arguments"]
            else {**call, "function": {**function, "arguments": first}}
        )

    def _block(self, block: Any) -> Any:
        if not isinstance(block, dict) or block.get("type") != "tool_use" or "input" not in block:
            return block
        return {**block, "input": self.value(("call", block.get("id")), block["input"])}


def _copy(value: Any) -> Any:
    """The caller may go on to change its own."""
    return json.loads(json.dumps(value))


def _is_same(one: Any, other: Any) -> bool:
    if not isinstance(one, str) or not isinstance(other, str):
        return bool(one == other)
    try:
        # Numbers stay as they are written, so that 1 is neither 1.0 nor true.
        first, second = (
            json.loads(t, parse_int=_digits, parse_float=_digits) for t in (one, other)
        )
    except (ValueError, RecursionError):
        return False
    return bool(first == second)


def _digits(text: str) -> tuple[str]:
    return (text,)
