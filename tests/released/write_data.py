"""How `data/` was written, by version 0.1.0: `python -m tests.released.write_data store FILE`.

Users hold such files, so never write these again. For a new format, add a file beside them.
"""

import sys

import pycontext
from pycontext.policies import Compact, Mask, Store
from tests.policies.transcripts import agent, request, step
from tests.released.providers import ANSWER, ENDPOINT, named_endpoint, sdk_client
from tests.traffic import assistant, system, user

BLOCKS = [{"type": "text", "text": "Ebb at Ærø, 潮 \U0001f30a\x00 and slack water.\n" * 12}]
PROBES = {
    "position": {"records": 4, "depths": [0, 1], "trials": 2},
    "length": {"records": [2, 6], "trials": 2},
    "recall": {"turns": 8, "variants": ["window:size=4", "compact"]},
}
INSTRUCTIONS = "You are a ferry clerk. " + "Never guess at the tide. " * 12


def request_with_blocks():
    return request(step(0, BLOCKS), step(1), step(2))


def write_store(path):
    with Store(path) as store:
        masked = store.conversation("masked", owner="ada")
        Mask(keep=1, stride=1, store=masked)(request_with_blocks())
        masked.note("The gate is shut.", "turn")
        masked.note("Load L7 is slate.", "conversation")
        masked.note("Ada reads 日本語.", "durable")
        compacted = store.conversation("compacted")
        Compact(window=1200, keep=1, store=compacted)(agent(4))
        compacted.note("Weigh in tonnes.", "durable")


def write_answers(path):
    with named_endpoint():
        for kind, options in PROBES.items():
            pycontext.probe(kind, endpoint=ENDPOINT, answers=path, **options)


def write_recording(path):
    from anthropic import Anthropic
    from openai import OpenAI

    openai = pycontext.record(sdk_client(OpenAI), path)
    anthropic = pycontext.record(sdk_client(Anthropic), path)
    first = [user("When is the tide low at Ærø?")]
    second = [*first, assistant(ANSWER), user("And tomorrow?")]
    opening = system(INSTRUCTIONS)
    marked = [{"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}]

    chat = openai.chat.completions.create
    chat(model="gpt-4o", messages=[opening, *first])
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    list(chat(model="gpt-4o", messages=[opening, *second], **streamed))

    common = {"model": "gpt-5", "instructions": INSTRUCTIONS}
    openai.responses.create(input=first, **common)
    list(openai.responses.create(input=second, stream=True, **common))

    common = {"model": "claude-sonnet-4-6", "max_tokens": 20, "system": marked}
    anthropic.messages.create(messages=first, **common)
    list(anthropic.messages.create(messages=second, stream=True, **common))


if __name__ == "__main__":
    writers = {"store": write_store, "answers": write_answers, "recording": write_recording}
    writers[sys.argv[1]](sys.argv[2])
