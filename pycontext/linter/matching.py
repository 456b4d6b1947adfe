"""Matches the words around a logged change with the words of source code."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from pycontext.base.lazy_regex import regex
from pycontext.base.volatile_values import MONTH
from pycontext.linter.prompt import Kind, Part, Prompt
from pycontext.linter.source import SourceFile

WORD = regex(r"[^\W\d_]+")
ESCAPE = regex(r"\\[nrt]")
# Between fixed words and a value there is only punctuation, and then a way to put a value in.
SLOT_AFTER = regex(
    r"[^\w{$%]{0,24}?(?:(?P<braces>\$?\{[{%]?-? *(?:\}|[\w:.][^}\n]*\}+))"
    r"|\$\w|%[\w(]|<%|[\"'`]\s*[+,]\s*[^\s\"'`])"
)
SLOT_BEFORE = regex(
    r"(?:[\w)\]] *-?[}%]?}|\{}|\$\w+|%[sdv]|\)s|%>|[\w)]\s*[+,]\s*f?[\"'`])[^\w}]{0,24}$"
)
END_OF_LITERAL = regex(r"[\"'`{}%$|]")
END_OF_PHRASE = regex(r"\n|\\n|[:.!?=]\s")
NOT_A_PROMPT = regex(
    r"\s*(?:(?:#|//).*[\"'`]|(?:assert|raise|throw)\b"
    r"|(?:self\.)?_?(?:(?i:log(?:ger|ging)?|console)\.\w+|(?:fmt\.)?[Pp]rint\w*!?)\()"
)
WORD_OF_A_VALUE = regex(
    rf"(?i:{MONTH}|\w+day|mon|tue|wed|thu|fri|sat|sun|[a-f]+|at|of|ago|req|sess)|\w\w?|[A-Z]{{3,4}}"
)
# So many prompts have these words beside a value that they do not tell one from another.
COMMON_WORD = regex(
    r"(?i)\w\w?|the|and|you|your|are|for|now|current|today|date|time|timestamp|last|updated|user"
    r"|session|request|conversation|context|available|tools|working|directory|helpful|assistant"
)

WORDS_OF_A_VALUE = 10
WORDS_OF_CODE = 4
NEARBY = 40
PHRASE = 8
# In letters: the least that counts, the most that does, and what convinces without more evidence.
FEWEST, MOST, PLENTY = 8, 80, 30


def _words(text: str) -> list[str]:
    return WORD.findall(ESCAPE.sub("  ", text))


class Run(NamedTuple):
    """The words that agree, on one side of the change."""

    words: tuple[str, ...] = ()
    written: int = 0
    """How many words of the source they span."""
    is_complete: bool = False
    """The log has no more to compare."""

    @property
    def letters(self) -> int:
        return sum(map(len, self.words))


Runs = tuple[Run, Run]
"""Before the change, and after it."""


class Side(NamedTuple):
    """The logged words that lead away from the change."""

    words: list[str]
    of_value: int = 0
    """How many of the first may belong to the value."""

    @classmethod
    def of(cls, words: list[str], phrase: str, is_volatile: bool) -> Self:
        """`phrase` is the text up to the nearest end of a label, sentence or line."""
        in_phrase = words[: min(len(_words(phrase)), WORDS_OF_A_VALUE)]
        value = takewhile(WORD_OF_A_VALUE.fullmatch, in_phrase) if is_volatile else in_phrase
        return cls(words, len(list(value)))

    def run(self, written: Sequence[str]) -> Run:
        runs = (self._run(skip, written) for skip in range(self.of_value + 1))
        return max(runs, key=lambda run: (run.letters, run.is_complete))

    def _run(self, skip: int, written: Sequence[str]) -> Run:
        """After the first word, a little code may come between two."""
        found: list[str] = []
        at = 0
        for word in self.words[skip:]:
            window = written[at : at + (WORDS_OF_CODE if found else 1)]
            if sum(map(len, found)) >= MOST:
                break
            if word not in window:
                return Run(tuple(found), at)
            at += window.index(word) + 1
            found.append(word)
        return Run(tuple(found), at, is_complete=True)


class Match(NamedTuple):
    path: Path
    line: int
    letters: int
    is_sure: bool
    """It would be enough to name the line, if no other file matched."""
    text_files: frozenset[Path] = frozenset()
    """The other files that the words came from."""


class Text:
    """A file as words."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.plain = ESCAPE.sub("  ", file.text)
        self.spans = [found.span() for found in WORD.finditer(self.plain)]
        self.words = [self.plain[start:end] for start, end in self.spans]
        self._joined = " ".join(self.words)

    def has(self, words: Sequence[str]) -> bool:
        return " ".join(words) in self._joined

    def word_after(self, offset: int) -> int:
        return bisect_left(self.spans, (offset, offset))

    def compare(self, side: Side, first: int, step: int) -> tuple[Run, bool]:
        """The run from word `first` on, and whether the same literal then goes on otherwise."""
        places = range(first, min(max(first + step * NEARBY, -1), len(self.words)), step)
        run = side.run([self.words[at] for at in places])
        if run.is_complete or run.written >= len(places):
            return run, False
        later = max(places[run.written], places[run.written] - step)
        gap_start = self.spans[later - 1][1] if later else 0
        gap_end = self.spans[later][0] if later < len(self.spans) else len(self.plain)
        gap = self.plain[gap_start:gap_end]
        # A placeholder's own end says nothing of what follows it.
        return run, not END_OF_LITERAL.search(gap if run.words else gap.lstrip("()]}"))


