"""Puts together a call's span and its log records, which each tell a part of it."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from pycontext._core import size_of
from pycontext.logs.loose_json import Json

SIGNAL_BYTES = 200
RESPONSE_ID = "gen_ai.response.id"
CANDIDATES = 32


class Kind(IntEnum):
    """Where two say different things of one call, the later in this list is right."""

    NO_CALL = auto()
    """A span of any other work."""
    SPAN = auto()
    MESSAGE = auto()
    CHOICE = auto()
    DETAILS = auto()
    ERROR = auto()
    REQUEST = auto()
    RESPONSE = auto()
    USAGE = auto()


@dataclass(slots=True)
class Signal:
    """A span or a log record, with its attributes as the GenAI conventions name them."""

    kind: Kind
    line: int
    trace: str
    span: str
    time: Any
    attributes: Json
    resource: Json
    end_time: Any = None
    parent: str | None = None
    is_other_work: bool = False
    has_failed: bool = False
    offers: tuple[Hashable, ...] = ()
    """The keys by which a later signal may find its call."""
    seeks: tuple[Hashable, ...] = ()
    is_elsewhere: bool = False
    """Another file has this call's prompt, and counts it."""


@dataclass(eq=False, slots=True)
class _Group:
    signals: list[Signal]
    size: int = 0
    kinds: set[Kind] = field(default_factory=set)
    response_id: object = None

    def fits(self, later: "_Group") -> bool:
        """A call has one signal of each kind, but for its messages and then its choices."""
        if self.response_id and later.response_id and self.response_id != later.response_id:
            return False
        is_next_call = Kind.MESSAGE in later.kinds and Kind.CHOICE in self.kinds
        return not is_next_call and self.kinds & later.kinds <= {Kind.MESSAGE, Kind.CHOICE}


class Joiner:
    def __init__(self) -> None:
        self.bytes = 0
        self._groups: OrderedDict[_Group, None] = OrderedDict()
        self._offered: dict[Hashable, deque[_Group]] = {}

    def add(self, *signals: Signal) -> None:
        """These are of one call."""
        group = _Group(list(signals), kinds={signal.kind for signal in signals})
        for signal in signals:
            group.size += SIGNAL_BYTES + size_of(signal.attributes)
            group.response_id = group.response_id or signal.attributes.get(RESPONSE_ID)
        self.bytes += group.size
        time = signals[0].time
        for key in (key for signal in signals for key in signal.seeks):
            fitting = [old for old in reversed(self._offered.get(key, ())) if old.fits(group)]
            if fitting:
                old = min(fitting, key=lambda old: _distance(old.signals[0].time, time))
                self._remove(old)
                group.signals[:0] = old.signals
                group.size += old.size
                group.kinds |= old.kinds
                group.response_id = group.response_id or old.response_id
        self._groups[group] = None
        for key in _offers(group):
            self._offered.setdefault(key, deque(maxlen=CANDIDATES)).append(group)

    def release(self, bytes_left: int) -> Iterator[list[Signal]]:
        """The signals of each call, the oldest first."""
        while self.bytes > bytes_left:
            self._remove(group := next(iter(self._groups)))
            self.bytes -= group.size
            yield group.signals

    def _remove(self, group: _Group) -> None:
        del self._groups[group]
        for key in _offers(group):
            if group in (others := self._offered.get(key, deque())):
                others.remove(group)
                if not others:
                    del self._offered[key]


def _offers(group: _Group) -> set[Hashable]:
    return {key for signal in group.signals for key in signal.offers}


def _distance(one: Any, other: Any) -> int:
    return abs(one - other) if isinstance(one, int) and isinstance(other, int) else 0
