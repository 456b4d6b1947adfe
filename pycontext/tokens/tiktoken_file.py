"""A file of tiktoken's ranks. It has neither the pattern of words nor special tokens."""

import hashlib
import unicodedata
from base64 import b64decode
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from pycontext.base.errors import InputError
from pycontext.tokens import word_patterns as patterns
from pycontext.tokens.added_tokens import AddedToken
from pycontext.tokens.own_tokenizer import from_ranks
from pycontext.tokens.segments import Encode, SegmentTokenizer

# By the start of the file's SHA-256.
PATTERNS = {
    "306cd27f03c1a714": patterns.GPT2,  # r50k_base
    "94b5ca7dff4d0076": patterns.GPT2,  # p50k_base
    # cl100k_base, which keeps the white space at the end of a text in one word.
    "223921b76ee99bde": patterns.LLAMA3.replace(patterns.SPACES, r"\s+$|" + patterns.SPACES),
    "446a9538cb6c348e": patterns.GPT4O,  # o200k_base
    "82e9d31979e92ab9": patterns.LLAMA3,
    "d0bdbaf59b0762c8": patterns.GPT4O,  # Llama 4
    "b2b1b8dfb5cc5f02": patterns.QWEN2,
}
CONTINUATIONS = bytes(range(0x80, 0xC0))


def load_ranks(
    path: Path, added: list[AddedToken], opening: str, *, has_marks: bool, threads: int
) -> tuple[SegmentTokenizer, bool]:
    """Also tells whether its pattern is known. If not, Llama 3's stands in."""
    content = path.read_bytes()
    try:
        rows = map(bytes.split, filter(None, content.splitlines()))
        ranks = {b64decode(token, validate=True): int(rank) for token, rank in rows}
        # tiktoken panics on either.
        if len(set(ranks.values())) < len(ranks):
            raise ValueError("two tokens have one rank")
        if not all(bytes([byte]) in ranks for byte in range(256)):
            raise ValueError("a byte has no token")
        if not 0 <= min(ranks.values()) <= max(ranks.values()) < 1 << 32:
            raise ValueError("a rank is out of range")
    except ValueError as error:
        raise InputError(f"{path} is not a tiktoken file: {error}") from error
    known = PATTERNS.get(hashlib.sha256(content).hexdigest()[:16])
    pattern = known or patterns.LLAMA3

    @cache
    def library() -> Any:
        import tiktoken

        return tiktoken.Encoding(
            path.name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
        )

    def encode(text: str) -> list[int]:
        is_composed = known == patterns.QWEN2
        ids: list[int] = library().encode_ordinary(
            unicodedata.normalize("NFC", text) if is_composed else text
        )
        return ids

    locate = located(encode, lambda id_: library().decode_single_token_bytes(id_))
    tokenizer = SegmentTokenizer(locate, added, opening=opening, has_marks=has_marks)
    tokenizer.own = from_ranks(ranks, pattern, added, has_marks=has_marks, threads=threads)
    return tokenizer, known is not None


def located(encode: Callable[[str], list[int]], spell: Callable[[int], bytes]) -> Encode:
    """For tokens whose bytes add up to the text."""
    characters = cache(lambda id_: len(spell(id_).translate(None, CONTINUATIONS)))

    def locate(text: str, _: bool) -> tuple[list[int], Iterable[int]]:
        ids = encode(text)
        return ids, accumulate(map(characters, ids[:-1]), initial=0)

    return locate
