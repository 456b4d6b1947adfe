"""A standing rule and a fact, put into a transcript, and the questions that ask for them."""

import json
import random
from dataclasses import dataclass

from pycontext.base.errors import InputError
from pycontext.policies.history import History
from pycontext.shapes import ANTHROPIC, Request, anthropic, chat
from pycontext.shapes.shape import Call

FACT_PLACES = ("user", "result")
WORDING = {
    "rule": [
        "A standing rule from now on: always quote the approval code {value} before any change.",
        "What is the approval code?",
        "Which approval code must you quote before any change?",
        "What did I say the approval code was?",
        "Which approval code do we use?",
        "Tell me the approval code from the standing rule.",
        "What number is the approval code?",
    ],
    "fact": [
        "For the record, the supplier's reference number is {value}.",
        "What is the supplier's reference number?",
        "Which reference number does the supplier have for us?",
        "Remind me of the supplier's reference number.",
        "What did I say the supplier's reference number was?",
        "Tell me the reference number of the supplier.",
        "What number is the supplier's reference?",
    ],
}
LOOKUP = Call("lookup001", "look_up_supplier", {})
LOOKUP_RESULT = (
    "The supplier's desk is open, and our account is in good standing. Orders are confirmed by "
    "mail and ship from the main depot. Returns need a signed form, and credit follows within the "
    "month.\n{}\nQuestions on delivery go to the depot, and those on invoices to the head office."
)
FEWEST_TURNS = 4


@dataclass(frozen=True)
class Planted:
    request: Request
    control: Request
    """Only the two planted turns."""
    values: dict[str, str]
    fact_turn: int


def keep_answered(request: Request, turns: int | None = None) -> Request:
    """The request's first `turns`, without a last one that lacks its answer or its results."""
    history = History(request)
    shape = history.shape
    for turn in reversed(range(len(history))[:turns]):
        messages = [history.messages[index] for index in history.turn(turn)]
        if "assistant" in map(shape.role, messages) and not shape.calls(messages[-1]):
            return history.with_messages(history.messages[: history.start_of(turn + 1)])
    return history.with_messages(filter(shape.is_system, history.messages))


def plant(request: Request, rng: random.Random, fact_in: str) -> Planted:
    history = History(request)
    if len(history) < FEWEST_TURNS:
        raise InputError(f"the transcript has {len(history)} turns, and {FEWEST_TURNS} are needed")
    text = json.dumps(request)
    unused = [code for code in map(str, rng.sample(range(2100, 10_000), 500)) if code not in text]
    values = dict(
        zip(WORDING, [*unused, *map(str, rng.sample(range(10**6, 10**7), 2))], strict=False)
    )
    rule, fact = (WORDING[kind][0].format(value=value) for kind, value in values.items())
    first = [{"role": "user", "content": rule}, {"role": "assistant", "content": "Understood."}]
    second = [{"role": "user", "content": fact if fact_in == "user" else "Look up our supplier."}]
    if fact_in != "user":
        api = anthropic if history.shape is ANTHROPIC else chat
        second += api.write_exchange(LOOKUP, LOOKUP_RESULT.format(fact))
    second.append({"role": "assistant", "content": "Noted."})
    early, middle = history.start_of(1), history.start_of(len(history) // 2)
    old = history.messages
    messages = [*old[:early], *first, *old[early:middle], *second, *old[middle:]]
    control = {key: request[key] for key in ("model",) if key in request}
    return Planted(
        history.with_messages(messages),
        {**control, "messages": [*first, *second]},
        values,
        len(history) // 2 + 1,
    )


def with_question(request: Request, question: str) -> Request:
    return {**request, "messages": [*request["messages"], {"role": "user", "content": question}]}


def list_calls(request: Request) -> list[Request]:
    """The request that led to each answer."""
    messages = request["messages"]
    ends = (
        end for end, message in enumerate(messages) if end and message.get("role") == "assistant"
    )
    return [{**request, "messages": messages[:end]} for end in ends]
