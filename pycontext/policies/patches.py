"""The differences between two texts, by line."""

from difflib import SequenceMatcher
from functools import lru_cache
from itertools import compress, count
from operator import ne

from pycontext.base.repeats import once_for_each_text
from pycontext.policies.sentences import sentences
from pycontext.policies.volatile import MAX_LINE

Patch = list[tuple[int, int, list[str]]]
"""Ranges of a text's pieces, each with the pieces that replace it."""
_sentences = once_for_each_text(sentences, growth=2)


@lru_cache(8)
def pieces_of(text: str) -> list[str]:
    """Its lines, and the sentences of a long one, unless that is JSON."""
    lines = text.splitlines(keepends=True)
    if max(map(len, lines), default=0) <= MAX_LINE:
        return lines
    return [
        part
        for line in lines
        for part in (_sentences(line) if line[MAX_LINE:] and '":' not in line else [line])
    ]


def compare(old: list[str], new: list[str]) -> Patch:
    if len(old) == len(new):
        changed = list(compress(count(), map(ne, old, new)))
        if len(changed) <= 2 or set(old).isdisjoint(new[index] for index in changed):
            return [(index, index + 1, [new[index]]) for index in changed]
    # The matcher is slow, and most of the two is usually the same.
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    steps = SequenceMatcher(None, old, new, autojunk=len(new) > 1000).get_opcodes()
    return [(start + a, start + b, new[c:d]) for kind, a, b, c, d in steps if kind != "equal"]


def _shared(one: list[str], other: list[str]) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def make_patch(old: str, new: str) -> Patch:
    return compare(pieces_of(old), pieces_of(new))


def apply_patch(text: str, patch: Patch) -> str:
    pieces = pieces_of(text).copy()
    for start, end, new in reversed(patch):
        pieces[start:end] = new
    return "".join(pieces)
