"""Where the request that is being rewritten will go, and what that provider takes and charges."""

import math
import time
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.shapes import ANTHROPIC, CHAT, RESPONSES, Message, Shape

T = TypeVar("T")

MAX_TARGETS = 256
CHARACTERS_PER_TOKEN = 4


class Rates(NamedTuple):
    """Each is a share of the price of plain input."""

    read: float
    write: float
    long_write: float

    @property
    def miss(self) -> float:
        """What a token costs more when it has to be cached again."""
        return self.write - self.read


class Target:
    """One model at one provider, through one API."""

    def __init__(self, models: Models, model: str, provider: str, shape: Shape) -> None:
        self._models = models
        self._served = model, provider
        self.shape = shape
        self.rules = models.rules_of(model, provider)
        self.binds_thinking = self.rules.flag("binds_thinking")
        self.keeps_histories = False
        """Some request has continued a history on the server, where an addition would linger."""
        self.is_anthropic_api = shape is ANTHROPIC and provider in ("", "anthropic")

    @cached_property
    def follows_system_messages(self) -> bool:
        """A gateway that translates a request moves its system messages to the front."""
        if self.rules.name == "anthropic":
            is_direct = self.is_anthropic_api
        elif self.rules.name == "openai":
            is_direct = self.shape in (CHAT, RESPONSES)
        else:
            is_direct = self.shape is CHAT
        return is_direct and self._models.follows_system_messages(*self._served)

    @cached_property
    def window(self) -> int | None:
        return self._models.window_of(*self._served)

    @cached_property
    def rates(self) -> Rates:
        model, provider = self._served
        for price in self._models.prices.find(_core.Tariff(provider, model, "", False), None)[:1]:
            if price.input:
                rates = price.read, price.write, price.long_write
                return Rates(*(rate / price.input for rate in rates))
        factors = (self.rules.values.get(key, 1) for key in ("write_factor", "long_write_factor"))
        return Rates(0 if self.rules.is_engine else 0.1, *factors)

    @property
    def longest_lifetime(self) -> float:
        """In seconds."""
        values = self.rules.values
        lifetimes = [values.get("ttl"), values.get("long_ttl"), *values.get("ttls", {}).values()]
        return float(max(filter(None, lifetimes), default=math.inf))

    def is_too_short_to_cache(self, characters: int) -> bool:
        """It errs towards no, since code and JSON have short tokens."""
        return bool(2 * characters < CHARACTERS_PER_TOKEN * self.rules.values.get("minimum", 0))


Memo = dict[tuple[object, int], tuple[object, Any]]
"""By a function and the identity of its argument: that argument, and the result."""
Targets = Callable[[str, str, Shape], Target]


def targets_of(models: Models) -> Targets:
    return lru_cache(MAX_TARGETS)(lambda *served: Target(models, *served))


@cache
def default_targets() -> Targets:
    return targets_of(Models(Settings()))


@dataclass(slots=True)
class Route:
    """What a caller knows of one request beyond its body. `ROUTE` hands it to the policies."""

    targets: Targets = field(default_factory=default_targets)
    model: str = ""
    provider: str = ""
    time: float | None = field(default_factory=time.time)
    """In seconds."""
    shape: Shape | None = None
    serves_many: bool = False
    """The caller may be one of several workers, so a conversation is never guessed at."""
    listeners: list[Callable[[Collection[str]], None]] = field(default_factory=list)
    """A caller that sees the answer gives each the ids and signatures in it."""
    void_seals: set[int] = field(default_factory=set)
    """Thinking that is known or suspected to be bound to another prefix."""
    remarks: set[str] = field(default_factory=set)
    """What the policies could not fix, or gave up. Keys of `findings.rejections.REMARKS`."""
    memo: Memo = field(default_factory=dict)

    def hear(self, marks: Collection[str]) -> None:
        for listener in self.listeners if marks else ():
            listener(marks)


class Trip:
    """One request's way through a chain of steps."""

    def __init__(self, route: Route, target: Target) -> None:
        self.route = route
        self.target = target
        self.has_moved_messages = False
        """A step has left some out or put some in, which can upset the order of roles."""

    def once(self, function: Callable[..., T], argument: object, *more: object) -> T:
        """For each function and argument. Nobody may change that or the result afterwards."""
        if (known := self.route.memo.get(key := (function, id(argument)))) is None:
            known = self.route.memo[key] = argument, function(argument, *more)
        result: T = known[1]
        return result

    def outline(self, messages: list[Message]) -> _core.Outline:
        return self.once(_core.Outline, messages)


ROUTE: ContextVar[Route | None] = ContextVar("route", default=None)
TRIP: ContextVar[Trip | None] = ContextVar("trip", default=None)
