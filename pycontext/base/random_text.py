"""Tells random text from words and names, by which characters follow which."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise

from pycontext.base.lazy_regex import regex

# The letters that commonly follow each letter in English and in code. They make up 95% of the pairs
# in words, and 38% of those in random letters.
FOLLOWERS = (
    "abcdgiklmnprstuvwxy baeijlorsuy caehiklmorstu daeilorsu eabcdfgilmnopqrstvwxy faeilorstu "
    "gaehilnorsu haeiort iabcdefglmnoprstvxz jos keis ladefiostuy mabdeiopsu nacdefgiklopstuv "
    "oabcdfgiklmnprstuvw paeilorstuy qu racdefgiklmnopstuy sacehiloptuy tacdefhilmoprsuy "
    "uabcefilmnprst vaei waehinor xceipt ypst ze"
)
COMMON_PAIRS = {group[0] + letter for group in FOLLOWERS.split() for letter in group[1:]}
# An odd pair scores 1, and a common one takes this off. A stretch is random if it reaches ENOUGH.
COMMON_PAIR = 0.6
ENOUGH = 7
SHORT_PART = 4
# Nothing that people write goes on for so long. A secret whose start is out of sight may.
UNBROKEN = 1000

TOKEN = regex(r"[A-Za-z0-9+/=_.~!#$%&*@^?-]{16,}")
PART = regex(r"[A-Za-z0-9]+(?:[~!#$%*@^]+[A-Za-z0-9]+)*")
WORD = regex(r"[A-Z]?[a-z]{3,}|[A-Z]{5,}")
HEX_OR_DIGITS = regex(r"(?<![0-9a-fA-F])(?=[0-9]{0,19}+[a-fA-F]|[0-9]{20})[0-9a-fA-F]{16}")


def random_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each goes on to the words on either side, so that it takes in every part of a key."""
    for token in TOKEN.finditer(text):
        parts = PART.finditer(text, *token.span())
        for is_word, group in groupby(parts, lambda part: _is_word(part[0])):
            stretch = list(group)
            if not is_word and _is_random([part[0] for part in stretch]):
                yield stretch[0].start(), stretch[-1].end()


def is_worded(text: str) -> bool:
    """Whether it is made of words and short numbers, as a name is."""
    return all(
        len(part) <= SHORT_PART or (part.isalpha() and _score(part) < 3)
        for part in PART.findall(text)
    )


def _is_word(part: str) -> bool:
    return len(part) < UNBROKEN and bool(WORD.fullmatch(part)) and _score_of_word(part) < 2


def _is_random(parts: list[str]) -> bool:
    # The short parts of a name such as Qwen3-30B-A3B-FP8 are as odd as any key.
    long = [part for part in parts if len(part) > SHORT_PART]
    if any(len(part) >= UNBROKEN or _has_hex(part) for part in long):
        return True
    return sum(map(len, parts)) >= 16 and _score(" ".join(long)) >= ENOUGH


def _has_hex(part: str) -> bool:
    return any(not found[0].isalpha() for found in HEX_OR_DIGITS.finditer(part))


def _score(text: str) -> float:
    """That of its oddest stretch, so that a key is found with words stuck to it."""
    best = score = 0.0
    for first, second in pairwise(text):
        if first == second or (first + second).isdigit() or " " in (first, second):
            continue
        is_common = (first + second).lower() in COMMON_PAIRS and (
            first.isupper() or second.islower()
        )
        score = max(score - COMMON_PAIR, 0) if is_common else score + 1
        best = max(best, score)
    return best


_score_of_word = lru_cache(1 << 12)(_score)
