"""Holds a run to its budget of memory."""

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pycontext import _core
from pycontext.base.errors import InputError

# What a command has loaded by then. A program that calls the library may hold much more.
MOST_AT_START = 96 << 20
# The rest is for what is added between two checks, and for the report.
USABLE_SHARE = 0.9
# A batch past this share of the budget goes through the stages alone.
LARGE_SHARE = 1 / 32
LONG_RECORD_BYTES = 1 << 19
# Each value and each message takes this much beside its text.
BYTES_PER_MARK = {b",": 96, b'"role"': 2560}


class MemoryLimitError(InputError):
    """The pass cannot go on within `--memory`."""


def _resident_bytes() -> int:
    """Without what is shared with other processes, such as Ray's store."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with Path("/proc/self/statm").open("rb", buffering=0) as sizes:
        _, resident, shared = map(int, sizes.read(256).split()[:3])
    return (resident - shared) * resource.getpagesize() + (32 << 20)


class Guard:
    """The stores evict by themselves. This is for what cannot be worked out again."""

    def __init__(self, budget: int) -> None:
        self.large_bytes = int(budget * LARGE_SHARE)
        self._budget = budget
        self._limit = budget + max(_resident_bytes() - MOST_AT_START, 0)
        self._slack = int((1 - USABLE_SHARE) * budget)

    def make_room(self, size: int, subject: str = "a long prompt") -> None:
        """Stops the run ahead of a step that may take that many bytes, unless they are free."""
        if size > self.large_bytes:
            self._require(size + self._slack // 2, subject)

    def make_room_to_parse(
        self, text: bytes | bytearray, size: int, copies: int, where: str
    ) -> None:
        """For the JSON in the first `size` bytes."""
        if size > LONG_RECORD_BYTES:
            overhead = sum(
                each * text.count(mark, 0, size) for mark, each in BYTES_PER_MARK.items()
            )
            self.make_room(copies * size + overhead, f"{where}: a long record")

    @contextmanager
    def watching(self, requests: int) -> Iterator[None]:
        """Stops the run if it is near the budget, or if one more such step would take it over."""
        before = _resident_bytes()
        yield
        growth = _resident_bytes() - before
        self._require(max(growth, self._slack), f"after {requests:,} requests the pass")

    @contextmanager
    def exempting(self) -> Iterator[None]:
        """What is taken meanwhile, such as a model's weights, is not of the budget."""
        before = _resident_bytes()
        yield
        self._limit += _resident_bytes() - before

    def _require(self, size: int, subject: str) -> None:
        if _resident_bytes() + size > self._limit:
            _core.trim_memory()
            if _resident_bytes() + size > self._limit:
                raise MemoryLimitError(
                    f"{subject} needs more than {self._budget >> 20:,} MiB: raise --memory"
                )
