"""OpenAI's Chat Completions API."""

from collections.abc import Callable
from typing import Any

from pycontext.shapes.shape import Block, Call, Message, Request, Result, Shape, as_text, reuse_list

BREAKPOINT: Block = {"prompt_cache_breakpoint": {"mode": "explicit"}}
MEDIA_TYPES = ("image_url", "file", "input_audio")


class Chat(Shape):
    endpoint = "/completions"
    answer_key: str | None = "choices"
    marker_keys = tuple(BREAKPOINT)
    function_key = "function"

    def matches(self, body: Request) -> bool:
        """Converse also has `messages`, but its blocks have no type."""
        if not super().matches(body):
            return False
        contents = (body.get("system"), *map(self.content, body["messages"][:2]))
        return all("type" in block for content in contents for block in self.blocks(content))

    def calls(self, message: Message) -> list[Call]:
        calls = []
        for call in message.get("tool_calls") or ():
            inner = call.get("function") or call.get("custom") or {}
            arguments = inner.get("arguments", inner.get("input"))
            calls.append(Call(call.get("id", ""), inner.get("name", ""), arguments))
        if inner := message.get("function_call"):
            calls.append(Call(inner.get("name", ""), inner.get("name", ""), inner.get("arguments")))
        return calls + super().calls(message) if isinstance(message.get("content"), list) else calls

    def map_arguments(self, message: Message, change: Callable[[Any, Any], Any]) -> Message:
        if not (old := message.get("tool_calls")):
            return super().map_arguments(message, change)
        calls = list(old)
        for index, call in enumerate(old):
            if isinstance(inner := call.get("function"), dict) and "arguments" in inner:
                arguments = change(call.get("id"), inner["arguments"])
                if arguments is not inner["arguments"]:
                    calls[index] = {**call, "function": {**inner, "arguments": arguments}}
        return message if reuse_list(old, calls) is old else {**message, "tool_calls": calls}

    def results(self, message: Message) -> list[Result]:
        role, content = message.get("role"), message.get("content")
        if role in ("tool", "function"):
            call_id = message.get("tool_call_id") or message.get("name", "")
            return [Result(call_id, content, None, False)]
        return super().results(message) if role == "user" and isinstance(content, list) else []

    def define_tool(self, name: str, description: str, schema: Block) -> Block:
        return {"type": "function", "function": Shape.define_tool(self, name, description, schema)}


def write_call(call: Call) -> Block:
    function = {"name": call.name, "arguments": as_text(call.arguments or {})}
    return {"id": call.id, "type": "function", "function": function}


def write_result(call_id: str, text: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def write_exchange(call: Call, result: str) -> list[Message]:
    """The messages of one tool call and its result."""
    message = {"role": "assistant", "content": "", "tool_calls": [write_call(call)]}
    return [message, write_result(call.id, result)]
