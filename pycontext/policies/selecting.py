"""The policies that leave out whole turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.policies.history import History, user_part
from pycontext.policies.route import Trip
from pycontext.policies.step import Step
from pycontext.shapes import Request


@dataclass(frozen=True)
class Window(Step):
    """The last `size` messages, without separating a call from its result.

    With a `stride` of 1 it slides on every turn, and loses the cache. With more, its start moves by
    that many messages at a time. The latest turn is always whole, and if the window opens with an
    answer, the user message before it stays too.
    """

    size: int = 20
    stride: int = 1

    def __post_init__(self) -> None:
        if units.count("stride", self.stride) > units.count("size", self.size):
            raise InputError(f"stride must be at most the size, {self.size}, not {self.stride}")

    def rewrite(self, request: Request, trip: Trip) -> Request:
        history = trip.once(History, request)
        messages = history.messages
        counted = [index for index in range(history.end) if index not in history.protected]
        if len(counted) <= self.size or not history:
            return history.with_messages(messages)
        dropped = -((self.size - len(counted)) // self.stride) * self.stride
        starts = (index for index in counted[dropped:] if history.may_start_at(index))
        return history.select(
            range(min(next(starts, history.end), history.starts[-1]), history.end)
        )


@dataclass(frozen=True)
class UserOnly(Step):
    """Every user message, and at least the last `keep` turns in full."""

    keep: int = 4
    stride: int = 4

    def __post_init__(self) -> None:
        units.count("keep", self.keep)
        units.count("stride", self.stride)

    def rewrite(self, request: Request, trip: Trip) -> Request:
        history = trip.once(History, request)
        cut = history.start_of(history.old_turns(self.keep, self.stride))
        old = (
            message if index in history.protected else user_part(history.shape, message)
            for index, message in enumerate(history.messages[:cut])
            if history.roles[index] == "user" or index in history.protected
        )
        return history.with_messages([*filter(None, old), *history.messages[cut:]])


@dataclass(frozen=True)
class Scope(Step):
    """A sub-agent's view: the instructions, the chosen `turns` and the latest one.

    Turns count from 0, or back from -1. Those that count back change on every turn.
    """

    turns: Sequence[int] = (0,)

    def __post_init__(self) -> None:
        if not isinstance(self.turns, Sequence) or not all(
            type(turn) is int for turn in self.turns
        ):
            raise InputError(f"turns must be a list of whole numbers, not {self.turns!r}")

    def rewrite(self, request: Request, trip: Trip) -> Request:
        history = trip.once(History, request)
        count = len(history)
        chosen = {turn % count for turn in (*self.turns, -1) if -count <= turn < count}
        return history.select(index for turn in chosen for index in history.turn(turn))
