"""The figures that several results share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pycontext import _core


@dataclass(frozen=True)
class Tokens:
    """Prompt tokens by bucket: the part of the request that a token's first byte is in."""

    total: int
    system: int
    tools: int
    conversation: int
    tool_results: int
    template: int
    unseen: int

    @classmethod
    def from_buckets(cls, buckets: Sequence[int]) -> Self:
        return cls(sum(buckets), *buckets)

    def by_label(self) -> dict[str, int]:
        """The buckets as a report lists them, with "unseen" only if it has tokens."""
        named = {name.replace("_", " "): count for name, count in vars(self).items()}
        del named["total"]
        return {name: count for name, count in named.items() if count or name != "unseen"}


@dataclass(frozen=True)
class Share:
    """Some of a log's requests, added up."""

    requests: int
    total_tokens: int
    hit_tokens: int
    hit_rate: float
    lost_tokens: int
    cost: float | None
    total_cost: float | None
    reported_hit_rate: float | None

    @staticmethod
    def values_of(
        totals: _core.Totals,
    ) -> tuple[int, int, int, float, int, float | None, float | None, float | None]:
        tokens, hit, checked = totals.tokens, totals.hit_tokens, totals.checked_tokens
        simulated = totals.requests, tokens, hit, hit / max(tokens, 1), totals.lost_tokens
        reported_rate = totals.reported_cached_tokens / checked if checked else None
        return *simulated, totals.cost, totals.total_cost, reported_rate
