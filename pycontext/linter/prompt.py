"""The one model that every front end makes, and that is all a rule sees."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from pycontext.linter.source import Span


class Changes(IntEnum):
    """How often, rarest first."""

    NEVER = auto()
    DEPLOYMENT = auto()
    PROCESS = auto()
    DAY = auto()
    CONVERSATION = auto()
    RUN = auto()
    """Once ahead of a loop of calls: per request if the history outlives the loop."""
    REQUEST = auto()


class Origin(Enum):
    CLOCK = auto()
    RANDOM = auto()
    COUNTER = auto()
    LIVE = auto()
    INPUT = auto()
    """What the user or the request brings."""
    UNORDERED = auto()
    SELECTION = auto()
    WINDOW = auto()
    EDIT = auto()


class Cause(NamedTuple):
    """Why a value changes."""

    origin: Origin
    changes: Changes
    span: Span
    is_guess: bool = False
    """Only a name says so."""
    is_held: bool = False
    """It stays as it is for the length of a conversation, even past midnight."""

    def at_most(self, changes: Changes) -> "Cause":
        """The same, for a value that is computed no more often than that."""
        # Processes agree on the date and on their files, but not on the time or on chance.
        is_own = self.origin in (Origin.CLOCK, Origin.RANDOM) and self.changes > Changes.DAY
        if changes is Changes.PROCESS and not is_own and self.origin is not Origin.UNORDERED:
            changes = Changes.DEPLOYMENT
        is_held = self.is_held or changes is Changes.CONVERSATION
        return self._replace(changes=min(self.changes, changes), is_held=is_held)


class Kind(Enum):
    TEXT = auto()
    """Fixed, and in the source."""
    DOCUMENT = auto()
    """Fixed, and kept elsewhere, so presumably long."""
    VALUE = auto()
    HISTORY = auto()
    MARKER = auto()


Branch = frozenset[tuple[int, int]]
"""The way that each condition must go for a part to be there."""


def can_meet(one: Branch, other: Branch) -> bool:
    ways = dict(one)
    return all(ways.get(condition, way) == way for condition, way in other)


class Part(NamedTuple):
    kind: Kind
    role: str
    """One of "tools", "system", "user" and "assistant", or empty if the source does not say."""
    span: Span
    branch: Branch = frozenset()
    text: str = ""
    """The text itself, a value's name, or a marker's lifetime."""
    causes: tuple[Cause, ...] = ()
    repeats: bool = False
    """It is there once for each of any number of items."""
    is_text: bool = False
    """A history that is written out inside one message."""
    is_read: bool = False
    """A document whose text was found in the project."""


def has_kind(parts: Iterable[Part], kind: Kind) -> bool:
    return any(part.kind is kind for part in parts)


@dataclass(frozen=True)
class Prompt:
    parts: tuple[Part, ...]
    is_open: bool
    """Its messages are added elsewhere, so a history may follow."""
    name: str = ""
    """Tells it from the others of its file, from one commit to the next."""

    def around(self, index: int) -> tuple[list[Part], list[Part]]:
        """The parts that can be sent ahead of this one, and behind it."""
        branch = self.parts[index].branch
        ahead, behind = (
            [part for part in side if not branch or can_meet(branch, part.branch)]
            for side in (self.parts[:index], self.parts[index + 1 :])
        )
        return ahead, behind
