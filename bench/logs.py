"""Generates logs of any size: python -m bench.logs agent --requests 20000 > log.jsonl"""

import itertools
import json
import random
import sys
from datetime import UTC, datetime

from tests.traffic import assistant, conversation, make_tools, prose, requests_of, system, user

START = 1_798_000_000
LIVE_CONVERSATIONS = 32


def agent(rng, stretch=1):
    """Interleaved conversations, each line of which repeats its history."""
    tools, opening = make_tools(rng, 12), system(prose(rng, 800))

    def start():
        messages = [opening, *conversation(rng, tools, stretch * rng.randint(5, 40))]
        return iter(requests_of(messages, tools))

    live = [start() for _ in range(LIVE_CONVERSATIONS)]
    while True:
        slot = rng.randrange(LIVE_CONVERSATIONS)
        if request := next(live[slot], None):
            yield request
        else:
            live[slot] = start()


def rag(rng):
    """One system prompt, and all else new."""
    opening = system(prose(rng, 250))
    while True:
        yield {"model": "m", "messages": [opening, user(prose(rng, 1000))]}


def clock(rng):
    for second, request in enumerate(agent(rng), START):
        opening, *history = request["messages"]
        stamped = system(f"It is {datetime.fromtimestamp(second, UTC)}.\n{opening['content']}")
        yield request | {"messages": [stamped, *history]}


def shuffled_tools(rng):
    for request in agent(rng):
        yield request | {"tools": rng.sample(request["tools"], len(request["tools"]))}


def window(rng):
    for request in agent(rng):
        messages = request["messages"]
        recent = itertools.dropwhile(lambda message: message["role"] == "tool", messages[2:][-8:])
        yield request | {"messages": [*messages[:2], *recent]}


def documents(rng, distinct, sentences=300):
    """They come round again and again, each time behind a new question."""
    pool = [prose(rng, 10) for _ in range(100_000)]
    for number in itertools.cycle(range(distinct)):
        text = " ".join(random.Random(number).choices(pool, k=sentences))
        yield {"model": "m", "messages": [user(f"{prose(rng, 20)}?\n{text}")]}


def tiny(rng):
    while True:
        yield {"model": "m", "messages": [user(prose(rng, 10))]}


def many_models(rng):
    for number, request in enumerate(tiny(rng)):
        yield request | {"model": f"ft:gpt-4o-mini:acme::{number}"}


def many_tools(rng):
    """Each request calls another tool that was never offered."""
    tools = make_tools(rng, 12)
    for number, request in enumerate(tiny(rng)):
        function = {"name": f"tool_{number}", "arguments": "{}"}
        call = {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}
        result = {"role": "tool", "tool_call_id": "c", "content": "No such tool."}
        yield request | {"tools": tools, "messages": [*request["messages"], call, result]}


def many_conversations(rng):
    opening = system(prose(rng, 100))
    while True:
        first = [opening, user(prose(rng, 20))]
        yield {"model": "m", "messages": first}
        yield {"model": "m", "messages": [*first, assistant(prose(rng, 20)), user(prose(rng, 20))]}


KINDS = {
    kind.__name__: kind
    for kind in (
        *(agent, rag, clock, shuffled_tools, window, documents),
        *(tiny, many_models, many_tools, many_conversations),
    )
}


def lines(kind, count, **shape):
    requests = KINDS[kind](random.Random(0), **shape)
    for number, request in enumerate(itertools.islice(requests, count)):
        yield json.dumps({"timestamp": START + number / 4, **request}) + "\n"


def write(path, kind, count, **shape):
    with path.open("w") as file:
        file.writelines(lines(kind, count, **shape))
    return path


if __name__ == "__main__":
    sys.stdout.writelines(lines(sys.argv[1], int(sys.argv[-1])))
