"""The question that most rules ask: does this changing part stand ahead of something reusable?"""

from collections.abc import Iterator
from typing import NamedTuple

from pycontext.linter.prompt import Cause, Changes, Kind, Origin, Part, Prompt
from pycontext.linter.rules.rule import Fault, Severity

# Sizes are in characters. They tell instructions from labels and closing phrases.
DOCUMENT_SIZE = 2000
A_SENTENCE = 40
A_PARAGRAPH = 80
A_PASSAGE = 240
LONGEST_NAME = 40

HOW_OFTEN = {
    Changes.REQUEST: "changes on every request",
    Changes.CONVERSATION: "differs between users or conversations",
    Changes.DAY: "changes at least daily",
    Changes.PROCESS: "differs in each worker and after each restart",
}
TO_NEWEST = "Move it to the newest message, and keep that message unchanged in the history."
BEHIND_TEXT = "Put the fixed text first, and this behind it."
BEHIND_MARKER = "Move it to a block of its own, behind the last cache marker."
OUT_OF_TOOLS = "Take it out of the tool's definition, and put it in the newest message."


class Exposure(NamedTuple):
    part: Part
    cause: Cause
    lost: str
    """What cannot be reused."""
    fix: str
    is_certain: bool

    @property
    def severity(self) -> Severity:
        is_constant_loss = self.is_certain and self.cause.changes is Changes.REQUEST
        return "error" if is_constant_loss else "warning"

    def fault(self, what: str, fix: str = "") -> Fault:
        name = self.part.text.removeprefix("self.")
        is_telling = self.cause.is_guess and 0 < len(name) <= LONGEST_NAME and "[" not in name
        subject = f"{what} (`{name}`)" if is_telling else what
        message = f"{subject} {HOW_OFTEN[self.cause.changes]}, and stands ahead of {self.lost}."
        return Fault(self.part.span, self.severity, message, fix or self.fix, self.cause.span)


def size(parts: list[Part]) -> int:
    texts = (len(" ".join(part.text.split())) for part in parts if part.kind is Kind.TEXT)
    return sum(texts) + DOCUMENT_SIZE * sum(part.kind is Kind.DOCUMENT for part in parts)


def exposures(prompt: Prompt, origin: Origin) -> Iterator[Exposure]:
    for index, part in enumerate(prompt.parts):
        causes = [c for c in part.causes if c.origin is origin and c.changes > Changes.DEPLOYMENT]
        if causes and (found := _exposure(prompt, index, max(causes, key=lambda c: c.changes))):
            yield found


def _exposure(prompt: Prompt, index: int, cause: Cause) -> Exposure | None:
    part = prompt.parts[index]
    ahead, behind = prompt.around(index)
    if any(each.kind is Kind.HISTORY for each in ahead):
        return None
    markers = [at for at, each in enumerate(behind) if each.kind is Kind.MARKER]
    if markers:
        behind = behind[: markers[-1]]
    elif any(each.kind is Kind.MARKER for each in ahead) and not (
        prompt.is_open and part.role == "tools"
    ):
        return None

    def exposed(lost: str, fix: str, is_certain: bool = True) -> Exposure:
        return Exposure(
            part, cause, lost, OUT_OF_TOOLS if part.role == "tools" else fix, is_certain
        )

    is_instruction = part.role in ("system", "tools")
    is_seen = not cause.is_guess or cause.origin in (Origin.CLOCK, Origin.RANDOM, Origin.COUNTER)
    has_history = any(each.kind is Kind.HISTORY for each in behind)
    moves_within_conversation = (
        cause.changes in (Changes.REQUEST, Changes.DAY) or cause.origin is Origin.UNORDERED
    )
    if has_history and moves_within_conversation and _is_resent_anew(part, cause, behind):
        return exposed("the whole history", TO_NEWEST, is_seen or cause.origin is Origin.INPUT)
    if part.role == "tools" and moves_within_conversation:
        return exposed("the rest of the prompt", TO_NEWEST, is_seen)

    # Whatever stands behind other per-request text is lost to that, and is reported there.
    fixed_ahead, fixed_behind = size([p for p in ahead if p.role != "tools"]), size(behind)
    is_chance = cause.origin not in (Origin.INPUT, Origin.LIVE) or not cause.is_guess
    if (
        markers
        and (is_instruction or fixed_behind >= A_PARAGRAPH)
        and (is_chance or cause.changes is Changes.REQUEST)
    ):
        has_own_entry = any(each.kind is Kind.MARKER for each in ahead)
        if cause.changes is Changes.REQUEST or not has_own_entry:
            if moves_within_conversation or fixed_behind >= A_SENTENCE:
                return exposed(
                    "a cache marker, so the entry that it writes is not read", BEHIND_MARKER
                )
    if is_chance and (is_instruction or not part.role) and moves_within_conversation:
        is_much = fixed_behind >= (A_SENTENCE if is_instruction else A_PARAGRAPH)
    elif is_chance and is_instruction:
        is_much = fixed_behind >= max(A_PARAGRAPH, fixed_ahead)
    else:
        is_much = fixed_behind >= max(A_PARAGRAPH if is_instruction else A_PASSAGE, fixed_ahead)
    if is_much:
        fix = TO_NEWEST if is_instruction and cause.changes is Changes.REQUEST else BEHIND_TEXT
        return exposed("fixed text", fix, is_seen and part.role != "user")
    if prompt.is_open and is_seen and cause.changes is Changes.REQUEST:
        return exposed("any history that follows", TO_NEWEST, False)
    return None


def _is_resent_anew(part: Part, cause: Cause, behind: list[Part]) -> bool:
    """A task that opens a conversation stays the same for all of it, whatever it is called."""
    if not cause.is_guess or cause.origin is not Origin.INPUT:
        return not cause.is_guess or cause.origin is not Origin.LIVE or not _history_is_own(behind)
    history = next(at for at, each in enumerate(behind) if each.kind is Kind.HISTORY)
    return any(each.text == part.text and each.kind is Kind.VALUE for each in behind[history:])


def _history_is_own(behind: list[Part]) -> bool:
    return False
