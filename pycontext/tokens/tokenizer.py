"""A `tokenizer.json`, run by the quickest of three tokenizers that gets it exactly right."""

import json
import unicodedata
from array import array
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.tokens.added_tokens import ESCAPE, SEAM, cut_tokens
from pycontext.tokens.own_tokenizer import from_document

# Below this, `tokenizers` is done before `fastokens` has loaded.
FAST_FROM_BYTES = 1 << 20


class Tokenizer:
    """The core tries `own`, then `encode_quickly`, then `locate`, a batch at a time."""

    def __init__(
        self,
        path: Path,
        document: bytes | None = None,
        *,
        expect_much: bool = False,
        threads: int = 1,
        has_marks: bool = False,
    ) -> None:
        """`document` stands in for the file's content."""
        self._path, self._has_marks = path, has_marks
        self._bytes_seen = FAST_FROM_BYTES if expect_much else 0
        self._text = document or path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        try:
            names = ["added_tokens", "normalizer", "pre_tokenizer", "post_processor"]
            outline = json.loads(_core.select_members(self._text, names))
        except _core.JsonError as error:
            raise InputError(f"{path} is not a tokenizer: {error}") from error
        self._added: list[dict[str, Any]] = outline.get("added_tokens") or []
        self._normalizers = _steps(outline.get("normalizer"), "normalizers")
        self._pre_tokenizers = _steps(outline.get("pre_tokenizer"), "pretokenizers")
        steps = _steps(outline.get("post_processor"), "processors")
        first = (piece for step in steps for piece in step.get("single", ())[:1])
        self.opening = "".join(piece.get("SpecialToken", {}).get("id", "") for piece in first)
        """The special tokens that it adds before a text, such as BOS."""
        self.own = None
        """The core's own tokenizer, if it supports this file."""
        if self._is_plain:
            stages = self._normalizers, self._pre_tokenizers
            self.own = from_document(self._text, *stages, has_marks=has_marks, threads=threads)
        # Loading releases the GIL, so all else can start up meanwhile.
        loads_early = expect_much and self.own is None
        self._loading = ThreadPoolExecutor(1).submit(self._load_fast) if loads_early else None

    def cut_tokens(self, literals: Iterable[str]) -> list[str]:
        return cut_tokens(self._added, literals, self._looks_back)

    def _looks_back(self, token: dict[str, Any]) -> bool:
        is_normalized = token.get("normalized") and self._normalizers
        return bool(token.get("lstrip") or token.get("single_word") or is_normalized)

    def encode_quickly(self, texts: list[str]) -> tuple[bytes, bytes] | None:
        """The ids, and each text's offset in them. None if `locate` must do the whole batch."""
        self._bytes_seen += sum(map(len, texts))
        if self._bytes_seen < FAST_FROM_BYTES or self._fast is None:
            return None
        # A text with no tokens does not add up, so it goes to `locate`.
        if self._normalizers:
            texts = [text if unicodedata.is_normalized("NFC", text) else "" for text in texts]
        if self._has_marks:
            texts = ["" if SEAM in text or ESCAPE in text else text for text in texts]
        try:
            ids, bounds = self._fast.encode_batch_flat(texts)
        except ValueError:  # Its pattern matcher has limits.
            return None
        return ids, bounds

    def token_sizes(self) -> "array[int]":
        # A byte-level vocabulary spells each byte as one character.
        spell = self._fast.id_to_token
        added = {token["id"]: len(token["content"].encode()) for token in self._added}
        count = max(self._fast.vocab_size, max(added, default=0) + 1)
        return array("I", (added.get(id_) or len(spell(id_) or "") for id_ in range(count)))

    def locate(self, texts: list[str]) -> "tuple[array[int], array[int], array[int]]":
        """The ids, each text's offset in them, and the character at which each token starts."""
        ids, bounds, starts = array("I"), array("Q", [0]), array("I")
        for encoding in self._reference.encode_batch(texts, add_special_tokens=False):
            ids.extend(encoding.ids)
            bounds.append(len(ids))
            starts.extend([start for start, _ in encoding.offsets])
        return ids, bounds, starts

    @cached_property
    def _reference(self) -> Any:
        import tokenizers

        try:
            tokenizer: Any = tokenizers.Tokenizer.from_buffer(self._text)
        except Exception as error:
            raise InputError(f"{self._path} is not a tokenizer: {error}") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.post_processor = None  # It would trim the offsets.
        if self._has_marks:
            normalizers, splitters = tokenizers.normalizers, tokenizers.pre_tokenizers
            steps: list[Any] = [normalizers.Replace(ESCAPE, ""), tokenizer.normalizer]
            tokenizer.normalizer = normalizers.Sequence([s for s in steps if s is not None])
            steps = [splitters.Split(SEAM, "removed"), tokenizer.pre_tokenizer]
            tokenizer.pre_tokenizer = splitters.Sequence([s for s in steps if s is not None])
        return tokenizer

    @cached_property
    def _fast(self) -> Any:
        return self._load_fast() if self._loading is None else self._loading.result()

    @property
    def _is_plain(self) -> bool:
        """Whether its added tokens stand for their text alone."""
        return not any(self._looks_back(token) or token.get("rstrip") for token in self._added)

    @property
    def _is_byte_level(self) -> bool:
        """Whether it is of the kind for which tests compare `fastokens` with the reference."""
        kinds = {step["type"] for step in self._pre_tokenizers}
        return (
            self._is_plain
            and all(step["type"] == "NFC" for step in self._normalizers)
            and {"ByteLevel"} <= kinds <= {"ByteLevel", "Split", "Digits"}
            and not any(step.get("add_prefix_space") for step in self._pre_tokenizers)
        )

    def _load_fast(self) -> Any:
        if not self._is_byte_level:
            return None

        import fastokens

        try:
            tokenizer = fastokens.Tokenizer.from_json_str(self._text.decode())
        except ValueError:
            return None
        tokenizer.no_truncation()
        return tokenizer


def _steps(component: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    if component is None:
        return []
    if component.get("type") != "Sequence":
        return [component]
    return [step for inner in component[key] for step in _steps(inner, key)]
