"""The findings that a project has accepted for now, kept in a file that it commits."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, get_args

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, read_text, write_errors
from pycontext.base.lazy_regex import regex
from pycontext.linter.discovery import absolute, shown
from pycontext.linter.result import BaselineUse, Finding, Severity, Unparsed
from pycontext.linter.source import Files, ParseError, SourceFile

VERSION = 1
SEVERITIES = get_args(Severity)
# Of a long line, this many letters on each side of the finding count.
REACH = 120
# Those letters lie within this many characters, however the line is wrapped and indented.
WRAPPED_LINE = 4000
# What formatters change: spacing, quotes and their prefixes, brackets, commas and escapes.
NOT_LETTERS = regex(r"""(?i)\b[bfru]{1,2}(?=["'])|\W""")
COMMENT = regex(r"\s(?:#|//)\s")
FINGERPRINT = regex(r"\d{1,3}:[\da-f]{16}")
CONFLICT_MARK = regex(r"(?m)^(?:<{7}|={7}|>{7})")


class Entry(NamedTuple):
    file: str
    """Relative to the baseline's folder."""
    rule: str
    fingerprint: str
    """How many letters the line has, and their hash."""
    severity: str


class Baseline:
    def __init__(self, path: StrPath, *, is_written: bool) -> None:
        """Raises InputError, so that a file of another kind is never written over."""
        self._path = absolute(path)
        self._is_written = is_written
        self._name = name = shown(self._path)
        if not is_written and not os.path.lexists(self._path):
            raise InputError(f"there is no baseline {name}: make it with --write-baseline {name}")
        text = "" if is_written and not os.path.isfile(self._path) else read_text(name)  # noqa: PTH113
        self._entries = Counter(() if is_written and not text.strip() else _parse(text, name))

    def apply(
        self,
        findings: list[Finding],
        paths: Sequence[StrPath],
        files: Iterable[Path],
        unparsed: Iterable[Unparsed],
        rules: Collection[str],
    ) -> tuple[list[Finding], BaselineUse]:
        """The new findings of a run that found `files` under `paths`, and checked `rules`."""
        # An edit is news only against one revision, so it is neither kept nor hidden.
        places = list(self._places(finding for finding in findings if finding.edit is None))
        unused = self._entries.copy()
        known = set(_take_known(places, unused))
        is_covered = self._coverage(paths, files, unparsed) if +unused else lambda _: False
        stale = Counter({e: n for e, n in unused.items() if e.rule in rules and is_covered(e.file)})
        if self._is_written:
            self._write([*(unused - stale).elements(), *(place.entry for place in places)])
            known, stale = set(places), Counter()
        hidden = {id(place.finding) for place in known}
        new = [finding for finding in findings if id(finding) not in hidden]
        return new, BaselineUse(self._name, len(hidden), stale.total(), self._is_written)

    def _places(self, findings: Iterable[Finding]) -> Iterator["_Place"]:
        by_file: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            by_file[finding.file].append(finding)
        for file, found in by_file.items():
            try:
                source = Files().read(absolute(file))
            except ParseError as error:
                raise InputError(f"cannot read {file}: {error}") from error
            name = self._name_of(file)
            yield from (_Place(finding, name, source) for finding in found)

    def _name_of(self, given: StrPath) -> str:
        """The same from any working folder, and by any link to the project."""
        path, folder = absolute(given), self._path.parent
        if not path.is_relative_to(folder):
            path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
            folder = folder.resolve()
        return Path(os.path.relpath(path, folder)).as_posix()

    def _coverage(
        self, paths: Sequence[StrPath], files: Iterable[Path], unparsed: Iterable[Unparsed]
    ) -> Callable[[str], bool]:
        """Whether the run checked a file, or would have if it still existed."""
        checked = set(map(self._name_of, files)) - {self._name_of(u.file) for u in unparsed}
        root = self._path.parent.resolve()
        folders = [absolute(root / self._name_of(path)) for path in paths]

        def is_covered(file: str) -> bool:
            path = absolute(root / file)
            is_gone = not os.path.lexists(path)
            return file in checked or (is_gone and any(map(path.is_relative_to, folders)))

        return is_covered

    def _write(self, entries: list[Entry]) -> None:
        lines = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(entries))
        with write_errors(self._name):
            text = f'{{\n  "version": {VERSION},\n  "findings": [{lines}\n  ]\n}}\n'
            self._path.write_bytes(text.encode())


