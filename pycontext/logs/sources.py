"""Turns what the user named into streams of bytes."""

import codecs
import glob
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.logs import folders
from pycontext.logs.streams import Remote, chunks_of, open_as_it_was, stream_of, unpacked

Record = Mapping[str, Any]
Logs = StrPath | Record | Iterable[StrPath] | Iterable[Record]

URL = re.compile(r"[a-z][a-z\d+]+(://|::)")
# Read as UTF-16, all the lines of UTF-8 that were appended would be one bad record.
NARROW_LINE = re.compile(rb'(?:\n\0+|\0\n)(?=[ -~]{0,60}(?:"\w+":|\d[,;\t|:]\d))[\t -~]{24}')
MIXED_ENCODINGS = "has mixed encodings, UTF-8 and UTF-16: save each part as a file of its own"


@dataclass(slots=True)
class Source:
    name: str
    open_raw: Callable[[], io.BufferedIOBase]
    """Each call starts at the beginning."""
    size: int | None = None
    """As stored, so before decompression."""
    position: int = 0
    address: str | None = None
    """By which another machine may find it."""
    is_local: bool = False
    is_from_folder: bool = False
    folder: Path | None = None
    """The local one that the user named."""
    encoding: str | None = None
    """Without it, UTF-8, UTF-16 or UTF-32, as the first bytes show."""
    plain_path: bytes = b""
    """Set where it was seen to be plain JSON in UTF-8, which the core can read by itself."""
    first_time: int | None = None
    """As its first records state it."""

    @property
    def has_grown(self) -> bool:
        with suppress(OSError):
            now = os.stat(self.address or self.name).st_size if self.is_local else 0  # noqa: PTH116
            return now > (self.size or 0)
        return False

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        """Its `plain` is decompressed, and in UTF-8."""
        with ExitStack() as stack:
            try:
                raw = stack.enter_context(self.open_raw())
                plain = raw if self.plain_path else stack.enter_context(unpacked(raw))
            except OSError as error:
                raise InputError(f"cannot read {self.name}: {error.strerror or error}") from error
            yield Stream(self, raw, self._as_utf8(plain))

    def _as_utf8(self, file: Any) -> io.BufferedIOBase:
        start = b""
        with suppress(Exception):  # The pass reports a damaged archive.
            start = file.peek(4)[:4]
        # A rotation that truncates leaves NULs in front, which would pass for UTF-32.
        encoding = self.encoding or json.detect_encoding(start if any(start) else b"")
        if codecs.lookup(encoding).name.startswith("utf-8"):
            return cast(io.BufferedIOBase, file)
        return stream_of(self._recoded(file, encoding))

    def _recoded(self, file: io.BufferedIOBase, encoding: str) -> Iterator[bytes]:
        decoder, end = codecs.getincrementaldecoder(encoding)("replace"), b""
        is_wide = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
        for chunk in chunks_of(file):
            if is_wide and NARROW_LINE.search(end := end[-100:] + chunk):
                raise InputError(f"{self.name} {MIXED_ENCODINGS}")
            yield decoder.decode(chunk).encode()


@dataclass
class Stream:
    source: Source
    raw: io.BufferedIOBase
    plain: io.BufferedIOBase

    def read_some(self, room: memoryview) -> int:
        size = self.plain.readinto1(room)
        self.advance(size)
        return size

    def advance(self, size: int) -> None:
        source = self.source
        source.position = self.raw.tell() if source.size is not None else source.position + size


def find_sources(logs: Logs, passed_over: list[str] | None = None) -> list[Source]:
    """`passed_over` gets the names of a folder's other files."""
    if isinstance(logs, str | os.PathLike | Mapping):
        logs = cast(Logs, [logs])
    items: Iterator[Any] = iter(cast(Iterable[Any], logs))
    first = next(items, None)
    if first is None:
        raise InputError("no log was given")
    if not isinstance(first, str | os.PathLike):
        records = logs if isinstance(logs, Sequence) else chain([first], items)
        return [_from_records(records)]
    others = [] if passed_over is None else passed_over
    names = (os.fspath(name) for name in chain([first], items))
    found = (source for name in names for source in _expand(name, others))
    real: dict[str, str] = {}
    # A file that two patterns match is still one log.
    return list({_real_path(source.name, real): source for source in found}.values())


def _real_path(name: str, known: dict[str, str]) -> str:
    """`known` has those of folders, which cost a call to the system for each level."""
    folder, _, file = name.rpartition(os.sep)
    if not folder or os.path.islink(name):  # noqa: PTH114
        return os.path.realpath(name)
    if folder not in known:
        known[folder] = os.path.realpath(folder).rstrip(os.sep)
    return f"{known[folder]}{os.sep}{file}"


