"""The layout in which what changes comes last."""

import re
from collections.abc import Sequence
from typing import Any

from pycontext.base.errors import InputError
from pycontext.policies.first_seen import FirstSeen
from pycontext.policies.history import History
from pycontext.policies.markers import RulesOf, usual_rules
from pycontext.policies.messages import (
    Block,
    Message,
    Request,
    blocks_of,
    is_system,
    markers_of,
    text_of,
)
from pycontext.policies.passing_values import PassingValues
from pycontext.policies.tail import with_tail
from pycontext.policies.volatile import Learner, remainder, spans

# Anthropic leaves it out of the prefix, and reads it only where it is.
BILLING_HEADER = "x-anthropic-billing-header"


class StableFirst:
    """Instructions, tools, examples, history, then the query and what changes. It loses nothing.

    `volatile` has regular expressions for the lines of the instructions that are to go behind the
    history. Without it they are learned from the requests, so the first one or two still miss.
    `examples` are the `name`s of example messages. Use one object for all requests: it remembers
    the order in which tools and keys first came.
    """

    def __init__(
        self,
        volatile: Sequence[str] | None = None,
        examples: Sequence[str] = ("example_user", "example_assistant"),
        rules_of: RulesOf = usual_rules,
    ) -> None:
        self._learner = Learner()
        self._is_learning = volatile is None
        try:
            given = [volatile] if isinstance(volatile, str) else volatile or ()
            self._learner.patterns = [re.compile(each, re.MULTILINE) for each in given]
        except (re.error, TypeError) as error:
            raise InputError(f"volatile must be a list of regular expressions: {error}") from error
        self._examples = examples
        self._rules_of = rules_of
        self._first_seen = FirstSeen()
        self._passing = PassingValues()

    @property
    def volatile(self) -> list[str]:
        learner = self._learner
        return learner.lasting if self._is_learning else [each.pattern for each in learner.patterns]

    def study(self, request: Request) -> None:
        """Learns from a request without rewriting it."""
        self._learner.observe("\n".join(_texts(_instructions(request))))

    def __call__(self, request: Request) -> Request:
        request = {**request, "messages": self._in_order(History(request).messages)}
        request, elsewhere = self._passing.taken_out(request)
        if request.get("tools"):
            request["tools"] = self._first_seen.tools(request["tools"])
        if "response_format" in request:
            request["response_format"] = self._first_seen.value(
                "format", request["response_format"]
            )
        contents = _instructions(request)
        text = "\n".join(_texts(contents))
        if self._is_learning:
            self._learner.observe(text)
        removed = spans(self._learner.patterns, text)
        lines = []
        if removed and remainder(text, removed).strip():
            lines = [text[start:end].strip("\n") for start, end in removed]
            request = _with_instructions(request, _without(contents, removed))
        moved = "\n".join(filter(None, lines + elsewhere))
        return with_tail(request, moved, self._rules_of) if moved.strip() else request

    def _in_order(self, messages: list[Message]) -> list[Message]:
        """An instruction that came in the course of a conversation stays where it was sent."""

        def is_example(message: Message) -> bool:
            return message.get("name") in self._examples

        answers = (
            at
            for at, m in enumerate(messages)
            if m.get("role") == "assistant" and not is_example(m)
        )
        end = max(next(answers, len(messages)), len(_opening(messages)))
        # Behind a first question, a second instruction is a reminder that is meant to come last.
        first = len(_opening(messages))
        rest = sorted(
            messages[first:end], key=lambda m: (bool(first) or not is_system(m), not is_example(m))
        )
        opening = [*messages[:first], *rest]
        return [*opening, *map(self._first_seen.message, messages[end:])]


def _opening(messages: list[Message]) -> list[Message]:
    return messages[
        : next((at for at, m in enumerate(messages) if not is_system(m)), len(messages))
    ]


def _instructions(request: Request) -> list[Any]:
    return [request.get("system"), *(each.get("content") for each in _opening(request["messages"]))]


def _is_movable(block: Block) -> bool:
    return isinstance(text := block.get("text"), str) and not text.startswith(BILLING_HEADER)


def _texts(contents: list[Any]) -> list[str]:
    return [block["text"] for each in contents for block in blocks_of(each) if _is_movable(block)]


def _without(contents: list[Any], removed: list[tuple[int, int]]) -> list[Any]:
    """`removed` counts in all their texts, joined. An emptied block hands its marker back."""
    offset = 0
    kept: list[list[Block]] = []
    last: Block | None = None
    for content in contents:
        kept.append([])
        for block in map(dict, blocks_of(content)):
            if _is_movable(block):
                size = len(block["text"])
                own = [
                    (max(a - offset, 0), min(b - offset, size))
                    for a, b in removed
                    if a < offset + size and b > offset
                ]
                block["text"] = remainder(block["text"], own)
                offset += size + 1
                if own and not block["text"].strip():
                    (last or {}).update(markers_of(block))
                    continue
            kept[-1].append(last := block)
    pairs = zip(contents, kept, strict=True)
    return [
        new if isinstance(old, list) or any(map(markers_of, new)) else text_of(new)
        for old, new in pairs
    ]


def _with_instructions(request: Request, contents: list[Any]) -> Request:
    system, *rest = contents
    messages = request["messages"]
    opening = [{**old, "content": new} for old, new in zip(messages, rest, strict=False) if new]
    changed = {**request, "messages": [*opening, *messages[len(rest) :]]}
    return {**changed, "system": system} if request.get("system") else changed
