"""Finds the line of source that wrote a change which was seen in a log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.base.lazy_regex import regex
from pycontext.findings.causes import VOLATILE_VALUES, Cause
from pycontext.linter.discovery import Patterns, absolute, find_files, shown
from pycontext.linter.prompt import Kind, Part, Prompt
from pycontext.linter.reader import SUFFIXES, Reader, is_readable
from pycontext.linter.result import SourceLine
from pycontext.linter.rules import RULES
from pycontext.linter.settings import LintSettings
from pycontext.linter.source import Files, ParseError, SourceFile

OTHER_LANGUAGES = (
    ".go",
    ".java",
    ".kt",
    ".rb",
    ".rs",
    ".cs",
    ".php",
    ".swift",
    ".ex",
    ".scala",
    ".erb",
)
WORD = regex(r"[^\W\d_]+")
ESCAPE = regex(r"\\[nrt]")
# Between fixed words and a value there is only punctuation, and then a way to put a value in.
SLOT_AFTER = regex(
    r"[^\w{$%]{0,24}?(\{[{%]?-? *[\w}:.]|\$[\w{]|%[\w(]|<%|[\"'`]\s*[+,]\s*[^\s\"'`])"
)
SLOT_BEFORE = regex(
    r"(?:[\w)\]] *-?[}%]?}|\{}|\$\w+|%[sdv]|\)s|%>|[\w)]\s*[+,]\s*f?[\"'`])[^\w}]{0,24}$"
)
TEST_PATH = regex(r"(?:^|[/._])(?:tests?|spec|fixtures|examples?|docs)(?:[/._]|$)")

WRITTEN_VALUES = (*VOLATILE_VALUES, Cause.CONTENT_ORDER, Cause.KEY_ORDER, Cause.UNKNOWN)
EDITED_TEXT = (Cause.SYSTEM_EDIT, Cause.WHITESPACE, Cause.UNICODE, Cause.TOOL_CHANGE)
RULE_CAUSES: dict[str, Cause] = {
    Cause.TOOL_ORDER: Cause.KEY_ORDER,
    Cause.REASONING_DROPPED: Cause.HISTORY_EDITED,
}
# Scores count letters. The value's own start, such as a weekday, may be a few words.
WORDS_OF_A_VALUE = 10
WORDS_OF_CODE = 4
FEWEST_LETTERS = 10
MOST_LETTERS = 80
NEARBY = 40


class Change(NamedTuple):
    cause: str
    before: str
    after: str
    """The text from the first character that differs."""


class _Match(NamedTuple):
    score: int
    path: Path
    line: int


def _words(text: str) -> list[str]:
    return WORD.findall(ESCAPE.sub("  ", text))


def _letters_shared(logged: Sequence[str], written: Sequence[str]) -> int:
    """Counts the letters of matching words. After the first, a little code may come between."""
    letters = at = 0
    for word in logged:
        window = written[at : at + (WORDS_OF_CODE if letters else 1)]
        if word not in window or letters >= MOST_LETTERS:
            break
        at += window.index(word) + 1
        letters += len(word)
    return letters


def _agreement(logged: Sequence[str], written: Sequence[str]) -> int:
    """Scores two lists of words that lead away from the change, skipping any of the value."""
    skips = range(min(WORDS_OF_A_VALUE, len(logged)))
    return max((_letters_shared(logged[skip:], written) for skip in skips), default=0)


class Tracer:
    def __init__(self, folder: StrPath, logs: Iterable[str]) -> None:
        """Raises InputError."""
        if not Path(folder).exists():
            raise InputError(f"--source: there is no folder {folder}")
        wanted = (*SUFFIXES, *OTHER_LANGUAGES)
        found = find_files(
            [folder], lambda name: name.lower().endswith(wanted), Patterns(Path(), ())
        )
        skipped = set(map(absolute, logs))
        self._paths = [path for path in found if path not in skipped]

    def trace(self, change: Change) -> SourceLine | None:
        before, after = _words(change.before)[::-1], _words(change.after)
        flagged = self._flagged(RULE_CAUSES.get(change.cause, change.cause))
        matches = []
        if change.cause in (*WRITTEN_VALUES, *EDITED_TEXT):
            is_value = change.cause in WRITTEN_VALUES
            matches += [m for file in self._files for m in _in_text(file, change, before, after)]
            matches += [
                m for prompt in self._prompts for m in _in_prompt(prompt, before, after) if is_value
            ]

        def rank(match: _Match) -> tuple[bool, int]:
            is_flagged = (match.path, match.line) in flagged
            return not TEST_PATH.search(shown(match.path)), match.score + NEARBY * is_flagged

        best_score = max((match.score for match in matches), default=0)
        if good := [
            match for match in matches if match.score >= max(FEWEST_LETTERS, best_score // 2)
        ]:
            best = max(good, key=rank)
            return SourceLine(shown(best.path), best.line, "text")
        if len(flagged) == 1:
            ((path, line),) = flagged
            return SourceLine(shown(path), line, "rule")
        return None

    @cached_property
    def _files(self) -> list[SourceFile]:
        files = []
        for path in self._paths:
            with suppress(ParseError):
                files.append(Files().read(path))
        return files

    @cached_property
    def _prompts(self) -> list[Prompt]:
        reader = Reader(Files(), LintSettings())
        readable = (path for path in self._paths if is_readable(path.name))
        return [prompt for path in readable for prompt in reader.read(path).prompts]

    def _flagged(self, cause: str) -> set[tuple[Path, int]]:
        checks = [rule.check for rule in RULES.values() if rule.cause == cause and rule.check]
        faults = (fault for check in checks for prompt in self._prompts for fault in check(prompt))
        return {fault.span.file_and_line for fault in faults}


def _in_text(
    file: SourceFile, change: Change, before: list[str], after: list[str]
) -> Iterator[_Match]:
    """Searches a file in any language, for the words with a placeholder beside them."""
    near = {*before[:WORDS_OF_A_VALUE], *after[:WORDS_OF_A_VALUE]}
    if sum(len(word) for word in near if word in file.text) < FEWEST_LETTERS // 2:
        return
    text = ESCAPE.sub("  ", file.text)
    found = list(WORD.finditer(text))
    words = [match[0] for match in found]
    starts_a_line = (
        not WORD.search(change.before.rpartition("\n")[2][:-1]) and change.after[:1].strip()
    )
    for at in (at for at, word in enumerate(words) if word in near):
        start, end = found[at].span()
        backwards, forwards = words[max(at - NEARBY, 0) : at + 1][::-1], words[at : at + NEARBY]
        if change.cause in EDITED_TEXT:
            # The change may be in the middle of a word.
            letters = max(_letters_shared(before[skip:], backwards) for skip in (0, 1))
            end = found[min(at + 1, len(found) - 1)].start() if starts_a_line else end
        else:
            slot = SLOT_AFTER.match(text, end)
            letters, end = (_agreement(before, backwards), slot.start(1)) if slot else (0, end)
            slot = SLOT_BEFORE.search(text, max(start - NEARBY, 0), start)
            if slot is not None:
                yield _Match(_agreement(after, forwards), file.path, file.line_at(slot.start()))
        if letters:
            letters_after = max(
                _agreement(after, forwards[skip:]) for skip in range(1, NEARBY // 2)
            )
            yield _Match(letters + letters_after, file.path, file.line_at(end))


def _in_prompt(prompt: Prompt, before: list[str], after: list[str]) -> Iterator[_Match]:
    """The text on either side of a value may come from other files."""

    def fixed(parts: Iterable[Part]) -> Iterator[list[str]]:
        for part in parts:
            if part.kind is not Kind.TEXT and not part.is_read:
                return
            yield _words(part.text)

    for index, part in enumerate(prompt.parts):
        if part.kind is Kind.VALUE:
            words_before = [
                word for words in fixed(prompt.parts[:index][::-1][:6]) for word in words[::-1]
            ]
            words_after = [word for words in fixed(prompt.parts[index + 1 :][:6]) for word in words]
            score = _agreement(before, words_before) + _agreement(after, words_after)
            yield _Match(score, part.span.file.path, part.span.line)
