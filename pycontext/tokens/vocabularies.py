"""Loads each kind of tokenizer file with the library that it is made for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pycontext import _core
from pycontext._core import SpacePrefix
from pycontext.base.errors import InputError
from pycontext.tokens import sentence_pieces
from pycontext.tokens.added_tokens import CONTROL
from pycontext.tokens.gguf_header import read_header
from pycontext.tokens.gguf_vocabulary import load_gguf
from pycontext.tokens.mistral import MistralFile
from pycontext.tokens.model_files import ModelFiles, reading
from pycontext.tokens.own_tokenizer import from_scores
from pycontext.tokens.segments import SegmentTokenizer
from pycontext.tokens.tiktoken_file import load_ranks
from pycontext.tokens.tokenizer import Tokenizer

HARMONY_IDS = {"return": 2, "constrain": 3, "channel": 5, "start": 6, "end": 7, "message": 8}
HARMONY_IDS |= {"call": 12}


class Vocabulary(NamedTuple):
    tokenizer: Tokenizer | SegmentTokenizer
    is_exact: bool
    special_tokens: Mapping[str, str] = {}
    """Those that the file itself names."""
    layout: _core.Layout | None = None
    """Of chats, if the library has its own."""


def load_vocabulary(
    path: Path, files: ModelFiles, *, is_chat: bool, has_marks: bool, **options: Any
) -> Vocabulary:
    """`options` are those of `Tokenizer`."""
    if files.kind == "tokenizers":
        return Vocabulary(Tokenizer(path, has_marks=has_marks, **options), True)
    if files.kind == "mistral":
        mistral = MistralFile(path)
        layout = mistral.layout() if has_marks else None
        return Vocabulary(
            mistral.tokenizer(has_marks=has_marks), True, mistral.special_tokens, layout
        )
    with reading(path):
        if files.kind == "gguf":
            return Vocabulary(*load_gguf(path, read_header(path), **options))
        listed = files.settings.get("added_tokens_decoder") or {}
        added = [{**token, "id": int(id_)} for id_, token in listed.items()]
        threads = options.get("threads", 1)
        if files.kind == "sentencepiece":
            return _sentencepiece(path, files, added, threads)
        if has_marks and not added:
            added = [{"id": 200_000 + n, "content": f"<|{t}|>"} for t, n in HARMONY_IDS.items()]
        opening = files.special_tokens.get("bos_token", "")
        opening = opening if files.settings.get("add_bos_token") else ""
        tokenizer, is_known = load_ranks(path, added, opening, has_marks=has_marks, threads=threads)
        return Vocabulary(tokenizer, is_known and (bool(added) or not is_chat))


def _sentencepiece(
    path: Path, files: ModelFiles, added: list[dict[str, Any]], threads: int
) -> Vocabulary:
    if not (model := path.read_bytes()):
        raise InputError(f"{path} is empty")
    bare = sentence_pieces.load_processor(model + sentence_pieces.WITHOUT_PREFIX, path)
    is_bare = files.settings.get("add_prefix_space") is False
    first = bare if is_bare else sentence_pieces.load_processor(model, path)
    # Only in its legacy mode does transformers put a space after an added token too.
    is_legacy = files.settings.get("legacy")
    encode = sentence_pieces.encoder(first, first if is_legacy else bare)
    own = (id_ for id_ in range(len(bare)) if bare.is_control(id_) or bare.is_unknown(id_))
    added = [*({"id": id_, "content": bare.id_to_piece(id_)} for id_ in own), *added]
    ids = {"bos_token": bare.bos_id(), "eos_token": bare.eos_id()}
    special = {name: bare.id_to_piece(id_) for name, id_ in ids.items() if id_ >= 0}
    opening = ""
    if files.settings.get("add_bos_token", True) and "bos_token" in special:
        # Unlike a BOS that a template spells, this one leaves the text its first space.
        opening = CONTROL + special["bos_token"]
        added.append({"id": bare.bos_id(), "content": opening, "is_opening": True})
    tokenizer = SegmentTokenizer(encode, added, opening=opening)
    if plain := sentence_pieces.read_plain_pairs(model):
        pieces, scores, adds_space = plain
        prefix = SpacePrefix.EVEN_IF_SPACED if is_legacy else SpacePrefix.FIRST_EVEN_IF_SPACED
        prefix = prefix if adds_space and not is_bare else SpacePrefix.NEVER
        tokenizer.own = from_scores(pieces, scores, added, prefix, threads)
    return Vocabulary(tokenizer, True, special)
