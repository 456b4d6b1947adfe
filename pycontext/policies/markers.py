"""Cache markers and lifetimes for the hosted caches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pycontext.base.errors import InputError
from pycontext.base.settings import Settings
from pycontext.caches.rules import RuleBook, Rules
from pycontext.policies.history import History
from pycontext.policies.messages import (
    TRANSIENT,
    Block,
    Message,
    Request,
    blocks_of,
    is_system,
    text_block,
    without_markers,
)
from pycontext.policies.results import masked_until

RulesOf = Callable[[str], Rules]
MOST_MARKERS = 4
LIFETIMES = ("short", "mixed", "long")
CANNOT_HOLD_ONE = ("thinking", "redacted_thinking")
BREAKPOINT: Block = {"prompt_cache_breakpoint": {"mode": "explicit"}}


@lru_cache(256)
def usual_rules(model: str) -> Rules:
    return RuleBook(Settings()).for_model(model)


def kind_of_cache(request: Request, rules_of: RulesOf) -> str:
    return str(rules_of(str(request.get("model") or "")).values["model"])


def _marked_content(content: Any, marker: Block) -> list[Block] | None:
    blocks = blocks_of(content)
    if blocks and isinstance(text := blocks[-1].get("text"), str) and f"\n\n{TRANSIENT}" in text:
        lasting, _, rest = text.partition(f"\n\n{TRANSIENT}")
        blocks[-1:] = [{**blocks[-1], "text": lasting}, text_block(TRANSIENT + rest)]
    for at in reversed(range(len(blocks))):
        text = blocks[at].get("text")
        is_passing = isinstance(text, str) and (not text.strip() or text.startswith(TRANSIENT))
        if not is_passing and blocks[at].get("type") not in CANNOT_HOLD_ONE:
            return [*blocks[:at], blocks[at] | marker, *blocks[at + 1 :]]
    return None


def with_marker(messages: list[Message], end: int, marker: Block) -> list[Message]:
    """On the last block ahead of `end` that can hold one, and that the next request repeats."""
    for index in reversed(range(end)):
        if (content := _marked_content(messages[index].get("content"), marker)) is not None:
            return [
                *messages[:index],
                {**messages[index], "content": content},
                *messages[index + 1 :],
            ]
    return messages


def _has_instructions(request: Request) -> bool:
    return bool(request.get("system")) or any(map(is_system, request["messages"][:1]))


def _anthropic_markers(holder: Any) -> list[Block]:
    if isinstance(holder, list):
        return [marker for each in holder for marker in _anthropic_markers(each)]
    if not isinstance(holder, dict):
        return []
    own = [holder["cache_control"]] if holder.get("cache_control") else []
    return _anthropic_markers(holder.get("content")) + own


def with_masked_part_marked(request: Request) -> Request:
    """Anthropic stores a prefix only at a marker, so each stride would lose the whole history.

    It takes effect only where the history behind is marked too, and a marker is left to use.
    """
    messages = request["messages"]
    later = _anthropic_markers([messages[-2:], request])
    if not later or not (end := masked_until(messages)):
        return request
    used = _anthropic_markers([request.get("tools"), request.get("system"), messages, request])
    if len(used) >= MOST_MARKERS or _anthropic_markers(messages[end - 1]):
        return request
    # A longer lifetime may not follow a shorter one.
    marker = {"cache_control": _anthropic_markers([messages[end - 1 :], request])[0]}
    return {**request, "messages": with_marker(messages, end, marker)}


@dataclass(frozen=True)
class Markers:
    """Marks the tools, the instructions and the end of the history, in place of any other markers.

    `lifetime` is "short", "long", or "mixed": long for the tools and instructions alone. Turn
    `history` off where requests are not followed up, since a write costs more than plain input.
    A cache that has no markers gets the request as it is.
    """

    lifetime: str = "short"
    history: bool = True
    rules_of: RulesOf = field(default=usual_rules, repr=False)

    def __post_init__(self) -> None:
        if self.lifetime not in LIFETIMES:
            raise InputError(
                f"lifetime must be one of {', '.join(LIFETIMES)}, not {self.lifetime!r}"
            )
        if not isinstance(self.history, bool):
            raise InputError(f"history must be true or false, not {self.history!r}")

    def __call__(self, request: Request) -> Request:
        History(request)
        rules = self.rules_of(str(request.get("model") or ""))
        if not rules.needs_markers:
            is_extended = self.lifetime == "long" and rules.name == "openai"
            return {**request, **({"prompt_cache_retention": "24h"} if is_extended else {})}
        bare = {
            key: without_markers(value) if key in ("tools", "system", "messages") else value
            for key, value in request.items()
            if key != "cache_control"
        }
        return self._for_anthropic(bare) if rules.name == "anthropic" else self._for_openai(bare)

    def _for_anthropic(self, request: Request) -> Request:
        def marker(is_long: bool) -> Block:
            return {"cache_control": {"type": "ephemeral", **({"ttl": "1h"} if is_long else {})}}

        fixed = marker(self.lifetime != "short")
        loaded = [
            at
            for at, tool in enumerate(request.get("tools") or ())
            if not tool.get("defer_loading")
        ]
        # With instructions to mark, the one for the tools is better spent where masking has got to.
        is_masked = self.history and masked_until(request["messages"]) > 0
        if loaded and not (is_masked and _has_instructions(request)):
            request["tools"] = [
                t | fixed if at == loaded[-1] else t for at, t in enumerate(request["tools"])
            ]
        if system := _marked_content(request.get("system"), fixed):
            request["system"] = system
        return self._with_messages(
            request, None if system else fixed, marker(self.lifetime == "long")
        )

    def _for_openai(self, request: Request) -> Request:
        lifetime = {"ttl": "12h"} if self.lifetime == "long" else {}
        options = {**(request.get("prompt_cache_options") or {}), "mode": "explicit", **lifetime}
        return self._with_messages(
            {**request, "prompt_cache_options": options}, BREAKPOINT, BREAKPOINT
        )

    def _with_messages(self, request: Request, fixed: Block | None, moving: Block) -> Request:
        messages = request["messages"]
        opening = next(
            (at for at, each in enumerate(messages) if not is_system(each)), len(messages)
        )
        rest = messages[opening:]
        if self.history:
            # The previous request's end is marked too, in case this turn outruns the lookback.
            answers = [at for at, each in enumerate(rest) if each.get("role") == "assistant"]
            for end in (masked_until(rest), *answers[-1:], len(rest)):
                rest = with_marker(rest, end, moving)
        instructions = (
            messages[:opening] if fixed is None else with_marker(messages[:opening], opening, fixed)
        )
        return {**request, "messages": [*instructions, *rest]}


def with_implicit_marker_made_explicit(request: Request, rules_of: RulesOf) -> Request:
    """A provider puts its own marker at the very end, where text that is sent once is to go."""
    messages, kind = request["messages"], kind_of_cache(request, rules_of)
    if "cache_control" in request:
        bare = {key: value for key, value in request.items() if key != "cache_control"}
        marker = {"cache_control": request["cache_control"]}
        return {**bare, "messages": with_marker(messages, len(messages), marker)}
    options = request.get("prompt_cache_options") or {}
    if kind != "openai-breakpoints" or options.get("mode") == "explicit":
        return request
    # A lookup tries the ends of earlier messages, so this one is found by the next request.
    return {**request, "messages": with_marker(messages, len(messages), BREAKPOINT)}
