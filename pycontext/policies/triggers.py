"""Signs that a context needs attention."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pycontext.policies import sizes
from pycontext.policies.budget import Budget
from pycontext.policies.documents import documents_of
from pycontext.policies.history import own_words
from pycontext.policies.messages import (
    Message,
    Request,
    as_text,
    calls_of,
    is_system,
    results_of,
    text_of,
)
from pycontext.policies.results import is_empty

RETRIEVES = re.compile(r"search|find|grep|retriev|query|look_?up|recall", re.IGNORECASE)
COMPLAINS = re.compile(
    r"\bI (?:already |just )?(?:told you|asked you (?:not|to))|\b(?:as|like) I (?:already )?said"
    r"|\bI already said|\byou (?:forgot|ignored|keep|didn't follow|did not follow|were supposed)",
    re.IGNORECASE,
)
SHORTEST_REPEATED_ANSWER = 40


class Trigger(NamedTuple):
    name: str
    evidence: str


def parts(request: Request, budget: Budget) -> Counter[str]:
    """Estimated tokens, by the names of the shares."""
    found = Counter(
        system=sizes.content_tokens(request.get("system")), tools=sizes.tool_tokens(request)
    )
    names: dict[str, str] = {}
    for message in request["messages"]:
        names |= {call.id: call.name for call in calls_of(message)}
        own = Counter(documents=sum(map(sizes.tokens, documents_of(message, budget.document_tags))))
        for result in results_of(message):
            is_document = names.get(result.call_id) in budget.document_tools
            own["documents" if is_document else "tool_results"] += sizes.content_tokens(
                result.content
            )
        own["system" if is_system(message) else "history"] += (
            sizes.message_tokens(message) - own.total()
        )
        found.update(own)
    return found


def of_size(request: Request, tokens: int, budget: Budget) -> Iterator[Trigger]:
    triggers = budget.triggers
    for name in ("mask_at", "compact_at"):
        if (share := getattr(triggers, name)) is not None and tokens >= share * budget.window:
            yield Trigger(name, f"{tokens / budget.window:.0%} of the window is in use")
    for name, used in parts(request, budget).items() if triggers.share_exceeded else ():
        if (share := getattr(budget.shares, name)) is not None and used > share * budget.window:
            yield Trigger(
                f"share:{name}", f"it takes {used / budget.window:.0%}, and may take {share:.0%}"
            )


def repetition(recent: list[Message], times: int | None) -> Iterator[Trigger]:
    """A call that gets another result each time is polling, and no repetition."""
    answers = [each for each in recent if each.get("role") == "assistant"][-2 * (times or 0) :]
    results = {r.call_id: text_of(r.content) for message in recent for r in results_of(message)}
    said: Counter[tuple[str, ...]] = Counter()
    for message in answers if times else ():
        said.update(
            {(c.name, as_text(c.arguments), results.get(c.id, "")) for c in calls_of(message)}
        )
        if len(text := text_of(message.get("content"))) >= SHORTEST_REPEATED_ANSWER:
            said["the same answer", text] += 1
    for (name, *_), count in said.most_common(1):
        if times and count >= times:
            yield Trigger("repetition", f"{name} came {count} times")


def useless_retrieval(recent: list[Message], budget: Budget) -> Iterator[Trigger]:
    names = {call.id: call.name for message in recent for call in calls_of(message)}
    seen: set[str] = set()
    streak = 0
    for result in (each for message in recent for each in results_of(message)):
        name, text = names.get(result.call_id, ""), text_of(result.content)
        if name in budget.document_tools or RETRIEVES.search(name):
            streak = streak + 1 if text in seen or is_empty(text) else 0
            seen.add(text)
    if budget.triggers.useless_retrieval and streak >= budget.triggers.useless_retrieval:
        yield Trigger("useless_retrieval", f"{streak} searches in a row found nothing new")


def missed_instruction(new: list[Message]) -> Iterator[Trigger]:
    for message in filter(None, map(own_words, new)):
        if found := COMPLAINS.search(text_of(message.get("content"))):
            yield Trigger("missed_instruction", f'the user wrote "{found[0]}"')