class Surroundings:
    """The logged text on either side of a change."""

    def __init__(self, before: str, after: str, *, is_volatile: bool) -> None:
        # The change may be in the middle of a word.
        start = len(before) - len(list(takewhile(str.isalpha, reversed(before))))
        before, after = before[:start], before[start:] + after
        leading, trailing = _words(before)[::-1], _words(after)
        self.before = Side.of(leading, END_OF_PHRASE.split(before)[-1], is_volatile)
        self.after = Side.of(trailing, END_OF_PHRASE.split(after)[0], is_volatile)
        # Whoever wrote the label wrote the value, and not whoever wrote the text after it.
        self._label = len(_words(before.rpartition("\n")[2])) - self.before.of_value
        self._near = {
            word for side in (self.before, self.after) for word in side.words[: side.of_value + 1]
        }

    def in_prompt(self, prompt: Prompt) -> Iterator[Match]:
        """The values that the linter found. The text beside one may come from other files."""

        def fixed(parts: Iterable[Part]) -> list[Part]:
            return list(takewhile(lambda part: part.kind is Kind.TEXT or part.is_read, parts))

        for index, part in enumerate(prompt.parts):
            if part.kind is not Kind.VALUE:
                continue
            leading, trailing = (
                fixed(other for other in side[:6] if other.role == part.role)
                for side in (prompt.parts[:index][::-1], prompt.parts[index + 1 :])
            )
            backwards = [word for other in leading for word in _words(other.text)[::-1]]
            forwards = [word for other in trailing for word in _words(other.text)]
            runs = self.before.run(backwards), self.after.run(forwards)
            if self._label > 0 and not runs[0].words:
                continue
            is_contradicted = any(
                not run.is_complete and run.written < len(written)
                for run, written in zip(runs, (backwards, forwards), strict=True)
            )
            files = frozenset(other.span.file.path for other in (*leading, *trailing))
            for match in self._match(part.span.file_and_line, runs, is_contradicted, True):
                yield match._replace(text_files=files)

    def in_text(self, text: Text, *, may_be_edit: bool) -> Iterator[Match]:
        """The words with a placeholder beside them, in any language, or the edited text itself."""
        file = text.file
        phrases = self.before.words[PHRASE:][:PHRASE][::-1], self.after.words[PHRASE:][:PHRASE]
        has_more = any(len(words) == PHRASE and text.has(words) for words in phrases)
        for at in (at for at, word in enumerate(text.words) if word in self._near):
            for offset, runs, is_contradicted in self._beside(text, at, may_be_edit):
                line = file.line_at(offset)
                if not NOT_A_PROMPT.match(file.lines[line - 1]):
                    yield from self._match((file.path, line), runs, is_contradicted, has_more)

    def _match(
        self, place: tuple[Path, int], runs: Runs, is_contradicted: bool, is_prompt: bool
    ) -> Iterator[Match]:
        """A few words are enough if they are the whole label, and rare or part of a prompt."""
        letters = sum(run.letters for run in runs)
        words = (word for run in runs for word in run.words)
        rare = sum(len(word) for word in words if not COMMON_WORD.fullmatch(word))
        is_label = len(runs[0].words) >= self._label and (letters if is_prompt else rare) >= FEWEST
        if rare >= PLENTY or not is_contradicted:
            yield Match(*place, letters, is_label or rare >= 2 * FEWEST)

    def _beside(self, text: Text, at: int, may_be_edit: bool) -> Iterator[tuple[int, Runs, bool]]:
        """The offsets next to word `at`, with their runs and whether the source contradicts."""
        start, end = text.spans[at]
        if slot := SLOT_AFTER.match(text.plain, end):
            lead, differs = text.compare(self.before, at, -1)
            following = text.word_after(slot.end())
            if slot["braces"]:
                trail, differs_after = text.compare(self.after, following, 1)
                differs |= differs_after
            else:  # Where the value's code ends is not known.
                starts = range(at + 1, at + NEARBY // 2)
                trails = (text.compare(self.after, first, 1)[0] for first in starts)
                trail = max(trails, key=lambda run: run.letters)
            if lead.words:
                yield slot.end() - 1, (lead, trail), differs
        slot = SLOT_BEFORE.search(text.plain, max(start - NEARBY, 0), start)
        if slot and self._label <= 0:
            trail, differs = text.compare(self.after, at, 1)
            if trail.words:
                yield slot.start(), (Run(), trail), differs
        if may_be_edit and text.words[at] == (self.after.words or self.before.words)[0]:
            # An edit that cut the end off has no words after it.
            first = at if self.after.words else at + 1
            lead, differs = text.compare(Side(self.before.words), first - 1, -1)
            trail, differs_after = text.compare(Side(self.after.words), first, 1)
            if lead.letters >= FEWEST or not differs:
                yield start, (lead, trail), differs or differs_after
