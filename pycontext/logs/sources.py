"""Turns what the user named into streams of bytes."""

import glob
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

from pycontext.errors import InputError
from pycontext.files import StrPath

Record = Mapping[str, Any]
Logs = StrPath | Record | Iterable[StrPath] | Iterable[Record]

LOG_SUFFIXES = {".json", ".jsonl", ".ndjson", ".log", ".gz", ".zst"}


@dataclass
class Source:
    name: str
    open_raw: Callable[[], io.BufferedIOBase]
    rereadable: bool
    size: int | None = None
    """As stored, so before decompression."""
    position: int = 0

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        from xopen import xopen

        with ExitStack() as stack:
            try:
                raw = stack.enter_context(self.open_raw())
                plain = stack.enter_context(xopen(cast(Any, raw), "rb", threads=0))
            except OSError as error:
                raise InputError(f"cannot read {self.name}: {error.strerror or error}") from error
            yield Stream(self, raw, cast(io.BufferedIOBase, plain))


@dataclass
class Stream:
    source: Source
    raw: io.BufferedIOBase
    plain: io.BufferedIOBase

    def read_some(self, room: memoryview) -> int:
        size = self.plain.readinto1(room)
        source = self.source
        source.position = self.raw.tell() if source.size is not None else source.position + size
        return size


def find_sources(logs: Logs) -> list[Source]:
    if isinstance(logs, str | os.PathLike | Mapping):
        logs = cast(Logs, [logs])
    items: Iterator[Any] = iter(cast(Iterable[Any], logs))
    first = next(items, None)
    if first is None:
        raise InputError("no log was given")
    if not isinstance(first, str | os.PathLike):
        records = logs if isinstance(logs, Sequence) else chain([first], items)
        return [_from_records(records)]
    found = (source for name in chain([first], items) for source in _expand(os.fspath(name)))
    # A file that two patterns match is still one log.
    return list({os.path.realpath(source.name): source for source in found}.values())


def refuse_to_overwrite(sources: Iterable[Source], output: StrPath) -> None:
    logs = (Path(source.name) for source in sources)
    if Path(output).is_file() and any(log.is_file() and log.samefile(output) for log in logs):
        raise InputError(f"{output} is one of the logs, and will not be overwritten")


def _expand(name: str) -> list[Source]:
    if name == "-":
        return [Source("<stdin>", _open_standard_input, rereadable=False)]
    path = Path(name).expanduser()
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if _is_log(file, path))
        if not files:
            raise InputError(f"{name} holds no log: none of {', '.join(sorted(LOG_SUFFIXES))}")
        return [_from_file(file) for file in files]
    if path.exists():
        return [_from_file(path)]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not matches:
        raise InputError(f"no such file: {name}")
    # A recursive pattern lists a folder and also its files.
    files_only = [match for match in matches if not Path(match).is_dir()]
    return [source for match in files_only or matches for source in _expand_existing(match)]


def _expand_existing(name: str) -> list[Source]:
    return _expand(name) if Path(name).exists() else []


def _is_log(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    suffixes = {suffix.lower() for suffix in file.suffixes}
    return not hidden and not LOG_SUFFIXES.isdisjoint(suffixes) and file.is_file()


def _from_file(path: Path) -> Source:
    is_regular = path.is_file()
    size = path.stat().st_size if is_regular else None
    return Source(str(path), lambda: path.open("rb"), rereadable=is_regular, size=size)


def _open_standard_input() -> io.BufferedIOBase:
    # Not `sys.stdin.buffer`: Python cannot exit while another thread waits on that.
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _from_records(records: Iterable[Any]) -> Source:
    def open_raw() -> io.BufferedIOBase:
        return io.BufferedReader(_JsonLines(records))

    return Source("<requests>", open_raw, rereadable=isinstance(records, Sequence))


def _plain(value: object) -> object:
    """Histories hold the SDKs' own message objects, and wrappers hold datetimes."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise InputError(f"a request holds a {type(value).__name__}, which has no JSON form")


class _JsonLines(io.RawIOBase):
    def __init__(self, records: Iterable[Any]) -> None:
        self._lines = (json.dumps(record, default=_plain).encode() + b"\n" for record in records)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._lines, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size
