"""The policies that send fewer or shorter tool definitions."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pycontext.base.errors import InputError
from pycontext.base.repeats import once_for_each_value
from pycontext.policies import frozen
from pycontext.policies.route import Trip
from pycontext.policies.step import Step, require_shape
from pycontext.policies.tool_trimming import first_sentence, trim_tool
from pycontext.shapes import Block, Message, Request, Shape
from pycontext.shapes.anthropic import referenced_tools

LOAD_TOOL = "load_tools"


def called_tools(request: Request) -> list[str]:
    """The names of the tools that were called, in order, and of any that the request requires."""
    shape = require_shape(request)
    names = chain.from_iterable(frozen.each(_called_in, shape, shape.messages(request)))
    return list(dict.fromkeys([*names, *_required_tools(shape, request)]))


def _called_in(shape: Shape, message: Message) -> list[str]:
    return [call.name for call in shape.calls(message)]


def _required_tools(shape: Shape, request: Request) -> list[str]:
    """Those that a tool search returned, or that `tool_choice` names."""
    found = frozen.each(referenced_tools, shape, shape.messages(request))
    return [*chain.from_iterable(found), *(shape.chosen_tools(request) or [])]


def _replace_tools(shape: Shape, request: Request, tools: list[Block]) -> Request:
    """A marker on any of the old tools moves to the last new one that can hold it."""
    markers, bare = shape.markers(*shape.tools(request)), shape.without_markers(tools)
    return shape.with_tools(request, (markers and shape.with_marker(bare, markers)) or bare)


def _trimmed(tools: list[Block]) -> list[Block]:
    """Of a copy, since the caller may change the originals later."""
    return list(map(trim_tool, json.loads(json.dumps(tools))))


class TrimTools(Step):
    """Cuts every description to one sentence, and removes the prose from parameters."""

    def __init__(self) -> None:
        self._by_value = once_for_each_value(_trimmed)

    def rewrite(self, request: Request, trip: Trip) -> Request:
        shape = require_shape(request)
        if not (tools := shape.tools(request)):
            return request
        return shape.with_tools(request, frozen.once(self._trim, shape, tools))

    def _trim(self, _: Shape, tools: list[Block]) -> list[Block]:
        return tools if (trimmed := self._by_value(tools)) == tools else list(trimmed)


@dataclass(frozen=True)
class UsedTools(Step):
    """Keeps only the tools in `names`, and any that this request has called or requires."""

    names: Collection[str]

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not isinstance(self.names, Collection):
            raise InputError(f"names must be a list of tools, not {self.names!r}")

    def rewrite(self, request: Request, trip: Trip) -> Request:
        shape, wanted = require_shape(request), {*self.names, *called_tools(request)}
        tools = shape.tools(request)
        kept = [
            tool for tool in tools if shape.tool_name(tool) in wanted or shape.is_built_in(tool)
        ]
        must_call = shape.chosen_tools(request) is not None
        if len(kept) == len(tools) or (must_call and not shape.without_markers(kept)):
            return request
        return _replace_tools(shape, request, kept)


class ToolsOnDemand(Step):
    """Sends an index in one tool, `load_tools`, and a definition once the model has asked for it.

    Answer a call to it with any text. Every load changes the tools, and so loses the cache once.
    """

    def rewrite(self, request: Request, trip: Trip) -> Request:
        shape = require_shape(request)
        tools = {shape.tool_name(tool): tool for tool in shape.tools(request)}
        indexed = {name: tool for name, tool in tools.items() if not shape.is_built_in(tool)}
        if not indexed or LOAD_TOOL in tools:
            return request
        built_in = list(filter(shape.is_built_in, shape.tools(request)))
        names = []
        for message in shape.messages(request):
            for call in shape.calls(message):
                names += _names_to_load(call.arguments) if call.name == LOAD_TOOL else [call.name]
        names += _required_tools(shape, request)
        loaded = [indexed[name] for name in dict.fromkeys(names) if name in indexed]
        return _replace_tools(shape, request, [_define_index(shape, indexed), *built_in, *loaded])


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
