"""The changing parts of a prompt that are worth a finding: one for each source."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pycontext.linter import names
from pycontext.linter.implied import AN_ID
from pycontext.linter.prompt import Changes, Kind, Origin, Part, Prompt, ValueCause, can_meet, size
from pycontext.linter.result import Severity
from pycontext.linter.rules.order import A_PASSAGE, A_SENTENCE, Loss, is_listed, loss_of
from pycontext.linter.rules.rule import Fault
from pycontext.linter.source import Span

INSTRUCTIONS = ("system", "tools")
LONGEST_NAME = 40
SAME_PARAGRAPH = 3
MOST_TRIES = 4
SECTION = 0.6
"""A text with less than this share of the prompt's is a section, and is moved whole."""
# Distances. Beyond the first nothing is an error, and beyond the second little is reported.
NEAR = 2
FAR = 3
HOW_OFTEN = {
    Changes.REQUEST: "changes on every request",
    Changes.CONVERSATION: "differs between users or conversations",
    Changes.DAY: "changes at least daily",
    Changes.PROCESS: "differs in each worker and after each restart",
}


class Exposure(NamedTuple):
    """A changing part, and the reusable text that it comes before."""

    part: Part
    cause: ValueCause
    loss: Loss
    trail: list[Span]
    """From where it is reported to the request."""

    @property
    def is_occasional(self) -> bool:
        return self.cause.is_occasional or self.cause.origin is Origin.STATE

    @property
    def severity(self) -> Severity:
        is_shown = self.loss.is_certain and not self.cause.is_guess and not self.is_occasional
        return "error" if is_shown and self.cause.changes is Changes.REQUEST else "warning"

    @property
    def gravity(self) -> tuple[int, ...]:
        cause, guards = self.cause, self.part.guards
        return self.severity == "error", cause.changes, not cause.is_guess, not guards, guards

    def fault(self, what: str) -> Fault:
        cause, name = self.cause, self.part.text.removeprefix("self.")
        if cause.is_guess and len(name) <= LONGEST_NAME and re.fullmatch(r"\w[\w.]*", name):
            what = f"{what} (`{name}`)"
        how_often = HOW_OFTEN[cause.changes]
        is_by_turn = cause.is_guess or self.is_occasional or cause.origin is Origin.SELECTION
        if cause.changes is Changes.REQUEST and is_by_turn:
            how_often = f"{'probably ' * cause.is_guess}changes from turn to turn"
        message = f"{what} {how_often}, and comes before {self.loss.what}."
        span, role, hint = self.trail[0], self.part.role, self.loss.hint
        return Fault(span, self.severity, message, cause.span, role, hint, trail=self.trail)

    def is_one_with(self, other: "Exposure") -> bool:
        """The times or counters of a paragraph have one fix, but not clocks in two branches."""
        here, there = self.trail[0], other.trail[0]
        reach = SAME_PARAGRAPH if self.cause.origin in (Origin.COUNTER, Origin.CLOCK) else 0
        is_beside = here.file.path == there.file.path
        is_clock = self.cause.origin is Origin.CLOCK
        is_apart = is_beside and is_clock and not can_meet(self.part.branch, other.part.branch)
        is_alike = self.cause.span.file_and_line == other.cause.span.file_and_line
        is_alike |= self.cause.is_guess and is_beside and self.part.text == other.part.text != ""
        return here.is_within(reach, there) or (is_alike and not is_apart)


def order_check(
    origins: Sequence[Origin], subject: str, by_frequency: Mapping[Changes, str] = {}
) -> Callable[[Prompt], Iterator[Fault]]:
    """A rule's check that reports the exposures of these origins, and calls the value `subject`."""
    return lambda prompt: (
        found.fault(by_frequency.get(found.cause.changes, subject))
        for found in exposures(prompt, *origins)
    )


def exposures(prompt: Prompt, *origins: Origin) -> list[Exposure]:
    kept: list[Exposure] = []
    shadow, tries = Changes.DEPLOYMENT, Counter[object]()
    for index, part in enumerate(prompt.parts):
        causes = [c for c in part.causes if c.origin in origins and c.changes > shadow]
        if not causes:
            continue
        cause = max(causes, key=lambda c: (c.changes, not c.is_guess))
        # Alternatives repeat a value many times. A few of its places are enough.
        tries[key := (cause.origin, cause.span.file_and_line)] += 1
        if tries[key] > MOST_TRIES:
            continue
        is_moot = _is_doubtful(prompt, part, cause) or _is_lost_anyway(prompt, index, cause)
        if is_moot or (loss := loss_of(prompt, index, cause)) is None:
            continue
        trail = _trail(prompt, part, cause)
        if not (cause.is_declared or _is_seen(prompt, part, cause, trail)):
            loss = loss._replace(is_certain=False)
        found = Exposure(part, cause, loss, trail)
        twin = next((at for at, other in enumerate(kept) if found.is_one_with(other)), None)
        if twin is None:
            kept.append(found)
        elif found.gravity > kept[twin].gravity:
            kept[twin] = found
        if cause.changes is not Changes.REQUEST and not part.branch:
            shadow = cause.changes  # Moving the fixed text up fixes the later ones too.
    return kept


