"""Finds the added tokens of a text, for a library that tokenises only what lies between them."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pycontext import _core
from pycontext.tokens.added_tokens import ESCAPE, SEAM, AddedToken, cut_tokens

Encode = Callable[[str, bool], tuple[Sequence[int], Iterable[int]]]
"""Of a text and whether it is the first, the ids and the character at which each starts."""


class SegmentTokenizer:
    own: _core.OwnTokenizer | None = None

    def __init__(
        self,
        encode: Encode,
        added: list[AddedToken],
        *,
        opening: str = "",
        has_marks: bool = False,
        spaces: str | None = None,
    ) -> None:
        """`spaces` are what a token strips, if not all of Unicode's."""
        self.opening = opening
        self._encode, self._has_marks, self._spaces = encode, has_marks, spaces
        self._added = {token["content"]: token for token in added if token["content"]}
        self._finder = _any_of([*self._added, *([SEAM] if has_marks else [])])

    def cut_tokens(self, literals: Iterable[str]) -> list[str]:
        return cut_tokens(list(self._added.values()), literals, lambda token: token.get("lstrip"))

    def encode_quickly(self, texts: list[str]) -> "tuple[array[int], array[int]] | None":
        """Only `locate` can tell where its tokens start."""
        return None

    def locate(self, texts: list[str]) -> "tuple[array[int], array[int], array[int]]":
        """The ids, each text's offset in them, and the character at which each token starts."""
        ids, bounds, starts = array("I"), array("Q", [0]), array("I")
        for text in texts:
            at = 0
            before: AddedToken = {}
            for found in (*self._finder.finditer(text), None):
                token = self._added.get(found[0], {}) if found else {}
                end = found.start() if found else len(text)
                plain = text[at:end].lstrip(self._spaces) if before.get("rstrip") else text[at:end]
                at = end - len(plain)
                plain = plain.rstrip(self._spaces) if token.get("lstrip") else plain
                if plain := plain.replace(ESCAPE, "") if self._has_marks else plain:
                    own, offsets = self._encode(plain, at == 0 or "is_opening" in before)
                    ids.extend(own)
                    starts.extend(map(at.__add__, offsets))
                if token:
                    ids.append(token["id"])
                    starts.append(end)
                at, before = found.end() if found else end, token
            bounds.append(len(ids))
        return ids, bounds, starts


def _any_of(words: list[str]) -> re.Pattern[str]:
    """Takes the longest. `re` tries alternatives one by one, so they are grouped by their start."""
    tails = defaultdict(list)
    for word in sorted(words, key=len, reverse=True):
        tails[word[:2]].append(re.escape(word[2:]))
    groups = (f"{re.escape(head)}(?:{'|'.join(rest)})" for head, rest in tails.items())
    return re.compile("|".join(groups) or "(?!)")