class _Place:
    """A finding among the letters of its file."""

    def __init__(self, finding: Finding, name: str, source: SourceFile) -> None:
        self.finding = finding
        self._text = source.text
        self._stretches: dict[int, set[str]] = {}
        line = source.lines[finding.line - 1]
        self._offset = source.offset_at(finding.line) + finding.column - 1
        comment = COMMENT.search(line, finding.end_column - 1)
        before = _letters(line[: finding.column - 1])[-REACH:]
        after = _letters(line[finding.column - 1 : comment.start() if comment else None])[:REACH]
        self.entry = Entry(name, finding.rule, _fingerprint(before + after), finding.severity)

    def has_its_line(self, fingerprint: str) -> bool:
        return fingerprint == self.entry.fingerprint

    def lies_within(self, fingerprint: str) -> bool:
        """Finds a line that was since wrapped, or joined to its neighbours."""
        if (size := int(fingerprint.partition(":")[0])) not in self._stretches:
            before, after = self._letters_around
            around = before[max(len(before) - size + 1, 0) :] + after[:size]
            starts = range(len(around) - size + 1)
            self._stretches[size] = {_fingerprint(around[at : at + size]) for at in starts}
        return fingerprint in self._stretches[size]

    @cached_property
    def _letters_around(self) -> tuple[str, str]:
        start, end = max(self._offset - WRAPPED_LINE, 0), self._offset + WRAPPED_LINE
        return _letters(self._text[start : self._offset]), _letters(self._text[self._offset : end])


def _letters(text: str) -> str:
    return NOT_LETTERS.sub("", text).lower()


def _fingerprint(letters: str) -> str:
    return f"{len(letters)}:{blake2b(letters.encode(), digest_size=8).hexdigest()}"


def _take_known(places: list[_Place], unused: Counter[Entry]) -> Iterator[_Place]:
    """An entry hides one finding, and none that is graver than itself."""
    entries: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in unused:
        entries[entry.file, entry.rule].append(entry)
    left = sorted(places, key=lambda place: SEVERITIES.index(place.entry.severity))
    for matches in (_Place.has_its_line, _Place.lies_within):
        waiting, left = left, []
        for place in waiting:
            enough = SEVERITIES[: SEVERITIES.index(place.entry.severity) + 1]
            for entry in entries[place.entry.file, place.entry.rule]:
                if unused[entry] and entry.severity in enough and matches(place, entry.fingerprint):
                    unused[entry] -= 1
                    yield place
                    break
            else:
                left.append(place)


def _parse(text: str, name: str) -> list[Entry]:
    def refusal(reason: str) -> InputError:
        return InputError(
            f"{name} is not a baseline of lint: {reason}. "
            "If it was one, repair it, or delete it and run --write-baseline on the whole project"
        )

    if mark := CONFLICT_MARK.search(text):
        raise refusal(f"line {text.count(chr(10), 0, mark.start()) + 1} marks a merge conflict")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise refusal(f"it is not JSON ({error})" if text.strip() else "it is empty") from error
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > VERSION:
        raise InputError(f"{name} is a baseline of version {version}: it needs a newer pycontext")
    if version != VERSION or not isinstance(document.get("findings"), list):
        raise refusal(f'it needs "version": {VERSION} and a list of "findings"')
    for number, item in enumerate(document["findings"], 1):
        if not _is_entry(item):
            raise refusal(f"finding {number} needs a valid {', '.join(Entry._fields)}")
    return [Entry(*map(item.get, Entry._fields)) for item in document["findings"]]


def _is_entry(item: object) -> bool:
    return (
        isinstance(item, dict)
        and all(isinstance(item.get(key), str) for key in Entry._fields)
        and bool(FINGERPRINT.fullmatch(item["fingerprint"]))
        and item["severity"] in SEVERITIES
    )
