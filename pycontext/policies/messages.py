"""The messages of OpenAI's chat API and of Anthropic's, read and changed alike.

Nothing is changed in place. A result shares with its input whatever it leaves as it was.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import Any, NamedTuple

Request = dict[str, Any]
Message = dict[str, Any]
Block = dict[str, Any]
Policy = Callable[[Request], Request]

MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
# Text that is sent once, behind the history, and is not part of the next request.
TRANSIENT = "<current_context>\n"
TRANSIENT_END = "\n</current_context>"
NOTES = "<notes>\n"
NOTES_END = "\n</notes>"


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any


class Result(NamedTuple):
    call_id: str
    content: Any
    block: int | None
    """Its index in the message, or None where it is the whole message."""
    is_flagged: bool


def blocks_of(content: Any) -> list[Block]:
    if isinstance(content, list):
        return [each if isinstance(each, dict) else text_block(str(each)) for each in content]
    return [text_block(content)] if content and isinstance(content, str) else []


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    texts = (block.get("text") for block in blocks_of(content))
    return "\n".join(text for text in texts if isinstance(text, str))


def is_system(message: Message) -> bool:
    return message.get("role") in ("system", "developer")


def calls_of(message: Message) -> Iterator[Call]:
    for call in message.get("tool_calls") or ():
        made = call.get("function") or call.get("custom") or {}
        yield Call(
            call.get("id", ""), made.get("name", ""), made.get("arguments", made.get("input"))
        )
    if made := message.get("function_call"):
        yield Call(made.get("name", ""), made.get("name", ""), made.get("arguments"))
    if isinstance(content := message.get("content"), list):
        for block in blocks_of(content):
            if block.get("type") == "tool_use":
                yield Call(block.get("id", ""), block.get("name", ""), block.get("input"))


def results_of(message: Message) -> list[Result]:
    role, content = message.get("role"), message.get("content")
    if role in ("tool", "function"):
        return [
            Result(message.get("tool_call_id") or message.get("name", ""), content, None, False)
        ]
    if role != "user" or not isinstance(content, list):
        return []
    return [
        Result(block.get("tool_use_id", ""), block.get("content"), at, bool(block.get("is_error")))
        for at, block in enumerate(content)
        if isinstance(block, dict) and block.get("type") == "tool_result"
    ]


def referenced_tools(message: Message) -> list[str]:
    """What a search for tools found. Anthropic refuses a request that lacks one of them."""
    blocks = (block for each in results_of(message) for block in blocks_of(each.content))
    return [each.get("tool_name", "") for each in blocks if each.get("type") == "tool_reference"]


def with_result(message: Message, block: int | None, content: Any) -> Message:
    """A marker inside the old content stays."""
    old = message if block is None else message["content"][block]
    if isinstance(old.get("content"), list) and isinstance(content, str):
        markers = {k: v for each in blocks_of(old["content"]) for k, v in markers_of(each).items()}
        content = [text_block(content) | markers] if markers else content
    if block is None:
        return {**message, "content": content}
    blocks = list(message["content"])
    blocks[block] = {**old, "content": content}
    return {**message, "content": blocks}


def markers_of(holder: Mapping[str, Any]) -> dict[str, Any]:
    return {key: holder[key] for key in MARKER_KEYS if key in holder}


def without_markers(holder: Any) -> Any:
    """Of a request's message, block or tool, or a list of them. The same object if it has none."""
    if isinstance(holder, list):
        bare = [without_markers(each) for each in holder]
        return holder if all(new is old for new, old in zip(bare, holder, strict=True)) else bare
    if not isinstance(holder, dict):
        return holder
    content = holder.get("content")
    if isinstance(content, list) and (bare := without_markers(content)) is not content:
        holder = {**holder, "content": bare}
    if MARKER_KEYS[0] in holder or MARKER_KEYS[1] in holder:
        return {key: value for key, value in holder.items() if key not in MARKER_KEYS}
    return holder


def tool_name(tool: Mapping[str, Any]) -> str:
    inner = tool.get("function") or tool.get("custom") or tool
    return str(inner.get("name") or tool.get("type", "") if isinstance(inner, dict) else "")


def is_anthropic(request: Request) -> bool:
    """By its shape. A request that fits both APIs counts as OpenAI's, unless it is for Claude."""
    tools = request.get("tools") or ()
    if "system" in request or any("input_schema" in tool for tool in tools):
        return True
    if any("function" in tool for tool in tools) or any(map(is_system, request["messages"][:1])):
        return False
    has_blocks = any(each.block is not None for m in request["messages"] for each in results_of(m))
    return has_blocks or str(request.get("model", "")).startswith("claude")


def is_supported(request: Any) -> bool:
    """Bedrock's Converse also has `messages`, but its blocks have no type."""
    messages = request.get("messages") if isinstance(request, dict) else None
    if not isinstance(messages, list) or not all(map(isinstance, messages, repeat(dict))):
        return False
    contents = (request.get("system"), *(each.get("content") for each in messages[:2]))
    return all("type" in block for content in contents for block in blocks_of(content))


def as_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def tool_definition(name: str, description: str, schema: Block, *, anthropic: bool) -> Block:
    if anthropic:
        return {"name": name, "description": description, "input_schema": schema}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}
