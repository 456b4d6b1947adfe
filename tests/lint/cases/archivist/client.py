from pathlib import Path

import anthropic

from .blocks import cached, with_tail

FINDING_AID = Path(__file__).with_name("finding_aid.txt").read_text()


def send(history):
    return anthropic.Anthropic().messages.create(
        model="claude-sonnet-4-5",
        max_tokens=1024,
        system=[cached("You guide readers through a town archive."), cached(FINDING_AID)],
        messages=with_tail(history),
    )
