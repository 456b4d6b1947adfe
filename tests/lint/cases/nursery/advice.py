import time
from pathlib import Path

import anthropic

TEMPLATE = (Path(__file__).parent / "advice.txt").read_text()
SYSTEM = TEMPLATE.format(shop="a plant nursery", closing="17:30")


def advise(question):
    return anthropic.Anthropic().messages.create(
        model="claude-haiku-4-5",
        max_tokens=500,
        system=[{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
        messages=[{"role": "user", "content": f"({time.ctime()}) {question}"}],
    )
