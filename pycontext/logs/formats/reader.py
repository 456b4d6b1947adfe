"""What the readers share: their shape, and the record that they all write."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from pycontext.base.settings import Settings
from pycontext.logs.sources import Source

Json = dict[str, Any]
# The native reader takes what it cannot see for itself from under this key.
FACTS = "pycontext"


@dataclass
class Run:
    """What the readers of one run know of each other's files."""

    settings: Settings
    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each batch's input, its results by id."""
    bodies: dict[str, Source] = field(default_factory=dict)
    """By name, the files in which Bedrock keeps what is too long for its log."""
    _owners: dict[int, int] = field(default_factory=dict)

    def is_first(self, call: object, place: object) -> bool:
        """Whether no other place has this call. Asking again gives the same answer."""
        return self._owners.setdefault(hash(call), hash(place)) == hash(place)


class Reader:
    """One for each pass over a file. A record that makes it raise is reported and skipped."""

    def __init__(self, run: Run, file: str) -> None:
        self.run = run
        self.file = file

    @staticmethod
    def recognises(record: Json) -> bool:
        raise NotImplementedError

    def read(self, line: int, record: Json) -> Iterable[bytes]:
        raise NotImplementedError

    def finish(self) -> Iterable[bytes]:
        return ()


@dataclass
class Call:
    line: int
    request: Json
    time: object = None
    response: object = None
    usage: object = None
    prompt: Literal["retold", "abridged"] | None = None
    facts: Json = field(default_factory=dict)
    history: tuple[str, list[bytes]] | None = None
    """A field of the request whose items are JSON already, since each is sent many times."""

    def as_line(self) -> bytes:
        facts = {"line": self.line, "prompt": self.prompt, **self.facts}
        record = {FACTS: present(facts), "time": self.time, "response": self.response}
        start = as_json(present({**record, "usage": self.usage}) | {"request": self.request})
        if self.history is None:
            return start
        name, items = self.history
        comma = b", " * bool(self.request)
        return b'%s%s"%s": [%s]}}' % (start[:-2], comma, name.encode(), b", ".join(items))


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def skipped(line: int, reason: str) -> bytes:
    return as_json({FACTS: {"line": line, "skip": reason}})


def left_out(line: int) -> bytes:
    """A call that no model ran."""
    return as_json({FACTS: {"line": line, "left_out": True}})


def present(members: Mapping[str, Any]) -> Json:
    return {key: value for key, value in members.items() if value is not None}


@lru_cache(4096)
def spelling(key: str) -> str:
    return "".join(each for each in key.lower() if each not in "_- @")


def fields(value: Any) -> Json:
    """An object's members that are not null, in lower case and without `_` and `-`."""
    members = decoded(value)
    if not isinstance(members, dict):
        return {}
    return {spelling(key): each for key, each in members.items() if each is not None}


def decoded(value: Any) -> Any:
    """Exports keep objects as JSON in a string, some of them twice over."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"{', '"[')):
        return value
    try:
        return decoded(json.loads(value, strict=False))
    except (ValueError, RecursionError):
        return value


def listed(value: Any) -> list[Any]:
    value = decoded(value)
    return value if isinstance(value, list) else []


def count(value: Any) -> int | None:
    try:
        return None if isinstance(value, bool) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def first(members: Mapping[str, Any], *names: str) -> Any:
    return next((members[name] for name in names if members.get(name) not in (None, "")), None)


def usage(
    prompt: int | None, read: int | None, written: int | None, output: int | None
) -> Json | None:
    """`prompt` includes what was read and written."""
    details = present({"cached_tokens": read, "cache_write_tokens": written})
    counts = {"prompt_tokens": prompt, "completion_tokens": output}
    return present(counts) | {"prompt_tokens_details": details} if prompt else None
