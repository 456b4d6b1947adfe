"""A source file, and places in it."""

import os
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from pycontext.base.files import decoded_text

LARGEST_FILE = 4 << 20
LARGEST_NOTEBOOK = 64 << 20
ONE_NUL_IN = 100


def largest(path: Path) -> int:
    return LARGEST_NOTEBOOK if path.suffix.lower() == ".ipynb" else LARGEST_FILE


class ParseError(ValueError):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class SourceFile:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.content = content
        self.text = decoded_text(content, "replace")

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self.lines))

    def offset_at(self, line: int) -> int:
        return self._starts[line - 1]

    def between(self, first_line: int, last_line: int) -> str:
        return self.text[
            self._starts[first_line - 1] : self._starts[min(last_line, len(self.lines))]
        ]

    def span_at(self, offset: int, text: str = "") -> "Span":
        line = self.line_at(offset)
        column = len(self.text[self._starts[line - 1] : offset].encode())
        return Span(self, line, column, len(text.encode(errors="replace")))

    def offset_of(self, span: "Span") -> int:
        return self._starts[span.line - 1] + span.characters[0]


class Span(NamedTuple):
    """The line counts from 1. Column and width are in bytes, as parsers give them."""

    file: SourceFile
    line: int
    column: int
    width: int

    @property
    def characters(self) -> tuple[int, int]:
        """Where it starts and ends on its first line."""
        line = self.file.lines[self.line - 1].encode()
        start, end = self.column, self.column + self.width
        return len(line[:start].decode(errors="ignore")), len(line[:end].decode(errors="ignore"))

    @property
    def file_and_line(self) -> tuple[Path, int]:
        return self.file.path, self.line

    @property
    def text(self) -> str:
        return self.file.lines[self.line - 1][slice(*self.characters)]

    def is_within(self, lines: int, other: "Span") -> bool:
        return self.file.path == other.file.path and abs(self.line - other.line) <= lines


class Files:
    """The files of a project, as they are now or as they were at some commit."""

    def content(self, path: Path) -> bytes:
        """Reads at most one byte more than the limit. Raises OSError."""
        with path.open("rb") as file:
            return file.read(
                min(largest(path), os.fstat(file.fileno()).st_size or LARGEST_FILE) + 1
            )

    def exists(self, path: Path) -> bool:
        return os.path.isfile(path)  # noqa: PTH113  It raises nothing for a name that is too long.

    def read(self, path: Path) -> SourceFile:
        try:
            content = self.content(path)
        except OSError as error:
            raise ParseError(error.strerror or "it cannot be read") from error
        if len(content) > largest(path):
            raise ParseError(f"it is larger than the limit of {largest(path) >> 20} MiB")
        # A string in a script may hold a NUL.
        if (file := SourceFile(path, content)).text.count("\0") * ONE_NUL_IN > len(file.text):
            raise ParseError("it is not text")
        return file

    def beside(self, file: SourceFile, name: str) -> SourceFile | None:
        """A file that `file` loads by a relative name, whose base folder is not known."""
        for folder in file.path.parents[:3]:
            for inner in ("", "templates", "prompts"):
                path = folder / inner / name.lstrip("/")
                if ".." not in path.parts and self.exists(path):
                    try:
                        return self.read(path)
                    except ParseError:
                        return None
        return None
