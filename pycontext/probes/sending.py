"""A logged request as plain chat, which any model can be sent."""

import json

from pycontext.policies.documents import documents_of
from pycontext.policies.messages import (
    Block,
    Message,
    Request,
    as_text,
    calls_of,
    is_system,
    results_of,
    text_of,
    tool_definition,
    tool_name,
)


def as_chat(request: Request, *, shows_tools: bool) -> Request:
    """Only its text. Where a chat template would drop tools and calls, they are spelt out."""
    tools = list(map(_function, request.get("tools") or ()))
    messages: list[Message] = []
    instructions = [{"role": "system", "content": request.get("system")}]
    if tools and not shows_tools:
        listed = "\n".join(json.dumps(each["function"], ensure_ascii=False) for each in tools)
        instructions.append({"role": "system", "content": f"You have these tools:\n{listed}"})
    given = request["messages"]
    first = next((at for at, each in enumerate(given) if not is_system(each)), len(given))
    for message in (*given[:first], *instructions, *given[first:]):
        for new in _plain(message, shows_tools):
            # Many templates take one system message, and then only roles that alternate.
            if messages and new["role"] == "system" != messages[-1]["role"]:
                new["role"] = "user"
            if messages and new["role"] == messages[-1]["role"] in ("system", "user"):
                messages[-1]["content"] += f"\n\n{new['content']}"
            else:
                messages.append(new)
    return {"messages": messages, **({"tools": tools} if tools and shows_tools else {})}


def _function(tool: Block) -> Block:
    inner = tool.get("function") or tool
    schema = inner.get("parameters") or inner.get("input_schema") or {"type": "object"}
    return tool_definition(tool_name(tool), inner.get("description") or "", schema, anthropic=False)


def _plain(message: Message, shows_tools: bool) -> list[Message]:
    found: list[Message] = [
        {"role": "tool", "tool_call_id": each.call_id, "content": text_of(each.content)}
        if shows_tools
        else {"role": "user", "content": f"Result:\n{text_of(each.content)}"}
        for each in results_of(message)
    ]
    role = "system" if is_system(message) else message.get("role")
    text = "\n".join([*documents_of(message, ()), text_of(message.get("content"))])
    calls = [(each.id, each.name, as_text(each.arguments or {})) for each in calls_of(message)]
    if calls and shows_tools:
        made = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id_, name, arguments in calls
        ]
        return [{"role": role, "content": text, "tool_calls": made}]
    text = "\n".join(filter(None, [text, *(f"Calling {name} {given}" for _, name, given in calls)]))
    is_said = role == "assistant" or (text and role in ("system", "user"))
    return [*found, {"role": role, "content": text}] if is_said else found
