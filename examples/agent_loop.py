"""An agent loop that keeps to a budget. A transcript stands in for the model and its tools.

    python examples/agent_loop.py TRANSCRIPT.json [BUDGET.yaml]

The transcript is a JSON object with the `messages` and `tools` of an OpenAI chat request.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from pycontext.policies import READ_TOOL, Budget, Keeper, Store

REFERENCE = re.compile(r"\[Result (r[0-9a-f]{12}) is masked")


class RecordedModel:
    """Says what the transcript says, but asks once for a masked result, as a real model might."""

    def __init__(self, messages):
        self._answers = (message for message in messages if message["role"] == "assistant")
        self._has_asked = False

    def answer(self, request):
        reference = REFERENCE.search(json.dumps(request["messages"]))
        if reference is None or self._has_asked:
            return next(self._answers, None)
        self._has_asked = True
        function = {"name": READ_TOOL, "arguments": json.dumps({"id": reference[1]})}
        call = {"id": "call_read_back", "type": "function", "function": function}
        return {"role": "assistant", "content": "", "tool_calls": [call]}


def replies_in(messages):
    """What follows each answer: its tools' results, and the user's next message."""
    replies = [[]]
    for message in messages:
        if message["role"] == "assistant":
            replies.append([])
        else:
            replies[-1].append(message)
    return iter(replies)


def run(transcript, budget, conversation):
    """Yields what was sent on each call. The agent's own history stays whole."""
    keeper = Keeper(budget, conversation)
    model, replies = RecordedModel(transcript["messages"]), replies_in(transcript["messages"])
    history = next(replies)
    while True:
        fitted = keeper.fit({"messages": history, "tools": transcript["tools"]})
        if (answer := model.answer(fitted.request)) is None:
            return
        yield fitted
        history.append(answer)
        call = (answer.get("tool_calls") or [None])[0]
        if call and call["function"]["name"] == READ_TOOL:
            content = conversation.answer(call["function"]["arguments"])
            history.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        else:
            history += next(replies)
        conversation.end_turn()


BUDGET = Path(__file__).with_name("budget.yaml")


def main(transcript, budget=BUDGET):
    recorded = json.loads(Path(transcript).read_bytes())
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "agent.sqlite")) as store:
        calls = run(recorded, Budget.from_yaml(budget), store.conversation("example"))
        for number, fitted in enumerate(calls, 1):
            for action in fitted.actions:
                reasons = "; ".join(
                    f"{trigger.name}: {trigger.evidence}" for trigger in action.because
                )
                sizes = f"{action.tokens_before:,} to {action.tokens_after:,} tokens"
                print(f"call {number}: {action.name}, {sizes} ({reasons})")


if __name__ == "__main__":
    main(*sys.argv[1:])
