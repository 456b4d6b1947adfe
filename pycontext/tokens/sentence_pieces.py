"""SentencePiece models: their files, and the library that runs any of them."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

from pycontext.base.errors import InputError
from pycontext.tokens.segments import Encode

NORMAL, UNKNOWN, USER_DEFINED, UNUSED, BYTE = 1, 2, 4, 5, 6
PIECES, TRAINER, NORMALIZER = 1, 2, 3
ADDS_PREFIX = (NORMALIZER, 3)
# By field, its default and its value in a model that only merges pairs.
PLAIN_SETTINGS = {
    (TRAINER, 3): (1, 2),  # model_type
    (TRAINER, 24): (0, 0),  # treat_whitespace_as_suffix
    (NORMALIZER, 2): (b"", b""),  # precompiled_charsmap
    (NORMALIZER, 4): (1, 0),  # remove_extra_whitespaces
    (NORMALIZER, 5): (1, 1),  # escape_whitespaces
}
# The library takes its settings only within a model, which is a protocol buffer. A later field of
# one overrides an earlier.
WITHOUT_PREFIX = b"\x1a\x02\x18\x00"
PAIRS_WITH_BYTE_FALLBACK = b"\x12\x05\x18\x02\x98\x02\x01"
KEEPS_SPACES = b"\x1a\x02\x20\x00"


def load_processor(model: bytes, name: object) -> Any:
    import sentencepiece

    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{name} is not a SentencePiece model: {error}") from error


def encoder(first: Any, later: Any) -> Encode:
    """Takes the processors for the start of a text, and for what follows an added token."""

    def encode(text: str, is_first: bool) -> tuple[list[int], Iterable[int]]:
        found = (first if is_first else later).encode(text, out_type="offset_mapping")
        return found["ids"], (start for start, _ in found["offsets"])

    return encode


def read_plain_pairs(model: bytes) -> tuple[list[str], list[float | None], bool] | None:
    """Of a valid model: its pieces, the scores of those that merge, and whether it adds a space.

    None if it does more than merge pairs.
    """
    pieces: list[str] = []
    scores: list[float | None] = []
    settings: dict[tuple[int, int], object] = {}
    for part, content in _fields(model):
        if part == PIECES:
            own = dict(_fields(content))
            if (kind := own.get(3, NORMAL)) in (USER_DEFINED, UNUSED):
                return None
            pieces.append(own[1].decode(errors="surrogateescape"))
            scores.append(struct.unpack("<f", own.get(2, bytes(4)))[0] if kind == NORMAL else None)
        elif part in (TRAINER, NORMALIZER):
            settings |= {(part, number): value for number, value in _fields(content)}
    if any(settings.get(key, usual) != plain for key, (usual, plain) in PLAIN_SETTINGS.items()):
        return None
    return pieces, scores, bool(settings.get(ADDS_PREFIX, True))


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """A protocol buffer's, by number. Each is an integer or bytes."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 in (0, 2):
            value, at = _varint(message, at)
        else:
            value = 4 if tag & 7 == 5 else 8
        yield tag >> 3, message[at : (at := at + value)] if tag & 7 else value


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[at]) > 0x7F:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def model_of(pieces: list[str], scores: Iterable[float], kinds: Iterable[int]) -> bytes:
    """One that merges pairs by these scores, and changes nothing in a text but its spaces."""
    entries = []
    for index, (piece, score, kind) in enumerate(zip(pieces, scores, kinds, strict=True)):
        # The library refuses these two, and no text has a lone surrogate to match the stand-in.
        text = piece if piece and "\0" not in piece else f"\ud800{index}"
        entries.append(_piece(text, score, BYTE if kind == BYTE else NORMAL))
    entries.append(_piece("\ud800", 0, UNKNOWN))
    return b"".join(entries) + PAIRS_WITH_BYTE_FALLBACK + KEEPS_SPACES


def _piece(text: str, score: float, kind: int) -> bytes:
    spelling = _first_field(text.encode(errors="surrogatepass"))
    return _first_field(spelling + struct.pack("<BfBB", 0x15, score, 0x18, kind))


def _first_field(content: bytes) -> bytes:
    head, size = bytearray(b"\x0a"), len(content)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return bytes(head) + content
