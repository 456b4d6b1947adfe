"""Reads each message once, where nobody changes one in place.

A request repeats the messages and tools of the one before. A replay has the very same objects for
them, so it may go by identity. An application may edit its own between calls, so there it may not.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import compress, count, repeat
from operator import is_
from typing import Any, TypeVar

from pycontext.shapes import Shape

T = TypeVar("T")
MOST_HELD = 100_000


class Frozen:
    """What functions have made of objects. It holds those, so that no other gets their `id`."""

    def __init__(self, room: int) -> None:
        self._room = self._left = room
        self._results: dict[object, dict[int, Any]] = defaultdict(dict)
        self._held: list[object] = []

    def make_room(self, size: int) -> None:
        """For so many bytes of new messages."""
        self._left -= size
        if self._left < 0 or len(self._held) > MOST_HELD:
            self._results.clear()
            self._held, self._left = [], self._room

    def each(self, read: Callable[[Shape, Any], T], shape: Shape, items: Sequence[Any]) -> list[T]:
        known = self._results[read, shape]
        found: list[Any] = list(map(known.get, map(id, items)))
        for at in compress(count(), map(is_, found, repeat(None))):
            found[at] = known[id(items[at])] = read(shape, items[at])
            self._held.append(items[at])
        return found


FROZEN: ContextVar[Frozen | None] = ContextVar("frozen", default=None)


@contextmanager
def reading_with(frozen: Frozen | None) -> Iterator[None]:
    token = FROZEN.set(frozen)
    try:
        yield
    finally:
        FROZEN.reset(token)


def each(read: Callable[[Shape, Any], T], shape: Shape, items: Sequence[Any]) -> list[T]:
    """`read(shape, item)` for each. Nobody may change a result, and none is None."""
    if (frozen := FROZEN.get()) is None:
        return list(map(read, repeat(shape), items))
    return frozen.each(read, shape, items)


def once(read: Callable[[Shape, Any], T], shape: Shape, item: object) -> T:
    return each(read, shape, (item,))[0]
