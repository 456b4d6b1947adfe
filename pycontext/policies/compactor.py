"""One round of compaction, and the plan that keeps its outcome the same from then on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pycontext.policies import facts, sizes
from pycontext.policies.documents import documents_of, with_documents
from pycontext.policies.history import History, is_protected, own_words
from pycontext.policies.masking import result_id
from pycontext.policies.messages import (
    Message,
    as_text,
    calls_of,
    results_of,
    text_of,
    with_result,
    without_markers,
)
from pycontext.policies.store import Conversation
from pycontext.policies.summaries import Kind, Remark, Summariser, checked, extractive, task_for

LEAST_CUT = 0.5
MOST_CUT = 0.7
SHORTEST_SUMMARISED = 100


@dataclass(frozen=True)
class Plan:
    """It holds no message, since the markers in those move from request to request."""

    cut: int = 0
    """The messages ahead of it are summarised, but for instructions and the first question."""
    summary: str = ""
    rules: tuple[str, ...] = ()
    results: dict[tuple[int, int | None], str] = field(default_factory=dict)
    documents: dict[int, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Compaction:
    """What one round did. Tokens are estimates."""

    tokens_before: int
    tokens_after: int
    stages: list[Kind]
    remarks: list[Remark]


@dataclass(frozen=True)
class Compactor:
    summarise: Summariser
    document_tags: Sequence[str]
    pinned: Collection[str]
    store: Conversation | None

    def applied(self, plan: Plan, history: History, end: int | None = None) -> list[Message]:
        messages = history.messages[:end]
        for (at, block), summary in plan.results.items():
            messages[at] = with_result(messages[at], block, summary)
        for at, summaries in plan.documents.items():
            messages[at] = with_documents(messages[at], self.document_tags, summaries.get)
        if not plan.cut:
            return messages
        first = history.starts[0]
        kept = [
            m
            for at, m in enumerate(messages[: plan.cut])
            if is_protected(m) or (at == first and own_words(m))
        ]
        summary = f"<summary_of_earlier_turns>\n{plan.summary}\n</summary_of_earlier_turns>"
        return [*kept, {"role": "user", "content": summary}, *messages[plan.cut :]]

    def size(self, plan: Plan, history: History, end: int | None = None) -> int:
        return sum(map(sizes.message_tokens, self.applied(plan, history, end)))

    def compacted(
        self, plan: Plan, history: History, turns: int, keep: int
    ) -> tuple[Plan, Compaction]:
        """As of the first `turns`, of which the last `keep` stay whole."""
        return _Round(self, plan, history, turns, keep).run()


class _Round:
    def __init__(
        self, compactor: Compactor, plan: Plan, history: History, turns: int, keep: int
    ) -> None:
        self._compactor = compactor
        self._plan = plan
        self._history = history
        self._end = history.start_of(turns)
        self._old = history.start_of(max(turns - keep, 0))
        self._latest = history.start_of(turns - 1)
        messages = history.messages[: self._end]
        asked = next(filter(None, map(own_words, reversed(messages))), {})
        self._goal = text_of(asked.get("content"))
        self._fixed = sum(sizes.message_tokens(each) for each in messages if is_protected(each))
        self._before = self._size = self._measured(plan)
        self._remarks: list[Remark] = []

    def run(self) -> tuple[Plan, Compaction]:
        stages: list[Kind] = []
        steps: dict[Kind, Any] = {
            "tool result": self._results,
            "conversation": self._turns,
            "document": self._documents,
        }
        for kind, step in steps.items():
            size = self._size
            if not self._is_done:
                step()
            stages += [kind] * (self._size < size)
        return self._plan, Compaction(self._before, self._size, stages, self._remarks)

    @property
    def _is_done(self) -> bool:
        return self._size <= (1 - LEAST_CUT) * self._before

    def _measured(self, plan: Plan) -> int:
        """Of what may be compacted at all."""
        return self._compactor.size(plan, self._history, self._end) - self._fixed

    def _summary(
        self, kind: Kind, text: str, replaced: int, rules: Sequence[str] = ()
    ) -> str | None:
        """None if it would be no shorter than the `replaced` tokens."""
        if replaced < SHORTEST_SUMMARISED:
            return None
        least = round((1 - MOST_CUT) * self._before) - (self._size - replaced)
        task = task_for(kind, text, self._goal)
        failed: list[Remark] = []
        for summarise in dict.fromkeys([self._compactor.summarise, extractive]):
            summary, remarks = checked(summarise, task, list(rules), least)
            if sizes.tokens(summary) + SHORTEST_SUMMARISED // 4 < replaced:
                self._remarks += failed + remarks
                return summary
            failed.append(Remark("too-long", "it was no shorter, so extracts took its place"))
        return None

    def _is_pinned(self, at: int) -> bool:
        pinned = self._compactor.pinned
        return any(c.id in pinned or c.name in pinned for c in calls_of(self._history.messages[at]))

    def _results(self) -> None:
        messages, summaries, originals = self._history.messages, dict(self._plan.results), {}
        is_pinned = False
        for at in range(self._plan.cut, self._old):
            if messages[at].get("role") == "assistant":
                is_pinned = self._is_pinned(at)
            for result in () if is_pinned else results_of(messages[at]):
                if self._is_done or (at, result.block) in summaries:
                    continue
                size = sizes.content_tokens(result.content)
                if summary := self._summary("tool result", text_of(result.content), size):
                    name = result_id(result.content)
                    summaries[at, result.block] = f"[Summary of result {name}]\n{summary}"
                    originals[name] = without_markers(result.content)
                    self._size -= size - sizes.tokens(summaries[at, result.block])
        if originals and self._compactor.store is not None:
            self._compactor.store.keep(originals)
        self._plan = replace(self._plan, results=summaries)

    def _turns(self) -> None:
        plan, history = self._plan, self._history
        # A pinned result needs its call, so the cut stops at its turn.
        pinned = (at for at in range(plan.cut, self._old) if self._is_pinned(at))
        limit = next(pinned, self._old)
        cut = max((start for start in history.starts if start <= limit), default=0)
        start = max(
            plan.cut,
            history.starts[0] + (own_words(history.messages[history.starts[0]]) is not None),
        )
        if cut <= start:
            return
        current = self._compactor.applied(replace(plan, cut=0), history, cut)[start:]
        old = [each for each in current if not is_protected(each)]
        said = (text_of(each.get("content")) for each in filter(None, map(own_words, old)))
        rules = tuple(
            dict.fromkeys([*plan.rules, *(rule for text in said for rule in facts.rules(text))])
        )
        text = "\n".join(filter(None, [plan.summary, *(self._transcribed(each) for each in old)]))
        replaced = sizes.tokens(plan.summary) + sum(map(sizes.message_tokens, old))
        if (summary := self._summary("conversation", text, replaced, rules)) is not None:
            results = {place: each for place, each in plan.results.items() if place[0] >= cut}
            self._plan = replace(plan, cut=cut, summary=summary, rules=rules, results=results)
            self._size = self._measured(self._plan)

    def _transcribed(self, message: Message) -> str:
        lines = [f"result: {text_of(each.content)}" for each in results_of(message)]
        if message.get("role") in ("user", "assistant") and (
            text := text_of(message.get("content"))
        ):
            lines.append(f"{message['role']}: {text}")
        lines += [f"document: {each}" for each in documents_of(message, ())]
        lines += [f"call: {each.name} {as_text(each.arguments)}" for each in calls_of(message)]
        return "\n".join(lines)

    def _documents(self) -> None:
        done = dict(self._plan.documents)
        present = (self._history.starts[0], *range(self._plan.cut, self._latest))
        for at in (at for at in dict.fromkeys(present) if at < self._latest):
            for text in documents_of(self._history.messages[at], self._compactor.document_tags):
                if self._is_done or text in done.get(at, ()):
                    continue
                if summary := self._summary("document", text, sizes.tokens(text)):
                    done[at] = {**done.get(at, {}), text: summary}
                    self._size -= sizes.tokens(text) - sizes.tokens(summary)
        self._plan = replace(self._plan, documents=done)
