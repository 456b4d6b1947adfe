"""The policies that send fewer or shorter tool definitions."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pycontext.base.errors import InputError
from pycontext.policies.history import require_shape
from pycontext.policies.tool_trimming import first_sentence, trim_tool
from pycontext.shapes import Block, Request, Shape
from pycontext.shapes.anthropic import is_deferred, mark_tools, referenced_tools

LOAD_TOOL = "load_tools"


def called_tools(request: Request) -> list[str]:
    """The names of the tools that were called, in order, and of any that the request requires."""
    shape = require_shape(request)
    names = [call.name for message in shape.messages(request) for call in shape.calls(message)]
    return list(dict.fromkeys([*names, *_required_tools(shape, request)]))


def _required_tools(shape: Shape, request: Request) -> list[str]:
    """Those that a tool search returned, or that `tool_choice` names."""
    names = referenced_tools(shape, shape.messages(request))
    if isinstance(choice := request.get("tool_choice"), dict):
        allowed = choice.get("allowed_tools")
        names += map(
            shape.tool_name, allowed.get("tools", ()) if isinstance(allowed, dict) else [choice]
        )
    return names


def _is_built_in(tool: Block) -> bool:
    """The provider runs or loads such a tool, so its use may not show in the history."""
    return tool.get("type") not in (None, "function", "custom") or is_deferred(tool)


def _replace_tools(shape: Shape, request: Request, tools: list[Block]) -> Request:
    """A marker on any of the old tools moves to the last new one that can hold it."""
    markers = shape.markers(*shape.tools(request))
    return shape.with_tools(request, mark_tools(shape.without_markers(tools), markers))


class TrimTools:
    """Cuts every description to one sentence, and removes the prose from parameters."""

    def __init__(self) -> None:
        self._last: tuple[str, list[Block]] = ("", [])

    def __call__(self, request: Request) -> Request:
        shape = require_shape(request)
        if not (tools := shape.tools(request)):
            return {**request}
        last_json, trimmed = self._last
        if (given := json.dumps(tools)) != last_json:
            self._last = given, (trimmed := list(map(trim_tool, json.loads(given))))
        return shape.with_tools(request, tools if trimmed == tools else list(trimmed))


@dataclass(frozen=True)
class UsedTools:
    """Keeps only the tools in `names`, and any that this request has called or requires."""

    names: Collection[str]

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not isinstance(self.names, Collection):
            raise InputError(f"names must be a list of tools, not {self.names!r}")

    def __call__(self, request: Request) -> Request:
        shape, wanted = require_shape(request), {*self.names, *called_tools(request)}
        tools = shape.tools(request)
        kept = [tool for tool in tools if shape.tool_name(tool) in wanted or _is_built_in(tool)]
        must_call = request.get("tool_choice") in ("required", {"type": "any"})
        if len(kept) == len(tools) or (must_call and not kept):
            return {**request}
        return _replace_tools(shape, request, kept)


class ToolsOnDemand:
    """Sends an index in one tool, `load_tools`, and a definition once the model has asked for it.

    Answer a call to it with any text. Every load changes the tools, and so loses the cache once.
    """

    def __call__(self, request: Request) -> Request:
        shape = require_shape(request)
        tools = {shape.tool_name(tool): tool for tool in shape.tools(request)}
        indexed = {name: tool for name, tool in tools.items() if not _is_built_in(tool)}
        if not indexed or LOAD_TOOL in tools:
            return {**request}
        names = [name for name in tools if name not in indexed]
        for message in shape.messages(request):
            for call in shape.calls(message):
                names += _names_to_load(call.arguments) if call.name == LOAD_TOOL else [call.name]
        names += _required_tools(shape, request)
        loaded = [tools[name] for name in dict.fromkeys(names) if name in tools]
        return _replace_tools(shape, request, [_define_index(shape, indexed), *loaded])


def _names_to_load(arguments: Any) -> list[str]:
    with suppress(ValueError, TypeError, KeyError):
        names = (json.loads(arguments) if isinstance(arguments, str) else arguments)["names"]
        names = [names] if isinstance(names, str) else names
        return [name for name in names if isinstance(name, str)]
    return []


def _define_index(shape: Shape, tools: dict[str, Block]) -> Block:
    lines = ["Makes tools available, by name. Load one before you call it. They are:"]
    for name, tool in tools.items():
        lines.append(
            f"{name}: {first_sentence(str(shape.function(tool).get('description') or ''))}"
        )
    names = {"type": "array", "items": {"type": "string"}}
    schema = {"type": "object", "properties": {"names": names}, "required": ["names"]}
    return shape.define_tool(LOAD_TOOL, "\n".join(lines), schema)
