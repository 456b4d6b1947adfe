"""What can be told of a tool's result from its text."""

import re
from functools import lru_cache

from pycontext.policies.messages import Message, Result, results_of, text_of

# As the analysis has it: by the letters and digits that a result opens with.
FAILURE = re.compile(
    r"(?:returncode|exitcode|exitstatus)[1-9]"
    r"|(?!error(?:null|none|false|s))(?:error|traceback|exception|fatal|failed|statuserror|successfalse)"
)
ROUTINE_LINE = re.compile(
    r"\W*(?:Requirement already satisfied|Collecting|Downloading|Using cached|Installing|Unpacking"
    r"|Setting up|Preparing|Get:\d|Hit:\d|npm (?:warn|notice)|Copyright|Licensed under|SPDX-)"
    r"|.*(?:\d%\||[#=━█]{10}|All rights reserved|WITHOUT WARRANT)|\W*$",
    re.IGNORECASE,
)
NOTHING_FOUND = re.compile(
    r"\W*(?:$|null\W*$|none\W*$|0 (?:results|matches|hits)|results\W*$"
    r"|.{0,60}\b(?:no (?:\w+ )?(?:results?|match(?:es)?|documents?|hits|files?)"
    r"|not found|nothing found))",
    re.IGNORECASE,
)
REFERENCE = re.compile(r"\[Result r[\da-f]{12} is masked: ")
# A reference is about this long, so nothing is gained on a shorter result.
SHORTEST_MASKED = 240
MOSTLY = 0.8
FEWEST_LINES = 5
TEXTS_KEPT = 4096


def is_error(result: Result) -> bool:
    opening = re.sub(r"[^a-z\d]", "", text_of(result.content)[:48].lower())
    return result.is_flagged or FAILURE.match(opening) is not None


@lru_cache(TEXTS_KEPT)
def is_boilerplate(text: str) -> bool:
    """Progress output, licences, or the same few lines again and again."""
    lines = text.splitlines()[:200]
    telling = {line for line in lines if not ROUTINE_LINE.match(line[:200])}
    return len(lines) >= FEWEST_LINES and len(telling) <= (1 - MOSTLY) * sum(map(bool, lines))


def is_empty(text: str) -> bool:
    return NOTHING_FOUND.match(text[:200]) is not None


def masked_until(messages: list[Message]) -> int:
    """Where the next stride of masking will start to edit. 0 if nothing ahead of that is masked."""
    end = 0
    for at, message in enumerate(messages):
        texts = [text_of(each.content) for each in results_of(message) if not is_error(each)]
        if any(len(text) >= SHORTEST_MASKED for text in texts):
            break
        if any(map(REFERENCE.match, texts)):
            end = at + 1
    return end
