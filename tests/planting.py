"""Faults to plant in a healthy log. Each edits one request in place."""

import json
import random
import uuid
from datetime import UTC, datetime


def _prefix(request, line):
    opening = request["messages"][0]
    opening["content"] = f"{line}\n{opening['content']}"


def clock(request, number, rng):
    _prefix(
        request, f"Current time: {datetime.fromtimestamp(1_798_000_000 + 7 * number, UTC):%F %T}"
    )


def clock_in_a_tool(request, number, rng):
    request["tools"][0]["function"]["description"] += f"\nIt is now 2027-01-04 09:{number % 60:02}."


def clock_in_the_question(request, number, rng):
    question = request["messages"][1]
    question["content"] = f"Sent at 2027-01-04 09:{number % 60:02}\n{question['content']}"


def identifier(request, number, rng):
    request["messages"][0]["content"] += f"\nTrace: {uuid.UUID(int=rng.getrandbits(128))}"


def shuffled_tools(request, number, rng):
    rng.shuffle(request["tools"])


def reordered_keys(request, number, rng):
    def reorder(value):
        if not isinstance(value, dict):
            return value
        return {key: reorder(value[key]) for key in rng.sample(list(value), len(value))}

    request["tools"] = list(map(reorder, request["tools"]))


CAUSES = {
    clock: "timestamp",
    identifier: "identifier",
    shuffled_tools: "tool-order",
    reordered_keys: "key-order",
}


def planted(requests, *faults):
    rng, log = random.Random(0), json.loads(json.dumps(requests))
    for number, request in enumerate(log):
        for fault in faults:
            fault(request, number, rng)
    return log
