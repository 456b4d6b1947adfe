"""Files, remote files and chunks of bytes, as streams that can be read into a buffer."""

import gzip
import io
from collections.abc import Generator, Iterator
from typing import Any

from pycontext.base.errors import InputError

CHUNK_BYTES = 1 << 18


def cut_meanwhile(name: str) -> InputError:
    return InputError(f"{name} got shorter while it was read: was it rotated? Read a copy of it")


class AsItWas(io.FileIO):
    """A file up to the size that it had when it was found, so that every pass sees the same."""

    def __init__(self, path: str, size: int) -> None:
        super().__init__(path)
        self._size = size

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: max(self._size - self.tell(), 0)]
        if room and not (size := super().readinto(room)):
            raise cut_meanwhile(str(self.name))
        return size if room else 0


def open_as_it_was(path: str, size: int) -> io.BufferedIOBase:
    return io.BufferedReader(AsItWas(path, size))


class Remote(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except Exception as error:
            raise OSError(type(error).__name__) from error
        buffer[: len(data)] = data
        return len(data)


class _Gunzipped(Remote):
    """xopen's reader halves a run's time, but drops what it has unpacked when it meets damage."""

    def __init__(self, file: Any, raw: Any) -> None:
        super().__init__(file)
        self._raw = raw

    def readinto(self, buffer: Any) -> int:
        done = self.tell()
        try:
            return int(self._file.readinto1(buffer))
        except Exception:
            if type(self._file) is gzip.GzipFile:
                raise
            self._raw.seek(0)
            self._file = gzip.open(self._raw)  # noqa: SIM115
            self._file.seek(done)
            return int(self._file.readinto1(buffer))


def unpacked(raw: Any) -> Any:
    """It gives all that comes before a cut."""
    from xopen import xopen

    is_gzip = raw.peek(2).startswith(b"\x1f\x8b")
    if is_gzip and not raw.seekable():
        return gzip.open(raw)
    file = xopen(raw, "rb", threads=0)
    if is_gzip:
        return io.BufferedReader(_Gunzipped(file, raw))
    # A second buffer round zstd would drop what it holds, too.
    return file.detach() if file is not raw and isinstance(file, io.BufferedReader) else file


def chunks_of(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read1(CHUNK_BYTES), b"")


def stream_of(chunks: Iterator[bytes]) -> io.BufferedIOBase:
    return io.BufferedReader(_Chunks(chunks))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size

    def close(self) -> None:
        if isinstance(self._chunks, Generator):
            self._chunks.close()
        super().close()