def _is_seen(prompt: Prompt, part: Part, cause: ValueCause, trail: list[Span]) -> bool:
    """Whether the way from the source to a call is short and plain enough for an error."""
    if prompt.site is None:
        return True
    files = {span.file.path for span in (cause.span, *trail, prompt.site)}
    # A clock differs whenever it is read. All else may be sent seldom, or stay the same for long.
    is_plain = cause.origin is Origin.CLOCK or (
        len(files) <= NEAR + 1 and not _is_rare(part, cause)
    )
    # Among no words, an id or a value from afar may be a field that is never sent.
    is_far = cause.span.file is not part.span.file
    is_id = cause.is_sure(Origin.RANDOM) and part.role != "system"
    is_bare = not part.is_placed and (is_far or is_id)
    is_near = max(part.distance, cause.crossings) <= NEAR
    return prompt.is_sent and is_near and is_plain and not is_bare


def _is_rare(part: Part, cause: ValueCause) -> bool:
    conditions = sum(condition > 0 for condition, _ in part.branch)
    return conditions > (NEAR if cause.origin in (Origin.RANDOM, Origin.UNORDERED) else 1)


def _trail(prompt: Prompt, part: Part, cause: ValueCause) -> list[Span]:
    """An order is fixed where it arises, and live state where its section joins the prompt."""
    trail = [part.span, *(join.span for join in part.trail)]
    if cause.origin is Origin.UNORDERED:
        return [cause.span, *trail]
    if cause.origin not in (Origin.LIVE, Origin.STATE) and not cause.is_sure(Origin.INPUT):
        return trail
    whole = size([other for other in prompt.parts if other.role == part.role])
    small = max(whole * SECTION, A_SENTENCE)
    joins = (at for at, join in enumerate(part.trail, 1) if join.size < small and not join.is_pass)
    return trail[max(joins, default=0) :]


def _is_doubtful(prompt: Prompt, part: Part, cause: ValueCause) -> bool:
    """Whether the way from the source is too long or too vague to go by."""
    is_live = cause.origin in (Origin.LIVE, Origin.STATE)
    # A few words that nothing is seen to send may be a notice, whatever their function is called.
    if is_live and cause.is_guess and prompt.site and not prompt.is_request and _is_short(prompt):
        return True
    if (
        is_live
        and cause.is_guess
        and names.is_fixed_text(part.text)
        and not names.may_be_kept(part.text)
    ):
        return True
    if (part.distance or cause.crossings) and _may_be_unsent(part, cause):
        return True
    # What is read once for a conversation is mostly a file of the application's own.
    if is_live and cause.changes is Changes.CONVERSATION and not cause.is_declared:
        return part.role != "system" or cause.span.file is not part.span.file
    if cause.is_declared or (is_live and part.role == "system"):
        return cause.origin is Origin.STATE and part.distance > NEAR
    # What tasks gather far from the prompt is more likely new results than the same in a new order.
    is_arrival = cause.origin is Origin.UNORDERED and cause.changes is Changes.REQUEST
    if is_arrival and part.role != "tools" and cause.span.file.path.suffix != ".go":
        return prompt.site is not None and cause.span.file is not prompt.site.file
    if cause.changes is Changes.CONVERSATION and part.role not in INSTRUCTIONS:
        return not (cause.is_sure(Origin.CLOCK) and part.is_placed)
    # A value that stands among no words is more likely a record's field than a piece of text.
    is_stamp = cause.origin in (Origin.CLOCK, Origin.RANDOM) and part.span[:2] == cause.span[:2]
    if part.role == "tools" and cause.origin is Origin.CLOCK and not part.is_placed:
        return cause.span.file is not part.span.file
    if is_stamp and not part.is_placed and not prompt.is_request and prompt.site is not None:
        return True
    if cause.is_guess and cause.origin is Origin.CLOCK:
        return part.distance > 1 and not (part.role == "system" and prompt.is_request)
    if cause.is_guess:
        return max(part.distance, cause.crossings) > (NEAR if part.role != "tools" else 1)
    is_plain = cause.is_occasional or cause.origin is Origin.CLOCK
    return cause.crossings > FAR + is_plain or (part.distance > FAR and not is_plain)


def _may_be_unsent(part: Part, cause: ValueCause) -> bool:
    """Among no words, a value is more likely a record's field than a piece of the text."""
    is_shuffle = cause.origin is Origin.RANDOM and not AN_ID.search(cause.span.text)
    is_plain = cause.is_declared or is_shuffle or cause.origin in (Origin.CLOCK, Origin.UNORDERED)
    return not (part.is_placed or is_plain or names.may_be_kept(f"{part.text} {cause.span.text}"))


def _is_short(prompt: Prompt) -> bool:
    return size(list(prompt.parts)) < A_PASSAGE


def _is_lost_anyway(prompt: Prompt, index: int, cause: ValueCause) -> bool:
    """In a lone message only the first change counts: moving the fixed text up fixes them all."""
    part = prompt.parts[index]
    is_reused = (other.kind in (Kind.HISTORY, Kind.MARKER) for other in prompt.parts)
    is_clock = cause.is_sure(Origin.CLOCK)
    is_ahead = part.role in INSTRUCTIONS or (
        is_clock and (part.role != "user" or is_listed(prompt.parts[index:]))
    )
    if is_ahead and (prompt.is_open or any(is_reused)):
        return False
    # A guess hides only a guess that is as vague, unless the message is the user's own.
    is_vague = part.role == "user" or (cause.is_guess and cause.origin is not Origin.CLOCK)
    return any(
        earlier.changes >= cause.changes and (is_vague or not earlier.is_guess)
        for other in prompt.parts[:index]
        if other.causes and can_meet(other.branch, part.branch)
        if part.role != "system" or other.branch <= part.branch
        for earlier in other.causes
    )
