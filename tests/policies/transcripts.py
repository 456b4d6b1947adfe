"""Conversations that are short enough to reason about, and a validity check of the tests' own."""

import json

from tests.traffic import assistant, system, user

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Does a {name}. It has a second sentence too.",
            "parameters": {
                "type": "object",
                "properties": {"q": {"type": "string", "description": "What."}},
            },
        },
    }
    for name in ("read", "search", "unused")
]


def output(number, lines=12):
    things = ("gravel", "timber", "slate", "sand")
    return "\n".join(
        f"the {things[(number + at) % 4]} was weighed at the {'north ' * at}gate and then sent on"
        + f" as load L{number}x" * (at == 0)
        for at in range(lines)
    )


def step(number, result=None, name="read", query=None):
    function = {"name": name, "arguments": json.dumps({"q": query or f"q{number}"})}
    call = {"id": f"c{number}", "type": "function", "function": function}
    content = output(number) if result is None else result
    return [
        {**assistant(""), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": content},
    ]


def request(*steps, task="Find the lost load. Never reweigh anything."):
    messages = [system("You run the depot."), user(task), *(m for step in steps for m in step)]
    return {"model": "qwen3-4b", "messages": messages, "tools": TOOLS}


def agent(turns):
    return request(*map(step, range(turns)))


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def masked(body):
    return [at for at, text in enumerate(results(body)) if text.startswith("[Result ")]


def blocks(message):
    return message["content"] if isinstance(message.get("content"), list) else []


def assert_valid(body):
    waiting = set()
    for message in body["messages"]:
        answered = {b["tool_use_id"] for b in blocks(message) if b["type"] == "tool_result"}
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert answered == waiting
        assert message.get("content") or message.get("tool_calls") or message["role"] == "assistant"
        waiting = {call["id"] for call in message.get("tool_calls", ())}
        waiting |= {b["id"] for b in blocks(message) if b["type"] == "tool_use"}
    assert not waiting
    assert (
        next(message["role"] for message in body["messages"] if message["role"] != "system")
        == "user"
    )
    assert json.dumps(body).count('"cache_control"') <= 4
    assert body.get("tools") != []
