"""A prompt as a list of parts. Every front end produces it, and rules see nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from pycontext.linter.source import Span

DOCUMENT_SIZE = 2000
"""In characters, for a text that is stored elsewhere."""


class Changes(IntEnum):
    """How often a value changes, rarest first."""

    NEVER = auto()
    DEPLOYMENT = auto()
    PROCESS = auto()
    DAY = auto()
    CONVERSATION = auto()
    RUN = auto()
    """Once before a loop of calls. It counts as REQUEST if the history outlives the loop."""
    REQUEST = auto()


class Origin(Enum):
    CLOCK = auto()
    RANDOM = auto()
    COUNTER = auto()
    LIVE = auto()
    STATE = auto()
    """The conversation itself changes it, on some turns."""
    INPUT = auto()
    """Text from the user or the request."""
    UNORDERED = auto()
    SELECTION = auto()
    WINDOW = auto()
    EDIT = auto()
    REPLY = auto()
    """It comes from the model. It is STATE once it is kept for a later turn."""
    STORE = auto()
    """It is read from a file, a table or a service. It is LIVE if its name says so."""
    HASHED = auto()
    """A hash table. It is UNORDERED once it is ranged over."""
    NEWEST_FIRST = auto()
    """A list in that order. It is a WINDOW once it is cut."""


LATENT = (Origin.REPLY, Origin.STORE, Origin.HASHED, Origin.NEWEST_FIRST)
"""These say where a value comes from, and not yet that it changes."""


class ValueCause(NamedTuple):
    """Why a value changes."""

    origin: Origin
    changes: Changes
    span: Span
    is_guess: bool = False
    """It was guessed from a name."""
    is_held: bool = False
    """It stays as it is for the length of a conversation, even past midnight."""
    crossings: int = 0
    """How often the bare value passed from one file to another."""
    is_declared: bool = False
    """The user's config says so."""
    is_occasional: bool = False
    """It is read for every request, and changes on some."""

    def is_per_request(self, *origins: Origin) -> bool:
        return self.origin in origins and self.changes >= Changes.RUN

    def is_sure(self, *origins: Origin) -> bool:
        return self.origin in origins and not self.is_guess

    def as_selection(self) -> "ValueCause":
        """The cause of a choice that depends on this."""
        is_occasional = self.is_occasional or self.origin is Origin.STATE
        return self._replace(origin=Origin.SELECTION, is_occasional=is_occasional)

    def as_live(self) -> "ValueCause":
        return self._replace(origin=Origin.LIVE, is_guess=True)

    def at_most(self, changes: Changes) -> "ValueCause":
        """This cause, for a value that is computed no more often than `changes`."""
        # Processes agree on the date and on their files, but not on the time or random values.
        is_own = self.origin in (Origin.CLOCK, Origin.RANDOM) and self.changes > Changes.DAY
        is_order = self.origin in (Origin.UNORDERED, Origin.HASHED)
        if changes is Changes.PROCESS and not is_own and not is_order:
            changes = Changes.DEPLOYMENT
        is_held = self.is_held or changes is Changes.CONVERSATION
        return self._replace(changes=min(self.changes, changes), is_held=is_held)


def guessed(causes: Iterable[ValueCause]) -> tuple[ValueCause, ...]:
    return tuple(cause._replace(is_guess=True) for cause in causes)


class Kind(Enum):
    TEXT = auto()
    """Fixed text that is in the source."""
    DOCUMENT = auto()
    """Fixed text that is stored elsewhere, and so presumably long."""
    VALUE = auto()
    HISTORY = auto()
    MARKER = auto()


Branch = frozenset[tuple[int, int]]
"""Pairs of a condition and the arm that it must take for a part to be sent."""


def can_meet(one: Branch, other: Branch) -> bool:
    both = one | other
    return len(dict(both)) == len(both)


class Join(NamedTuple):
    span: Span
    size: int
    """Of the text that joins a longer one there."""
    is_pass: bool


class Part(NamedTuple):
    kind: Kind
    role: str
    """One of "tools", "system", "user" and "assistant", or empty if the source does not say."""
    span: Span
    branch: Branch = frozenset()
    text: str = ""
    """The text itself, a value's name, or a marker's lifetime."""
    causes: tuple[ValueCause, ...] = ()
    repeats: bool = False
    """It is repeated for every item of a list of unknown length."""
    is_text: bool = False
    """A history that is written out inside one message."""
    is_read: bool = False
    """A document whose text was found in the project."""
    is_grown: bool = False
    """A history that starts anew with each loop of calls."""
    is_argument: bool = False
    """It comes from a caller that is not in the project."""
    distance: int = 0
    """The searches that it took to find. With each, less is known of how often its code runs."""
    guards: int = 0
    """For a condition, the size of the text that it decides on."""
    is_placed: bool = False
    """Its span is final, since it stands among words there."""
    trail: tuple[Join, ...] = ()
    """Where the text that holds it joins longer ones, innermost first."""


def size(parts: list[Part]) -> int:
    texts = (len(" ".join(part.text.split())) for part in parts if part.kind is Kind.TEXT)
    return sum(texts) + DOCUMENT_SIZE * sum(part.kind is Kind.DOCUMENT for part in parts)


def has_kind(parts: Iterable[Part], kind: Kind) -> bool:
    return any(part.kind is kind for part in parts)


@dataclass(frozen=True)
class Prompt:
    parts: tuple[Part, ...]
    is_open: bool
    """Its messages are added elsewhere, so a history may follow."""
    name: str = ""
    """Identifies the prompt within its file, from one commit to the next."""
    site: Span | None = None
    """The code that sends or builds it."""
    is_sent: bool = False
    """It is seen to be built anew for each call. Otherwise it may be kept for a conversation."""
    is_request: bool = False
    """It is handed to a model or an agent, and so is no piece of another prompt."""

    @property
    def is_understood(self) -> bool:
        return any(part.kind in (Kind.TEXT, Kind.DOCUMENT) or part.causes for part in self.parts)

    @cached_property
    def _ways(self) -> Branch:
        return Branch().union(*{part.branch for part in self.parts})

    def around(self, index: int) -> tuple[list[Part], list[Part]]:
        """The parts that can be sent before this one, and after it."""
        taken = dict(self.parts[index].branch)
        rivals = {way for way in self._ways if taken.get(way[0], way[1]) != way[1]}
        before, after = (
            [part for part in side if rivals.isdisjoint(part.branch)]
            for side in (self.parts[:index], self.parts[index + 1 :])
        )
        return before, after
