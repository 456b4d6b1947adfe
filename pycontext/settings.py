"""The options that commands share, and their checks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from pycontext.errors import InputError
from pycontext.files import StrPath

CACHES = ("auto", "vllm")
SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class Options(TypedDict, total=False):
    """The keywords of the library calls. `Settings` has their defaults."""

    model: StrPath | None
    models: Mapping[str, StrPath]
    chat_template: StrPath | None
    cache: str
    block_size: int
    reorder_window: float | str
    jobs: int | None
    memory: int


@dataclass(frozen=True)
class Settings:
    model: StrPath | None = None
    """A hub id or a folder. It counts every request."""
    models: Mapping[str, StrPath] = field(default_factory=dict)
    """Without `model`: the hub id or folder for each model name in the log."""
    chat_template: StrPath | None = None
    cache: str = "auto"
    block_size: int = 64
    reorder_window: float | str = "15m"
    jobs: int | None = None
    memory: int = 256 << 20
    """The bytes that each of the core's stores may hold."""

    def __post_init__(self) -> None:
        if self.cache not in CACHES:
            raise InputError(f"cache must be one of {', '.join(CACHES)}, not {self.cache!r}")
        _require_count("block-size", self.block_size)
        _require_count("memory", self.memory)
        if self.jobs is not None:
            _require_count("jobs", self.jobs)
        seconds("reorder-window", self.reorder_window)
        if self.chat_template is not None and self.model is None and not self.models:
            raise InputError("a chat template needs a tokenizer: give --model too")


def seconds(key: str, duration: float | str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]*)", str(duration).strip().lower())
    if match is None or match[2] not in SECONDS_PER_UNIT:
        raise InputError(f"{key} must be a duration such as 30s, 15m or 2h, not {duration!r}")
    return float(match[1]) * SECONDS_PER_UNIT[match[2]]


def _require_count(key: str, value: object) -> None:
    if type(value) is not int or not 1 <= value < 1 << 60:
        raise InputError(f"{key} must be a whole number from 1 up, not {value!r}")
