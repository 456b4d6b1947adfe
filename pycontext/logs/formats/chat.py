"""The messages and tools of tracers and frameworks, as OpenAI's chat API has them.

What is in a provider's own shape stays as it is, since the native reader knows those.
"""

import json
from typing import Any

from pycontext.logs.loose_json import Json, decoded, first, listed, present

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


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_call(call: Json) -> Json:
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first(inner, "arguments", "args", "input")
    function = {"name": first(inner, "name", "toolName"), "arguments": as_text(arguments or {})}
    return {"id": first(call, "id", "toolCallId") or "", "type": "function", "function": function}


def tools_of(value: Any) -> list[Json]:
    tools = (each for each in map(decoded, listed(value)) if isinstance(each, dict))
    return list(map(_tool, tools))


def _tool(tool: Json) -> Json:
    schema = first(tool, "parameters", "inputSchema", "parameters_json_schema")
    if "name" not in tool or "input_schema" in tool or tool.get("type", "function") != "function":
        return tool
    function = {"name": tool["name"], "description": tool.get("description")}
    return {"type": "function", "function": present(function | {"parameters": decoded(schema)})}


def messages_of(value: Any) -> list[Json]:
    """Empty unless it is one message, or a list of nothing else."""
    value = decoded(value)
    given = value if isinstance(value, list) else [value]
    if len(given) == 1 and isinstance(given[0], list):  # LangChain sends a batch of one.
        given = given[0]
    found = [_message(each) if isinstance(each, dict) else None for each in map(decoded, given)]
    return [] if None in found else [message for each in found for message in each or ()]


def _message(given: Json) -> list[Json] | None:
    if isinstance(given.get("kwargs"), dict) and isinstance(given.get("id"), list):
        given = {"type": given["id"][-1], **given["kwargs"]}
    kind = str(given.get("role") or given.get("type") or "").lower()
    role = ROLES.get(kind, kind)
    if "role" not in given and role not in ("user", "assistant", "system", "tool"):
        is_item = kind.endswith(("_call", "_output")) or kind in ("reasoning", "item_reference")
        return [given] if is_item else None
    message = present({key: given.get(key) for key in CHAT_KEYS}) | {"role": role}
    extra = given.get("additional_kwargs")
    calls = listed(extra.get("tool_calls") if isinstance(extra, dict) else None)
    calls = calls or listed(message.get("tool_calls"))
    message.pop("tool_calls", None)
    blocks = message.get("parts", message.get("content"))
    if isinstance(blocks, list) and all(isinstance(b, dict) and "type" in b for b in blocks):
        message.pop("parts", None)
        return _from_blocks(message, blocks, calls)
    return [message | ({"tool_calls": list(map(tool_call, calls))} if calls else {})]


def _from_blocks(message: Json, blocks: list[Json], calls: list[Json]) -> list[Json]:
    content, results = [], []
    for block in blocks:
        kind, text = block["type"], first(block, "text", "content")
        if kind in CALLS:
            calls = [*calls, block]
        elif kind in RESULTS:
            result = first(block, "response", "result", "output")
            if isinstance(result, dict) and result.keys() == {"type", "value"}:
                result = result["value"]
            answers = {"role": "tool", "tool_call_id": first(block, "id", "toolCallId") or ""}
            results.append(answers | {"content": as_text("" if result is None else result)})
        elif kind in ("reasoning", "thinking") and isinstance(text, str):
            message["reasoning_content"] = message.get("reasoning_content", "") + text
        elif kind == "text" and "text" not in block:
            content.append({"type": "text", "text": as_text(text or "")})
        else:
            content.append(block)
    is_one_text = len(content) == 1 and content[0].keys() == {"type", "text"}
    message |= {"content": content[0]["text"] if is_one_text else content or ""}
    message |= {"tool_calls": list(map(tool_call, calls))} if calls else {}
    return results + [message] * bool(content or calls or not results)


def as_response(value: Any) -> Json | None:
    """A provider's whole response, or the messages of an answer."""
    value = decoded(value)
    if isinstance(value, dict) and value.keys() & {"choices", "candidates", "output"}:
        return {key: each for key, each in value.items() if not key.startswith("usage")}
    answers = [each for each in messages_of(value) if each.get("role") in ("assistant", "model")]
    return {"choices": [{"message": answers[0]}]} if answers else None
