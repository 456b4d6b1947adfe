"""Characters that look alike, or like nothing at all."""

import re
import unicodedata
from collections.abc import Sequence

LOOKALIKES = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2014\u2212",
    "''\"\"------",
    "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff",
)
ESCAPE = re.compile(r"(?:\\u[\da-fA-F]{4})+")
CONTROLS = {"\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\t": "TAB"}


def folded(text: str) -> str:
    """A normal form that is equal for texts that look the same to a reader."""

    def unescape(found: re.Match[str]) -> str:
        return bytes.fromhex(found[0].replace("\\u", "")).decode("utf-16-be", "replace")

    text = ESCAPE.sub(unescape, text).translate(LOOKALIKES)
    return re.sub("-+", "-", unicodedata.normalize("NFKD", text))


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


def describe(character: str) -> str:
    """The code point and name, which distinguish characters that look alike."""
    if not character:
        return "the end of the text"
    name = unicodedata.name(character, "") or CONTROLS.get(character, "")
    return f"U+{ord(character):04X} {name}".rstrip()
