"""Records with usage, for the tests of who served a call and what it cost."""

import pycontext
from tests.traffic import user

TUESDAY = "2026-11-17T13:00:00Z"
# 600 tokens of plain input, 1,400 read, and 100 of output.
OPENAI = {
    "prompt_tokens": 2000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 1400},
}
# 100 of plain input, 1,000 read, 2,000 written, and 50 of output.
CLAUDE = {
    "input_tokens": 100,
    "cache_read_input_tokens": 1000,
    "cache_creation_input_tokens": 2000,
    "output_tokens": 50,
}


def call(model, usage=OPENAI, *, asks=None, answer=None, **wrapper):
    request = {"model": model, "messages": [user("When is low tide?")], **(asks or {})}
    response = {"usage": usage, **(answer or {})}
    return {"time": TUESDAY, "request": request, "response": response, **wrapper}


def millionths(*records, **options):
    """Of a dollar: for the prompts, and for the output."""
    cost = pycontext.analyze(list(records), **options).cost
    return round(cost.paid * 1e6, 6), round(cost.output * 1e6, 6)


def openai_bill(plain, read, output, times=1):
    return round((600 * plain + 1400 * read) * times, 6), round(100 * output * times, 6)


def claude_bill(plain, times=1):
    prompts = plain * (100 + 1000 * 0.1 + 2000 * 1.25)
    return round(prompts * times, 6), round(50 * 5 * plain * times, 6)
