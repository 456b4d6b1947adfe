"""Sets up the core's own tokenizer, for the files that it is known to get exactly right."""

import unicodedata
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from pycontext import _core
from pycontext._core import SpacePrefix, WordFamily
from pycontext.tokens import word_patterns as patterns
from pycontext.tokens.added_tokens import ESCAPE, SEAM

Steps = list[dict[str, Any]]
SPACE_MARK = "▁"
MARKS_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
# These flags must equal the core's.
LETTER, NUMBER, SPACE, DIGIT, MAY_COMPOSE, UPPER, LOWER, SIGN = (1 << bit for bit in range(8))
HANGUL_LETTERS = range(0x1100, 0x1200)
SURROGATES = range(0xD800, 0xE000)


class Words(NamedTuple):
    """A pattern that the core knows, with the classes of characters that it has."""

    family: WordFamily
    has_contractions: bool = True
    longest_number: int = 1
    letter: str = r"\p{L}"
    upper: str = patterns.UPPER
    lower: str = patterns.LOWER


@cache
def _known_patterns() -> dict[tuple[str, ...], Words]:
    known = {
        (patterns.GPT2,): Words(WordFamily.GPT2),
        (patterns.QWEN35,): Words(WordFamily.GPT4, letter=r"[\p{L}\p{M}]"),
        tuple(patterns.DEEPSEEK): Words(WordFamily.DEEPSEEK, False, 3),
    }
    cases = (patterns.UPPER, patterns.LOWER), (patterns.NOT_SMALL, patterns.NOT_CAPITAL)
    for most in (1, 2, 3):
        digits = patterns.DIGIT + f"{{1,{most}}}" * (most > 1)
        for contracts in (False, True):
            plain = patterns.plain_words(digits)
            plain = plain if contracts else plain.removeprefix(f"{patterns.CONTRACTIONS}|")
            known[plain,] = Words(WordFamily.GPT4, contracts, most)
            for upper, lower in cases:
                cased = patterns.cased_words(
                    upper, lower, digits, f"{patterns.CONTRACTIONS}?" * contracts
                )
                known[cased,] = Words(WordFamily.CASED, contracts, most, upper=upper, lower=lower)
    return known


def from_document(
    document: bytes, normalizers: Steps, splitters: Steps, *, has_marks: bool, threads: int
) -> _core.OwnTokenizer | None:
    """`document` is a `tokenizer.json`, none of whose added tokens strips or looks around."""
    options = _options(has_marks=has_marks, threads=threads)
    if (spacing := _spacing(normalizers, splitters)) and not has_marks:
        options.spacing, options.refused = spacing, SPACE_MARK
    elif normalizers in ([], [{"type": "NFC"}]) and (found := _words(splitters)):
        words, splits_digits = found
        options.pattern = _core.WordPattern(*words[:3], splits_digits)
        options.classify_with(partial(_flags, words), _is_nfc if normalizers else None)
    else:
        return None
    with suppress(ValueError):
        return _core.OwnTokenizer(document, options)
    return None


def from_ranks(
    ranks: dict[bytes, int], pattern: str, added: Steps, *, has_marks: bool, threads: int
) -> _core.OwnTokenizer | None:
    """For a vocabulary of tiktoken's."""
    if (words := _known_patterns().get((pattern,))) is None:
        return None
    options = _options(has_marks=has_marks, threads=threads)
    options.pattern = _core.WordPattern(*words[:3], False)
    options.classify_with(partial(_flags, words), _is_settled)
    with suppress(ValueError, TypeError):
        return _core.OwnTokenizer(ranks, _plain_ids(added), options)
    return None


def from_scores(
    pieces: list[str], scores: list[float | None], added: Steps, prefix: SpacePrefix, threads: int
) -> _core.OwnTokenizer | None:
    """For SentencePiece's BPE. A piece that no merge makes has no score."""
    options = _options(has_marks=False, threads=threads)
    options.spacing, options.refused = _core.Spacing(prefix, False), SPACE_MARK
    options.opening = next((token["content"] for token in added if "is_opening" in token), "")
    best_first = sorted({score for score in scores if score is not None}, reverse=True)
    ranks: dict[float | None, int] = {score: rank for rank, score in enumerate(best_first)}
    with suppress(ValueError, TypeError):
        ids = {piece.encode(): id_ for id_, piece in enumerate(pieces)}
        if len(ids) == len(pieces):
            return _core.OwnTokenizer(ids, list(map(ranks.get, scores)), _plain_ids(added), options)
    return None