def refuse_to_overwrite(sources: Iterable[Source], output: StrPath) -> None:
    logs = (Path(source.name) for source in sources)
    if Path(output).is_file() and any(log.is_file() and log.samefile(output) for log in logs):
        raise InputError(f"{output} is one of the logs, and will not be overwritten")


def _expand(name: str, passed_over: list[str]) -> list[Source]:
    if name == "-":
        return [_from_pipe("<stdin>", _open_standard_input)]
    if URL.match(name):
        return _from_store(name)
    path = Path(name).expanduser()
    if path.is_dir():
        files = []
        for entry in folders.files_below(path, set()):
            file, is_named = entry.path.removeprefix("./"), folders.is_log(entry.name)
            if is_named and entry.is_file():
                files.append(source_as_it_was(file, entry.stat().st_size))
            elif is_named and not Path(file).exists():  # Opening a broken link says so.
                files.append(_from_file(Path(file)))
            else:
                passed_over.append(file)
        if not files:
            raise _no_log_in(name)
        folders.refuse_copies([source.name for source in files])
        for source in files:
            source.is_from_folder, source.folder = True, path
        return files
    if path.exists():
        return [_from_file(path)]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not matches:
        raise InputError(f"no such file: {name}")
    # A recursive pattern lists a folder and also its files.
    files_only = [match for match in matches if not Path(match).is_dir()]
    folders.refuse_copies(files_only)
    if files_only:
        return [_from_file(Path(match)) for match in files_only]
    return [source for match in matches for source in _expand(match, passed_over)]


def _no_log_in(folder: str) -> InputError:
    suffixes = sorted(folders.LOG_SUFFIXES | folders.ARCHIVE_SUFFIXES)
    return InputError(f"{folder} holds no log: none of {', '.join(suffixes)}")


def _from_file(path: Path) -> Source:
    if not path.is_file():
        return _from_pipe(str(path), lambda: path.open("rb"))
    return source_as_it_was(str(path), path.stat().st_size)


def source_as_it_was(name: str, size: int) -> Source:
    if not size:
        return Source(name, lambda: Path(name).open("rb"), size, is_local=True)
    address = name if name.startswith(os.sep) else f"{os.getcwd().rstrip(os.sep)}{os.sep}{name}"  # noqa: PTH109
    return Source(name, partial(open_as_it_was, name, size), size, 0, address, is_local=True)


def _from_pipe(name: str, open_once: Callable[[], io.BufferedIOBase]) -> Source:
    from pycontext.logs.spool import Spool

    return Source(name, Spool(name, open_once).open)


def _from_store(url: str) -> list[Source]:
    import fsspec

    def shown(text: str) -> str:
        """A URL may carry a password or a signature."""
        return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@|\?\S*=\S*", "", text)

    def failure(error: Exception) -> InputError:
        reason = "no such file" if isinstance(error, FileNotFoundError) else str(error)
        return InputError(shown(f"cannot read {url} : {reason}").replace(" : ", ": ", 1))

    try:
        store, path = fsspec.url_to_fs(url)
        is_pattern = any(sign in shown(path) for sign in "*?[")
        is_folder = not is_pattern and not url.startswith("http") and store.isdir(path)
        if is_folder:
            below = store.find(path, detail=True).items()
            files = {
                name: details for name, details in below if folders.is_log(name.removeprefix(path))
            }
        else:
            files = store.glob(path, detail=True) if is_pattern else {path: store.info(path)}
    except Exception as error:  # Each store has errors of its own.
        raise failure(error) from error

    def opened(name: str) -> io.BufferedIOBase:
        try:
            return io.BufferedReader(Remote(store.open(name, "rb")))
        except Exception as error:
            raise failure(error) from error

    found = [
        Source(
            shown(store.unstrip_protocol(name)),
            partial(opened, name),
            details.get("size"),
            address=store.unstrip_protocol(name),
            is_from_folder=is_folder,
        )
        for name, details in sorted(files.items())
        if details.get("type") != "directory"
    ]
    if not found:
        raise _no_log_in(shown(url))
    return found


def _open_standard_input() -> io.BufferedIOBase:
    # Not `sys.stdin.buffer`: Python cannot exit while another thread waits on that.
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _from_records(records: Iterable[Any]) -> Source:
    def open_raw() -> io.BufferedIOBase:
        return stream_of(json.dumps(record, default=_plain).encode() + b"\n" for record in records)

    return (Source if isinstance(records, Sequence) else _from_pipe)("<requests>", open_raw)


def _plain(value: object) -> object:
    """Histories hold the SDKs' own message objects, and wrappers hold datetimes."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise InputError(f"a request holds a {type(value).__name__}, which has no JSON form")
