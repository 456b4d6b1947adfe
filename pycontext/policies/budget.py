"""How a context window is divided, and when to act."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from pycontext.base import units
from pycontext.base.errors import InputError, errors_about
from pycontext.base.files import StrPath
from pycontext.base.yaml_files import keywords, read_yaml

ROUNDING = 1e-9
FLAGS = ("share_exceeded", "missed_instruction")


@dataclass(frozen=True)
class Shares:
    """Fractions of the window. A part without a share has no limit of its own."""

    system: float | None = None
    tools: float | None = None
    documents: float | None = None
    history: float | None = None
    tool_results: float | None = None
    reserve: float = 0.1
    """Kept free for the answer."""

    def __post_init__(self) -> None:
        given = {
            key: value for key, value in vars(self).items() if value is not None or key == "reserve"
        }
        total = sum(units.share(f"shares.{key}", value) for key, value in given.items())
        if total > 1 + ROUNDING or self.reserve == 1:
            raise InputError(
                f"shares must add up to at most 1, with a reserve below 1, not {total:g}"
            )


@dataclass(frozen=True)
class Triggers:
    """When a `Keeper` acts. None turns a trigger off."""

    share_exceeded: bool = True
    mask_at: float | None = 0.7
    compact_at: float | None = 0.8
    repetition: int | None = 3
    """The same call or answer this many times."""
    missed_instruction: bool = True
    useless_retrieval: int | None = 3
    """This many searches in a row that found nothing, or nothing new."""
    quality_below: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            key = f"triggers.{name}"
            if name in FLAGS:
                units.flag(key, value)
            elif value is not None and name in ("repetition", "useless_retrieval"):
                units.count(key, value, least=2)
            elif value is not None:
                (units.amount if name == "quality_below" else units.share)(key, value)


@dataclass(frozen=True)
class Budget:
    window: int
    shares: Shares = field(default_factory=Shares)
    triggers: Triggers = field(default_factory=Triggers)
    keep: int = 3
    """The turns that stay whole for as long as the request fits."""
    model: str | None = None
    """The tokenizer that checks the limit. Without it, tokens are estimated on the high side."""
    pinned: Sequence[str] = ()
    document_tools: Sequence[str] = ()
    document_tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        units.count("window", self.window)
        units.count("keep", self.keep)
        if not isinstance(self.model, str | None):
            raise InputError(f"model must be a hub id or a folder, not {self.model!r}")
        for key in ("pinned", "document_tools", "document_tags"):
            units.names(key, getattr(self, key))

    @property
    def limit(self) -> int:
        return round(self.window * (1 - self.shares.reserve))

    @classmethod
    def from_yaml(cls, path: StrPath) -> Self:
        document = read_yaml(path)
        with errors_about(path):
            return cls.from_dict(document)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> Self:
        given = keywords("a budget", table, [member.name for member in fields(cls)])
        if "window" not in given:
            raise InputError("a budget needs a window, in tokens")
        given["window"] = units.tokens("window", given["window"])
        for key, kind in (("shares", Shares), ("triggers", Triggers)):
            values = keywords(key, given.get(key) or {}, [member.name for member in fields(kind)])
            given[key] = kind(**{name: _parse(name, value) for name, value in values.items()})
        return cls(**given)


def _parse(name: str, value: object) -> Any:
    if value is False and name not in (*FLAGS, "reserve"):
        return None
    return units.share(name, value) if isinstance(value, str) and value.endswith("%") else value
