"""A standing rule and a fact, put into a transcript, and the questions that ask for them."""

import json
import random
from dataclasses import dataclass

from pycontext.base.errors import InputError
from pycontext.policies.history import History
from pycontext.policies.messages import Message, Request, calls_of, is_anthropic, is_system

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
LOOKUP = "look_up_supplier"
LOOKED_UP = (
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


def answered(request: Request, turns: int | None = None) -> Request:
    """Its first `turns`, less a last one that lacks its answer or its results."""
    history = History(request)
    for turn in reversed(range(len(history))[:turns]):
        last = history.messages[history.turn(turn)[-1]]
        has_answer = any(
            history.messages[at].get("role") == "assistant" for at in history.turn(turn)
        )
        if has_answer and not any(calls_of(last)):
            return history.with_messages(history.messages[: history.start_of(turn + 1)])
    return history.with_messages(filter(is_system, history.messages))


def plant(request: Request, rng: random.Random, fact_in: str) -> Planted:
    history = History(request)
    if len(history) < FEWEST_TURNS:
        raise InputError(f"the transcript has {len(history)} turns, and {FEWEST_TURNS} are needed")
    text = json.dumps(request)
    unused = [n for n in map(str, rng.sample(range(2100, 10_000), 500)) if n not in text]
    values = dict(
        zip(WORDING, [*unused, *map(str, rng.sample(range(10**6, 10**7), 2))], strict=False)
    )
    rule, fact = (WORDING[kind][0].format(value=value) for kind, value in values.items())
    first = [{"role": "user", "content": rule}, {"role": "assistant", "content": "Understood."}]
    second = [{"role": "user", "content": fact}] if fact_in == "user" else _looked_up(request, fact)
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


def _looked_up(request: Request, fact: str) -> list[Message]:
    asked = {"role": "user", "content": "Look up our supplier."}
    text, call_id = LOOKED_UP.format(fact), "lookup001"
    if is_anthropic(request):
        call = {"type": "tool_use", "id": call_id, "name": LOOKUP, "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return [
            asked,
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    call = {"id": call_id, "type": "function", "function": {"name": LOOKUP, "arguments": "{}"}}
    made: Message = {"role": "assistant", "content": "", "tool_calls": [call]}
    return [asked, made, {"role": "tool", "tool_call_id": call_id, "content": text}]


def with_question(request: Request, question: str) -> Request:
    return {**request, "messages": [*request["messages"], {"role": "user", "content": question}]}


def calls_in(request: Request) -> list[Request]:
    """The request that led to each answer."""
    messages = request["messages"]
    ends = (at for at, each in enumerate(messages) if at and each.get("role") == "assistant")
    return [{**request, "messages": messages[:end]} for end in ends]
