"""Claude's vocabularies, as `ctok` reconstructs them."""

import re
import sys
import zlib
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from pycontext.base.errors import InputError
from pycontext.base.lazy_regex import regex
from pycontext.tokens.families import VOCABULARIES, family_of

# What the generic layout writes for each token of the provider's own.
HIDDEN = regex("([\x01-\x07]+)")
SCHEMA = regex("\x05\x07*({.*)", re.DOTALL)
SEPARATOR = regex(r'("(?:[^"\\]++|\\.)*+"?)|[:,] ?')
# ctok spells word boundaries, case and stray bytes in angle brackets.
NOTATION = regex("⟨(?:bow|eow|shift|caps|0x([0-9A-Fa-f]{2}))⟩")
# How many characters that ctok drops, such as escapes, may lie before a token.
DROPPED = 2


def is_claude_model(name: str) -> bool:
    """A hub repository may be named after Claude, so only a host may come before a slash."""
    is_hosted = "/" not in name or re.search("anthropic|bedrock|vertex", name.lower()) is not None
    return is_hosted and family_of(name) in VOCABULARIES and not Path(name).exists()


class ClaudeVocabulary:
    """ctok rewrites a text before it cuts it, so the core always has to `locate` the tokens."""

    def __init__(self, family: str) -> None:
        try:
            from ctok import tokenize
        except ImportError as error:
            python = "Python 3.12 or later, and " if sys.version_info < (3, 12) else ""
            raise InputError(
                f"Claude's tokenizer needs {python}ctok: pip install 'pycontext-llm[claude]'. "
                "Leave the model out for an estimate"
            ) from error
        self._tokenize = tokenize
        # 4.7 and 4.8 share a vocabulary, but 4.7 counts a part of the message's frame as text.
        self._version = "3.0" if VOCABULARIES[family] == "claude-3" else "4.8"

    def encode_quickly(self, _texts: list[str]) -> None:
        return None

    def locate(self, texts: list[str]) -> "tuple[array[int], array[int], array[int]]":
        """An id is a hash of the text, so a change that ctok drops still ends a prefix."""
        ids, bounds, starts = array("I"), array("Q", [0]), array("I")
        for text in texts:
            own = list(self.token_starts(text))
            ids.extend(zlib.crc32(text[at:end].encode()) for at, end in pairwise([*own, None]))
            bounds.append(len(ids))
            starts.extend(own)
        return ids, bounds, starts

    def token_starts(self, text: str) -> Iterator[int]:
        if schema := SCHEMA.fullmatch(text):
            yield from self._schema_starts(schema)
            return
        offset = 0
        for index, stretch in enumerate(HIDDEN.split(text)):
            if index % 2:
                yield from range(offset, offset + len(stretch))
            elif stretch:
                tokens = self._tokenize(stretch, self._version)
                yield from (offset + start for start in _starts(stretch, tokens))
            offset += len(stretch)

    def _schema_starts(self, schema: re.Match[str]) -> Iterator[int]:
        """Recorded calls show that Anthropic counts a schema with a space after `:` and `,`."""
        offset, compact = schema.start(1), schema[1]
        spaced = SEPARATOR.sub(lambda found: found[1] or f"{found[0][0]} ", compact)
        yield from range(offset)
        yield from (offset + at * len(compact) // len(spaced) for at in self.token_starts(spaced))


def _starts(text: str, tokens: list[str]) -> Iterator[int]:
    at, previous = 0, ""
    for token in tokens:
        if token == "⟨pad⟩":  # The frame of a message, which the layout adds.
            continue
        yield min(at, len(text) - 1)
        if previous.endswith("⟨eow⟩") and text.startswith(" ", at) and token[0] != " ":
            at += 1
        letters = _letters_of(previous := token)
        at += len(letters) + max(text[at : at + len(letters) + DROPPED].lower().find(letters), 0)


@cache
def _letters_of(token: str) -> str:
    """A character that is spelt in bytes counts at its first byte."""
    return NOTATION.sub(lambda mark: "\0" * (int(mark[1] or "80", 16) >> 6 != 2), token).lower()
