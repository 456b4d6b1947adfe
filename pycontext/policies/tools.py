"""The policies that send less of the tools' definitions."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pycontext.base.errors import InputError
from pycontext.policies.history import History
from pycontext.policies.messages import (
    Block,
    Request,
    calls_of,
    is_anthropic,
    markers_of,
    referenced_tools,
    tool_definition,
    tool_name,
    without_markers,
)
from pycontext.policies.tool_trimming import first_sentence, trim_tool

LOAD_TOOL = "load_tools"
ONLY_WITH_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")


def called_tools(request: Request) -> list[str]:
    """In order, with any that the request forces."""
    names = [call.name for message in History(request).messages for call in calls_of(message)]
    return list(dict.fromkeys([*names, *_needed(request)]))


def _needed(request: Request) -> list[str]:
    found = (name for each in request["messages"] for name in referenced_tools(each))
    return [*found, *_chosen(request.get("tool_choice"))]


def _chosen(choice: Any) -> list[str]:
    if not isinstance(choice, dict):
        return []
    allowed = choice.get("allowed_tools")
    return list(map(tool_name, allowed.get("tools", ()) if isinstance(allowed, dict) else [choice]))


def _is_built_in(tool: Block) -> bool:
    """The provider runs or loads it, so its use need not show in the history."""
    return tool.get("type") not in (None, "function", "custom") or bool(tool.get("defer_loading"))


def _with_tools(request: Request, tools: list[Block]) -> Request:
    """A marker that was on any of the old ones goes on the last that can hold it."""
    if not tools:
        return {key: value for key, value in request.items() if key not in ONLY_WITH_TOOLS}
    markers = {key: value for tool in request["tools"] for key, value in markers_of(tool).items()}
    kept = list(without_markers(tools))
    for at in [at for at, tool in enumerate(kept) if not tool.get("defer_loading")][-1:]:
        kept[at] = kept[at] | markers
    return {**request, "tools": kept}


class TrimTools:
    """One sentence for each description, and parameters without prose."""

    def __init__(self) -> None:
        self._last: tuple[str, list[Block]] = ("", [])

    def __call__(self, request: Request) -> Request:
        if not (tools := History(request).request.get("tools")):
            return {**request}
        spelling, trimmed = self._last
        if (given := json.dumps(tools)) != spelling:
            self._last = given, (trimmed := list(map(trim_tool, json.loads(given))))
        return {**request, "tools": list(trimmed)}


@dataclass(frozen=True)
class UsedTools:
    """Only the tools in `names`, and any that this request has called or forces."""

    names: Collection[str]

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not isinstance(self.names, Collection):
            raise InputError(f"names must be a list of tools, not {self.names!r}")

    def __call__(self, request: Request) -> Request:
        wanted = {*self.names, *called_tools(request)}
        tools = request.get("tools") or []
        kept = [tool for tool in tools if tool_name(tool) in wanted or _is_built_in(tool)]
        is_required = request.get("tool_choice") in ("required", {"type": "any"})
        return (
            {**request}
            if len(kept) == len(tools) or (is_required and not kept)
            else _with_tools(request, kept)
        )


class ToolsOnDemand:
    """Sends an index in one tool, `load_tools`, and each definition once it has been asked for.

    Answer a call to it with any text. Each load changes the tools, and so loses the cache once.
    """

    def __call__(self, request: Request) -> Request:
        tools = {tool_name(tool): tool for tool in History(request).request.get("tools") or ()}
        listed = {name: tool for name, tool in tools.items() if not _is_built_in(tool)}
        if not listed or LOAD_TOOL in tools:
            return {**request}
        calls = (call for message in request["messages"] for call in calls_of(message))
        asked = [
            name
            for call in calls
            for name in (_asked(call.arguments) if call.name == LOAD_TOOL else [call.name])
        ]
        names = dict.fromkeys([*(n for n in tools if n not in listed), *asked, *_needed(request)])
        index = _index(listed, anthropic=is_anthropic(request))
        return _with_tools(request, [index, *(tools[name] for name in names if name in tools)])


def _asked(arguments: Any) -> list[str]:
    with suppress(ValueError, TypeError, KeyError):
        names = (json.loads(arguments) if isinstance(arguments, str) else arguments)["names"]
        return (
            [names] if isinstance(names, str) else [each for each in names if isinstance(each, str)]
        )
    return []


def _index(tools: dict[str, Block], *, anthropic: bool) -> Block:
    lines = [
        f"{name}: {first_sentence(str((tool.get('function') or tool).get('description') or ''))}"
        for name, tool in tools.items()
    ]
    names = {"type": "array", "items": {"type": "string"}}
    return tool_definition(
        LOAD_TOOL,
        "\n".join(
            ["Makes tools available, by name. Load one before you call it. They are:", *lines]
        ),
        {"type": "object", "properties": {"names": names}, "required": ["names"]},
        anthropic=anthropic,
    )
