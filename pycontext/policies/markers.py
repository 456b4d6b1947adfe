"""Places cache markers, and sets their lifetimes, for the hosted caches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pycontext.base import units
from pycontext.base.settings import Settings
from pycontext.caches.rules import RuleBook, Rules
from pycontext.policies.history import TAIL, require_shape
from pycontext.policies.results import end_of_masked
from pycontext.shapes import Block, Message, Request, Shape, anthropic
from pycontext.shapes.chat import BREAKPOINT

RulesOf = Callable[[str], Rules]
LIFETIMES = ("short", "mixed", "long")


@lru_cache(256)
def default_rules(model: str) -> Rules:
    return RuleBook(Settings()).for_model(model)


def _mark_content(shape: Shape, content: Any, marker: Block) -> list[Block] | None:
    """Marks the last block that can hold a marker and is not the tail. None if there is none."""
    blocks = shape.blocks(content)
    if blocks and isinstance(text := blocks[-1].get("text"), str) and f"\n\n{TAIL}" in text:
        stable, _, tail = text.partition(f"\n\n{TAIL}")
        blocks[-1:] = [{**blocks[-1], "text": stable}, shape.text_block(TAIL + tail)]
    for index, block in reversed(list(enumerate(blocks))):
        text = block.get("text")
        is_skipped = isinstance(text, str) and (not text.strip() or text.startswith(TAIL))
        if not is_skipped and block.get("type") not in anthropic.UNMARKABLE_TYPES:
            blocks[index] = block | marker
            return blocks
    return None


def _mark_before(shape: Shape, messages: list[Message], end: int, marker: Block) -> list[Message]:
    """Marks the last message before `end` that can hold a marker."""
    for index in reversed(range(end)):
        if content := _mark_content(shape, shape.content(messages[index]), marker):
            marked = shape.with_content(messages[index], content)
            return [*messages[:index], marked, *messages[index + 1 :]]
    return messages


def mark_masked_part(shape: Shape, request: Request) -> Request:
    """Anthropic stores a prefix only at a marker, so without one every stride loses the history.

    Does nothing unless the end of the history is marked too, and there is a marker to spare.
    """
    messages, find = shape.messages(request), anthropic.find_markers
    if not find([messages[-2:], request]) or not (end := end_of_masked(shape, messages)):
        return request
    used = find([shape.tools(request), shape.system(request), messages, request])
    if len(used) >= anthropic.MAX_MARKERS or find(messages[end - 1]):
        return request
    # It copies the next marker, since a longer lifetime may not follow a shorter one.
    marker = find([messages[end - 1 :], request])[0]
    return {**request, shape.messages_key: _mark_before(shape, messages, end, marker)}


def make_marker_explicit(shape: Shape, request: Request, *, has_breakpoints: bool) -> Request:
    """A provider's automatic marker goes at the very end, where it would cache the tail."""
    if "cache_control" in request:
        request = dict(request)
        marker = {"cache_control": request.pop("cache_control")}
    elif has_breakpoints and (request.get("prompt_cache_options") or {}).get("mode") != "explicit":
        # A lookup tries the ends of earlier messages, so the next request finds this one.
        marker = BREAKPOINT
    else:
        return request
    messages = shape.messages(request)
    return {**request, shape.messages_key: _mark_before(shape, messages, len(messages), marker)}


@dataclass(frozen=True)
class Markers:
    """Marks the tools, the system prompt and the end of the history, replacing other markers.

    `lifetime` is "short", "long", or "mixed": long only for the tools and the system prompt. Turn
    `history` off if requests have no follow-up, since a cache write costs more than plain input.
    A request for a cache without markers is left unmarked.
    """

    lifetime: str = "short"
    history: bool = True
    rules_of: RulesOf = field(default=default_rules, repr=False)

    def __post_init__(self) -> None:
        units.choice("lifetime", self.lifetime, LIFETIMES)
        units.flag("history", self.history)

    def __call__(self, request: Request) -> Request:
        shape, is_long = require_shape(request), self.lifetime == "long"
        rules = self.rules_of(str(request.get("model") or ""))
        if not rules.needs_markers:
            is_extended = is_long and rules.name == "openai"
            return {**request, **({"prompt_cache_retention": "24h"} if is_extended else {})}
        prompt_keys = ("tools", *shape.system_keys, shape.messages_key)
        request = {
            key: shape.without_markers(value) if key in prompt_keys else value
            for key, value in request.items()
            if key != "cache_control"
        }
        if rules.name == "anthropic":
            return self._mark_for_anthropic(shape, request)
        options = {**(request.get("prompt_cache_options") or {}), "mode": "explicit"}
        request["prompt_cache_options"] = options | ({"ttl": "12h"} if is_long else {})
        return self._mark_messages(shape, request, BREAKPOINT, BREAKPOINT)

    def _mark_for_anthropic(self, shape: Shape, request: Request) -> Request:
        fixed = anthropic.write_marker(is_long=self.lifetime != "short")
        moving = anthropic.write_marker(is_long=self.lifetime == "long")
        messages, system = shape.messages(request), shape.system(request)
        # If a marker on the system prompt covers the tools, theirs is saved for the masked part.
        is_masked = self.history and end_of_masked(shape, messages) > 0
        if shape.tools(request) and not (is_masked and (system or shape.leading_system(messages))):
            request = shape.with_tools(request, anthropic.mark_tools(shape.tools(request), fixed))
        if marked := _mark_content(shape, system, fixed):
            return self._mark_messages(shape, shape.with_system(request, marked), None, moving)
        return self._mark_messages(shape, request, fixed, moving)

    def _mark_messages(
        self, shape: Shape, request: Request, fixed: Block | None, moving: Block
    ) -> Request:
        system = shape.leading_system(messages := shape.messages(request))
        rest = messages[len(system) :]
        if self.history:
            # The previous request's end is marked too, in case this turn outruns the lookback.
            backwards = reversed(range(len(rest)))
            answers = (index for index in backwards if shape.role(rest[index]) == "assistant")
            for end in (end_of_masked(shape, rest), next(answers, 0), len(rest)):
                rest = _mark_before(shape, rest, end, moving)
        if fixed is not None:
            system = _mark_before(shape, system, len(system), fixed)
        return {**request, shape.messages_key: system + rest}
