"""The check that most rules share: does a changing part come before reusable text?"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter.prompt import Changes, Kind, Origin, Part, Prompt, ValueCause, has_kind, size

# Sizes are in characters. They distinguish instructions from labels and closing phrases.
A_SENTENCE = 40
A_PARAGRAPH = 80
A_PASSAGE = 280
A_PAGE = 1000
AMBIGUOUS_ORIGINS = (Origin.INPUT, Origin.LIVE, Origin.SELECTION)
ASKS_FOR_A_TURN = regex(r"(?i)\b(?:assistant|ai|bot|agent|thought)\W{1,4}\Z")
AFTER_MARKER = "Give it a block of its own, after the last cache marker."


class Loss(NamedTuple):
    what: str
    """What cannot be reused."""
    is_certain: bool
    hint: str = ""


def longest_run(parts: list[Part]) -> int:
    """Words between placeholders are a form's labels, and do not add up to instructions."""
    runs = groupby(parts, lambda part: part.kind is Kind.VALUE)
    return max((size(list(run)) for _, run in runs), default=0)


def loss_of(prompt: Prompt, index: int, cause: ValueCause) -> Loss | None:
    part = prompt.parts[index]
    before, after = prompt.around(index)
    # What a system prompt says of the history is not the history.
    if has_kind(before, Kind.HISTORY) and not (part.role == "system" and is_listed(after)):
        return None
    # A test ahead of everything picks between prompts that have nothing in common.
    if part.guards and not size(before) and part.guards >= size(after) and not has_history(after):
        return None
    is_marked = has_kind(after, Kind.MARKER)
    if is_marked:
        after = after[: max(at for at, other in enumerate(after) if other.kind is Kind.MARKER)]
    elif has_kind(before, Kind.MARKER):
        return None

    # A name such as `now` says what the value is. One such as `context` leaves that in doubt.
    is_certain = not cause.is_guess or cause.origin not in AMBIGUOUS_ORIGINS
    is_moving = cause.changes in (Changes.REQUEST, Changes.DAY) and not cause.is_held
    is_frequent = is_moving or cause.origin is Origin.UNORDERED
    if part.role == "tools":
        return Loss("the rest of the prompt", is_certain) if is_frequent else None
    if is_frequent and has_history(after) and _changes_in_conversation(part, cause, after):
        return Loss("the whole history", is_listed(after))
    if is_marked and _spoils_marker(part, cause, before, after):
        fate = "is never read" if cause.changes is Changes.REQUEST else "is then lost"
        return Loss(f"a cache marker, whose entry {fate}", True, AFTER_MARKER)
    if _precedes_fixed_text(part, before, after, is_certain=is_certain, is_frequent=is_frequent):
        # If the sending call is unknown, live state may well be one snapshot for each conversation.
        is_snapshot = prompt.is_open and cause.origin is Origin.LIVE
        # A counter in a template of unknown role may be meant for the newest message.
        is_certain &= bool(part.role) or cause.origin is not Origin.COUNTER
        return Loss("fixed text", is_certain and part.role != "user" and not is_snapshot)
    is_each_time = cause.changes is Changes.REQUEST or cause.origin is Origin.UNORDERED
    is_likely = is_certain or (cause.origin is Origin.LIVE and part.role == "system")
    if prompt.is_open and is_likely and part.role != "user" and is_each_time:
        return Loss("any history that follows", False)
    is_time = cause.is_sure(Origin.CLOCK) and cause.changes is Changes.CONVERSATION
    if is_time and part.role == "system":
        return Loss("the end of the system prompt, which is then never shared whole", False)
    return None


def is_listed(parts: Sequence[Part]) -> bool:
    return any(part.kind is Kind.HISTORY and not part.is_text for part in parts)


def has_history(parts: list[Part]) -> bool:
    """A transcript with no question or cue after it is sent only once, for a title or a summary."""
    for at, part in enumerate(parts):
        if part.kind is Kind.HISTORY:
            asks = (cause.origin is Origin.INPUT for other in parts[at:] for cause in other.causes)
            is_cued = parts[-1].kind is Kind.TEXT and ASKS_FOR_A_TURN.search(parts[-1].text)
            if not part.is_text or is_cued or any(asks):
                return True
    return False


def _changes_in_conversation(part: Part, cause: ValueCause, after: list[Part]) -> bool:
    """A task that opens a conversation stays the same for all of it, whatever it is called."""
    if cause.origin not in (Origin.INPUT, Origin.LIVE):
        return True
    if part.role == "user" and (cause.origin is Origin.INPUT or not is_listed(after)):
        return False
    if cause.origin is Origin.LIVE or not cause.is_guess:
        return True
    history = next(at for at, other in enumerate(after) if other.kind is Kind.HISTORY)
    return any(c.is_per_request(Origin.INPUT) for other in after[history:] for c in other.causes)


def _spoils_marker(part: Part, cause: ValueCause, before: list[Part], after: list[Part]) -> bool:
    if part.role != "system":
        return cause.changes is Changes.REQUEST and size(after) >= A_PARAGRAPH
    if cause.changes is Changes.REQUEST:
        return not (cause.is_guess and has_kind(after, Kind.HISTORY)) or size(after) >= A_PARAGRAPH
    # A second marker after a personal block is the usual way to cache that too.
    return not has_kind(before, Kind.MARKER) and cause.changes is not Changes.CONVERSATION


def _precedes_fixed_text(
    part: Part, before: list[Part], after: list[Part], *, is_certain: bool, is_frequent: bool
) -> bool:
    is_vague = not part.role and any(
        c.is_guess and (c.origin is Origin.COUNTER or c.changes is Changes.DAY) for c in part.causes
    )
    if is_certain and is_frequent and part.role != "user" and not is_vague:
        return size(after) >= (A_SENTENCE if part.role == "system" else A_PARAGRAPH)
    # Where most of the fixed text comes first, the author has already ordered it for the cache.
    reused = size([other for other in before if other.role != "tools"])
    if part.role == "system":
        return size(after) >= max(A_PARAGRAPH, min(reused // 2, A_PAGE) if is_frequent else reused)
    return longest_run(after) >= max(A_PASSAGE, reused)
