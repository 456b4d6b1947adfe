"""Writes support_agent.jsonl: a ferry company's agent whose system prompt tells the time.

The prices of its model are in pycontext.toml, which `pycontext` reads when run in this folder.
"""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

HANDBOOK = """\
You work at the booking desk of a ferry company that serves three islands.
Current time: {now}

Look a booking up before you say anything about it, and never guess a departure time.
A crossing can be moved free of charge until two hours before it leaves. After that the fee is \
12 euros a passenger, and the customer must agree to it before you make the change.
Vehicles over 2.1 metres high travel on the lower deck, which the night boat does not have.
Dogs travel free, on a lead, on the outer decks or in the owner's vehicle.
When a crossing is cancelled for weather, offer the next two departures before you offer a refund.
Refunds go back to the card that paid, and take up to five working days.
Passengers who need step-free boarding should be at the gate forty minutes early; tell the \
harbour by adding a note to the booking.
Answer in two or three sentences, and give times in the 24-hour clock."""


def tool(name, description, **parameters):
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = [
    tool(
        "get_booking",
        "Fetch a booking. It lists the crossing, passengers and vehicle.",
        code="The six letters on the ticket.",
    ),
    tool(
        "list_crossings",
        "List one day's departures. Full boats are included.",
        route="Two ports, such as HAV-SUN.",
        day="An ISO date.",
    ),
    tool(
        "move_booking",
        "Move a booking to another crossing. Any fee is charged at once.",
        code="The six letters on the ticket.",
        crossing="An id from list_crossings.",
    ),
    tool(
        "refund_booking",
        "Cancel a booking and refund it. This cannot be undone.",
        code="The six letters on the ticket.",
    ),
]


def conversation(code, route, hour):
    def use(name, result, **arguments):
        call_id = f"call_{code}_{name}"
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}

    crossings = [
        {"id": f"{route}-{h}", "leaves": f"{h}:15", "seats": h * hour % 41}
        for h in range(10, 21, 2)
    ]
    yield {"role": "user", "content": f"Can I take a later boat tomorrow? My code is {code}."}
    yield from use("get_booking", {"code": code, "crossing": f"{route}-10", "adults": 2}, code=code)
    yield from use("list_crossings", crossings, route=route, day="2026-06-02")
    yield {"role": "assistant", "content": "Yes. Boats leave every two hours until 20:15."}
    yield {"role": "user", "content": f"The one at {hour}:15, please."}
    yield from use("move_booking", {"moved": True, "fee": 0}, code=code, crossing=f"{route}-{hour}")
    yield {"role": "assistant", "content": f"You now leave at {hour}:15, at no charge."}


def main():
    records = []
    customers = [("KRTWQA", "HAV-SUN", 14), ("PLMBZE", "SUN-ORM", 18), ("XNDUVC", "ORM-HAV", 16)]
    for number, customer in enumerate(customers):
        history = []
        for message in conversation(*customer):
            if message["role"] == "assistant":
                delay = timedelta(seconds=20 * number + 7 * len(history))
                now = (datetime(2026, 6, 1, 9, tzinfo=UTC) + delay).isoformat()
                system = {"role": "system", "content": HANDBOOK.format(now=now)}
                request = {"model": "qwen3-4b", "messages": [system, *history], "tools": TOOLS}
                response = {"choices": [{"index": 0, "message": message}]}
                records.append({"timestamp": now, "request": request, "response": response})
            history.append(message)
    records.sort(key=lambda record: record["timestamp"])
    lines = "".join(json.dumps(record) + "\n" for record in records)
    Path(__file__).with_name("support_agent.jsonl").write_text(lines)


if __name__ == "__main__":
    main()
