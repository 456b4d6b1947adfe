"""Finds the cause of a change within a text. The core finds the causes of structural changes."""

import re
from functools import lru_cache
from typing import NamedTuple

from pycontext import _core
from pycontext.base.characters import folded
from pycontext.base.volatile_values import COUNTER_LABEL, ID_FIELD, ID_LABEL, VOLATILE
from pycontext.findings.causes import Cause

CONTEXT = 40
# The texts must agree again for this many characters, or the change is larger than it looked.
MATCH_LENGTH = 12
LONGEST_COUNTER = 6
AS_ZEROS = str.maketrans("123456789", "0" * 9)


class _Value(NamedTuple):
    text: str
    end: int
    kind: str | None


def name_change(excerpt: _core.Excerpt, was_stable: bool) -> Cause | None:
    """None if only the wording changed."""
    start = max(excerpt.lead - CONTEXT, 0)
    before, after = (text[start : excerpt.lead + 120] for text in (excerpt.before, excerpt.after))
    at = excerpt.lead - start
    return _volatile_value(before, after, at, was_stable) or _invisible_change(
        before[at:], after[at:], before[:at][-1:]
    )


def _volatile_value(before: str, after: str, at: int, was_stable: bool) -> Cause | None:
    old, new = (_value_at(text, at) for text in (before, after))
    if old is None or new is None or old.text == new.text:
        # An id need have no digit, if a label says what it is.
        if not ID_FIELD.search(before[:at]):
            return None
        tails = [re.sub(r"^[\w-]+", "", text[at:]) for text in (before, after)]
        return Cause.IDENTIFIER if _start_alike(*tails) else None
    rests = [before[old.end :][:90], after[new.end :][:90]]
    if rests[0] != rests[1] and not _start_alike(*(VOLATILE.sub("0", rest) for rest in rests)):
        return None
    kinds = {old.kind, new.kind}
    label = before[: old.end - len(old.text)]
    if kinds == {"timestamp"}:
        return Cause.TIMESTAMP
    if kinds != {"number"}:
        is_random = min(len(old.text), len(new.text)) >= 5
        return Cause.IDENTIFIER if is_random or ID_LABEL.search(label) else None
    return _classify_number(old.text, new.text, label, before[old.end :][:20], was_stable)


def _classify_number(
    old: str, new: str, label: str, following: str, was_stable: bool
) -> Cause | None:
    line = label.rpartition("\n")[2][-25:] + old + following.partition("\n")[0]
    is_next = old.isdecimal() and new.isdecimal() and 0 < int(new) - int(old) <= 2
    if ID_FIELD.search(label) or (ID_LABEL.search(label) and not is_next):
        return Cause.IDENTIFIER
    if COUNTER_LABEL.search(line):
        return Cause.COUNTER
    if old.isdecimal() and len(old) > LONGEST_COUNTER and not is_next:
        return Cause.IDENTIFIER
    # A number that had been stable was edited, like any other word.
    return None if was_stable else Cause.COUNTER


def _value_at(text: str, at: int) -> _Value | None:
    # Which digit stands where matters only in a long row of them, so most clocks look alike.
    shape = text.translate(AS_ZEROS)
    found = _span_at(text if "00000000" in shape else shape, at)
    return found and _Value(text[found[0] : found[1]], found[1], found[2])


@lru_cache(256)
def _span_at(text: str, at: int) -> tuple[int, int, str | None] | None:
    for found in VOLATILE.finditer(text):
        if found.end() >= at:
            return (*found.span(), found.lastgroup) if found.start() <= at else None
    return None


def _start_alike(one: str, other: str) -> bool:
    """Compares to the end of the line at most, since the next line may have its own change."""
    size = min(MATCH_LENGTH, one.find("\n") + 1 or MATCH_LENGTH)
    return one[:size] == other[:size]


def _invisible_change(before: str, after: str, previous: str) -> Cause | None:
    def same(one: str, other: str) -> bool:
        return one[: 2 * MATCH_LENGTH] == other[: 2 * MATCH_LENGTH]

    if same(*(re.sub(r"[ \t\r\n]|\\[rnt]", "", text) for text in (before, after))):
        return Cause.WHITESPACE
    return Cause.UNICODE if same(folded(previous + before), folded(previous + after)) else None