def _plain_ids(added: Steps) -> dict[bytes, int]:
    if any(token.get("lstrip") or token.get("rstrip") for token in added):
        raise ValueError("an added token strips white space")
    return {token["content"].encode(): token["id"] for token in added}


def _options(*, has_marks: bool, threads: int) -> _core.OwnOptions:
    options = _core.OwnOptions()
    options.threads = threads
    if has_marks:
        options.seam, options.refused = SEAM, ESCAPE
    return options


def _words(steps: Steps) -> tuple[Words, bool] | None:
    """Also whether each digit is set apart first."""
    splits_digits = steps[:1] == [{"type": "Digits", "individual_digits": True}]
    *splits, last = steps[splits_digits:] or [{}]
    if last.get("type") != "ByteLevel" or last.get("add_prefix_space"):
        return None
    found = [_isolated(step) for step in splits] + [patterns.GPT2] * last.get("use_regex", True)
    words = _known_patterns().get(tuple(found))
    is_simple = not splits_digits or len(found) == 1
    return (words, splits_digits) if words and is_simple else None


def _isolated(step: dict[str, Any]) -> str:
    match step:
        case {"pattern": {"Regex": str(regex)}, "behavior": "Isolated", "invert": False}:
            return regex.replace("\r", r"\r").replace("\n", r"\n")
    return ""


def _spacing(normalizers: Steps, splitters: Steps) -> _core.Spacing | None:
    """For a tokenizer in SentencePiece's style."""
    # Gemma's splits at spaces, of which none is left by then.
    if not splitters or [step.get("pattern") for step in splitters] == [{"String": " "}]:
        if normalizers == [MARKS_SPACES] and not any(step.get("invert") for step in splitters):
            return _core.Spacing(SpacePrefix.NEVER, False)
        if (
            normalizers == [{"type": "Prepend", "prepend": SPACE_MARK}, MARKS_SPACES]
            and not splitters
        ):
            return _core.Spacing(SpacePrefix.EVEN_IF_SPACED, False)
    match normalizers, splitters:
        case [], [
            {"type": "Metaspace", "prepend_scheme": "first" | "always" | "never"} as step
        ] if step.get("replacement") == SPACE_MARK and "add_prefix_space" not in step:
            return _core.Spacing(
                SpacePrefix[step["prepend_scheme"].upper()], step.get("split", True)
            )
    return None


def _is_nfc(text: str) -> bool:
    from tokenizers.normalizers import NFC

    return bool(NFC().normalize_str(text) == text)


def _is_settled(text: str) -> bool:
    """tiktoken may know a later Unicode, and one of its vocabularies composes the text."""
    is_known = all(unicodedata.category(character) != "Cn" for character in set(text))
    return is_known and unicodedata.is_normalized("NFC", text)


@cache
def _flags(words: Words, first: int) -> bytes:
    """The flags of the 256 characters from `first`, as `tokenizers` classifies them."""
    from tokenizers import pre_tokenizers

    flags = bytearray(256)
    if first in SURROGATES:
        return bytes(flags)
    text = "".join(map(chr, range(first, first + 256)))
    classes = {LETTER: words.letter, NUMBER: patterns.DIGIT, SPACE: r"\s"}
    if words.family in (WordFamily.CASED, WordFamily.DEEPSEEK):
        classes |= {UPPER: words.upper, LOWER: words.lower, SIGN: r"[\p{P}\p{S}]"}
    for flag, pattern in classes.items():
        for character in "".join(piece for piece, _ in _only(pattern).pre_tokenize_str(text)):
            flags[ord(character) - first] |= flag
    # Each character is put between letters, so only a digit comes out alone.
    for piece, _ in pre_tokenizers.Digits(True).pre_tokenize_str(f"xx{'xx'.join(text)}xx"):
        if len(piece) == 1:
            flags[ord(piece) - first] |= DIGIT
    for at, character in enumerate(text):
        is_mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cn")
        if is_mark or first in HANGUL_LETTERS or not unicodedata.is_normalized("NFC", character):
            flags[at] |= MAY_COMPOSE
    return bytes(flags)


@cache
def _only(pattern: str) -> Any:
    from tokenizers import Regex, pre_tokenizers

    return pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
