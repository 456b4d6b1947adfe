"""Converts the messages and tools of tracers and frameworks to OpenAI's chat API.

What is in a provider's own shape stays as it is, since the native reader knows those.
"""

import re
from itertools import chain, compress, filterfalse
from typing import Any

from pycontext._core import each
from pycontext.logs.loose_json import Json, decoded, first, listed, present
from pycontext.shapes import CHAT, SHAPES
from pycontext.shapes.chat import write_call, write_result
from pycontext.shapes.shape import Call, as_text

ROLES = {
    "human": "user",
    "humanmessage": "user",
    "ai": "assistant",
    "aimessage": "assistant",
    "aimessagechunk": "assistant",
    "systemmessage": "system",
    "toolmessage": "tool",
}
CHAT_KEYS = ("role", "content", "parts", "name", "tool_calls", "tool_call_id", "reasoning_content")
CALLS = ("tool_call", "tool-call")
RESULTS = ("tool_call_response", "tool-result")
BODY_KEYS = ("system", "instructions", "config", "tool_choice", "response_format")
REDACTED = re.compile(r"__REDACTED__|[\[<]REDACTED[\]>]|redacted-by-litellm|<elided>")
ANSWER_KEYS = {shape.answer_key for shape in SHAPES}
USAGE_KEYS = {key for shape in SHAPES for key in shape.usage_keys}


def tool_call(call: Json) -> Json:
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first(inner, "arguments", "args", "input")
    return write_call(Call(_call_id(call), first(inner, "name", "toolName"), arguments))


def _call_id(holder: Json) -> Any:
    return first(holder, "id", "toolCallId") or ""


def tools_of(value: Any) -> list[Json]:
    return list(filter(None, each(_convert_tool, listed(value)))) if value else []


def _convert_tool(given: Any) -> Json | None:
    if not isinstance(tool := decoded(given), dict):
        return None
    schema = first(tool, "parameters", "inputSchema", "parameters_json_schema")
    if "name" not in tool or "input_schema" in tool or tool.get("type", "function") != "function":
        return tool
    description: Any = tool.get("description")
    converted = CHAT.define_tool(tool["name"], description, decoded(schema))
    return converted | {"function": present(CHAT.function(converted))}


def messages_of(value: Any) -> list[Json]:
    """Empty unless it is one message, or a list of nothing else."""
    value = decoded(value)
    given = value if isinstance(value, list) else [value]
    if len(given) == 1 and isinstance(given[0], list):  # LangChain sends a batch of one.
        given = given[0]
    found = each(_convert_message, given)
    return [] if None in found else list(chain.from_iterable(found))


def _convert_message(item: Any) -> list[Json] | None:
    if not isinstance(given := decoded(item), dict):
        return None
    if isinstance(given.get("kwargs"), dict) and isinstance(given.get("id"), list):
        given = {"type": given["id"][-1], **given["kwargs"]}
    elif given.keys() == {"type", "data"} and isinstance(given["data"], dict):
        given = {"type": given["type"], **given["data"]}
    kind = str(given.get("role") or given.get("type") or "").lower()
    role = ROLES.get(kind, kind)
    if "role" not in given and role not in ("user", "assistant", "system", "tool"):
        is_item = kind.endswith(("_call", "_output")) or kind in ("reasoning", "item_reference")
        return [given] if is_item else None
    message = {key: given[key] for key in CHAT_KEYS if given.get(key) is not None}
    message["role"] = role
    extra = given.get("additional_kwargs")
    calls = listed(extra.get("tool_calls") if isinstance(extra, dict) else None)
    own = message.pop("tool_calls", None)
    calls = calls or listed(own)
    blocks = message.get("parts", message.get("content"))
    if isinstance(blocks, list) and all(
        isinstance(block, dict) and "type" in block for block in blocks
    ):
        message.pop("parts", None)
        return _convert_blocks(message, blocks, calls)
    return [message | ({"tool_calls": list(map(tool_call, calls))} if calls else {})]


def _convert_blocks(message: Json, blocks: list[Json], calls: list[Json]) -> list[Json]:
    content, results = [], []
    # LangChain lists the calls again beside the blocks.
    in_blocks = [first(block, "call_id", "id") for block in blocks]
    calls = [call for call in calls if _call_id(call) not in in_blocks]
    for block in blocks:
        kind, text = block["type"], first(block, "text", "content")
        if kind in CALLS:
            calls = [*calls, block]
        elif kind in RESULTS:
            result = first(block, "response", "result", "output")
            if isinstance(result, dict) and result.keys() == {"type", "value"}:
                result = result["value"]
            results.append(write_result(_call_id(block), as_text("" if result is None else result)))
        elif kind in ("reasoning", "thinking") and isinstance(text, str):
            message["reasoning_content"] = message.get("reasoning_content", "") + text
        elif kind == "text" and "text" not in block:
            content.append(CHAT.text_block(as_text(text or "")))
        else:
            content.append(block)
    is_one_text = len(content) == 1 and content[0].keys() == {"type", "text"}
    message |= {"content": content[0]["text"] if is_one_text else content or ""}
    message |= {"tool_calls": list(map(tool_call, calls))} if calls else {}
    return results + [message] * bool(content or calls or not results)


def is_redacted(messages: list[Json]) -> bool:
    return any(each(_is_redacted, messages))


def _is_redacted(message: Json) -> bool:
    content = message.get("content")
    return isinstance(content, str) and REDACTED.fullmatch(content[:40]) is not None


def _is_offer(message: Json) -> bool:
    """LangChain's handler lists the tools as messages."""
    content = message.get("content") if message.get("role") == "tool" else None
    return isinstance(content, dict) and not content.keys().isdisjoint(("function", "input_schema"))


def request_of(given: Any) -> Json | None:
    """From a body, a list of messages or a text. None if there is no prompt to read."""
    given = decoded(given)
    if isinstance(given, str) and given.strip() and not given.lstrip().startswith(("{", "[")):
        given = {"role": "user", "content": given}
    body = given if isinstance(given, dict) else {}
    if isinstance(body.get("contents"), list):
        return present(
            {key: body.get(key) for key in ("contents", "tools", "systemInstruction", *BODY_KEYS)}
        )
    messages = messages_of(first(body, "messages", "input") or given)
    offered = [message["content"] for message in compress(messages, each(_is_offer, messages))]
    if offered:
        messages = list(filterfalse(_is_offer, messages))
    if not messages or is_redacted(messages):
        return None
    tools = tools_of(first(body, "tools", "functions") or offered)
    return present(
        {key: body.get(key) for key in BODY_KEYS} | {"messages": messages, "tools": tools or None}
    )


def as_response(value: Any) -> Json | None:
    """A provider's response without its usage, or a chat response made of an answer's messages."""
    value = decoded(value)
    if isinstance(value, dict) and value.keys() & ANSWER_KEYS:
        return {key: inner for key, inner in value.items() if key not in USAGE_KEYS}
    answers = [
        message for message in messages_of(value) if message.get("role") in ("assistant", "model")
    ]
    return {"choices": [{"message": answers[0]}]} if answers else None
