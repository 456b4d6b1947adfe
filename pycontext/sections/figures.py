"""The figures that several results share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pycontext import _core


@dataclass(frozen=True)
class Tokens:
    """Prompt tokens by the source of their first byte."""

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


@dataclass(frozen=True)
class Share:
    """Some of a log's requests, added up."""

    requests: int
    total_tokens: int
    hit_tokens: int
    hit_rate: float
    lost_tokens: int
    cost: float | None

    @staticmethod
    def values_of(found: _core.Slice) -> tuple[int, int, int, float, int, float | None]:
        rate = found.hit / max(found.total, 1)
        return found.requests, found.total, found.hit, rate, found.lost, found.cost


@dataclass(frozen=True)
class Note:
    """Something that limits the result."""

    kind: str
    requests: int
    message: str


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def rounded(number: int) -> str:
    """To three figures, once it is long."""
    if number < 100_000:
        return f"{number:,}"
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next(each for each in units if number >= 0.9995 * each[0])
    return f"{number / size:.3g}{unit}"
