"""Finds a word in all of a project's source at once, so that few files need parsing."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter.discovery import GENERATED, NEVER_ENTERED
from pycontext.linter.languages.parsing import LANGUAGES
from pycontext.linter.source import LARGEST_FILE

MANIFESTS = ("pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml", ".git")
# What a test passes or stores says nothing about the application.
A_TEST = regex(
    r"test_.*\.py|conftest\.py|.*_tests?\.(?:go|py|rs)|.*\.(?:test|spec|eval)\.\w+|tests\.\w+"
)
ASIDE = regex(
    r"(?:__)?(?:tests?|mocks?|fixtures)(?:__)?|testdata|e2e|build|dist|out|venv|\..*|.*\.ipynb"
    rf"|{A_TEST.pattern}"
)
MOST_FILES = 20_000
LONGEST_LINE = 200
MANY_SEARCHES = 30
SPACED = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)


Places = Mapping[str, Iterable[int]]
"""A word's offsets in each file."""


def _offsets_of(word: bytes, text: bytes) -> Iterator[int]:
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        end = at + len(word)
        if not (text[at - 1 : at] + text[end : end + 1]).translate(SPACED).strip():
            yield at


def _line_at(at: int, text: bytes) -> str:
    before = text[max(at - LONGEST_LINE, 0) : at].rpartition(b"\n")[2]
    return (before + text[at : at + LONGEST_LINE].partition(b"\n")[0]).decode(errors="replace")


def root_of(folder: Path) -> Path | None:
    """The nearest folder with a manifest. A folder of tests is a project of its own."""
    for parent in (folder, *folder.parents):
        if parent.name in ("test", "tests") or any(
            os.path.lexists(f"{parent}/{name}") for name in MANIFESTS
        ):
            # The crates of a workspace are one program.
            crates = (p for p in (parent, *parent.parents[:2]) if (p / "Cargo.toml").exists())
            return [parent, *crates][-1] if (parent / "Cargo.toml").exists() else parent
    return None


class Sought(NamedTuple):
    """A whole word, on a line that `fits`."""

    word: str
    fits: Callable[[str], object] = bool
    setting: str = ""
    """A pattern that captures the word. One pass then finds every word in that setting."""
    beside: Sequence[str] = ()
    """If there are any, the file must have one of these words too."""


class Index:
    """The files of one language in a folder, and below it if `is_deep`."""

    def __init__(self, root: Path, language: str, *, is_deep: bool) -> None:
        self._root = root
        self._suffixes = tuple(key for key, name in LANGUAGES.items() if name == language)
        self._is_deep = is_deep
        self._found: dict[str, set[str]] = {}
        self._words_in = lru_cache(None)(self._words_in_setting)

    def files_with(self, sought: Sought, near: str = "") -> Iterator[Path]:
        """The files that have what is sought, nearest to a path first."""
        word, fits, setting, beside = sought
        encoded, texts = word.encode(errors="replace"), self._sources
        places: Places = (
            self._words_in(setting).get(encoded, {})
            if setting
            else {path: _offsets_of(encoded, texts[path]) for path in self._holding(word)}
        )
        paths = places.keys() - {near}
        if paths and beside:
            paths &= set().union(*map(self._holding, beside))
        above = [near[: at + 1] for at, character in enumerate(near) if character == os.sep]
        for path in sorted(paths, key=lambda one: (-sum(map(one.startswith, above)), one)):
            if any(fits(_line_at(at, texts[path])) for at in places[path]):
                yield Path(path)

    def _words_in_setting(self, setting: str) -> dict[bytes, dict[str, list[int]]]:
        places: dict[bytes, dict[str, list[int]]] = {}
        find = re.compile(setting.encode()).finditer
        for path, text in self._sources.items():
            for found in find(b"\n" + text):
                places.setdefault(found[1], {}).setdefault(path, []).append(found.start(1) - 1)
        return places

    def _holding(self, word: str) -> set[str]:
        if word not in self._found:
            sought, texts = word.encode(errors="replace"), self._sources.items()
            # Splitting every file into words pays only after so many searches.
            if len(self._found) > MANY_SEARCHES and word.isidentifier():
                self._found[word] = set(self._words.get(sought, ()))
            else:
                self._found[word] = {
                    path
                    for path, text in texts
                    if word and sought in text and next(_offsets_of(sought, text), -1) >= 0
                }
        return self._found[word]

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        contents = {}
        for path in islice(self._walk(str(self._root)), MOST_FILES):
            with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
                contents[path] = file.readall()
        return contents

    @cached_property
    def _words(self) -> dict[bytes, list[str]]:
        paths = defaultdict(list)
        for path, text in self._sources.items():
            for word in set(text.translate(SPACED).split()):
                paths[word].append(path)
        return paths

    def _walk(self, folder: str) -> Iterator[str]:
        with suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                if entry.name in NEVER_ENTERED or ASIDE.fullmatch(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if self._is_deep and not os.path.lexists(f"{entry.path}/pyvenv.cfg"):
                        yield from self._walk(entry.path)
                elif (
                    entry.name.endswith(self._suffixes)
                    and not entry.name.endswith(GENERATED)
                    and entry.is_file()
                    and entry.stat().st_size <= LARGEST_FILE
                ):
                    yield entry.path
