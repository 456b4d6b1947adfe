"""OpenAI's vocabularies, through `tiktoken`."""

import re
from array import array
from importlib.resources import files
from pathlib import Path
from typing import Any

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.tokens.families import family_of
from pycontext.tokens.own_tokenizer import from_ranks
from pycontext.tokens.segments import SegmentTokenizer
from pycontext.tokens.tiktoken_file import located

MARKERS = ["\x01"]


def is_openai_model(name: str) -> bool:
    looks_like_one = re.fullmatch(r"(ft:)?(gpt-\d|chatgpt-|o\d($|-))[^/]*", name)
    return looks_like_one is not None and not Path(name).exists()


def template_for(name: str) -> str:
    settings = f"{{% set reasons = {family_of(name) == 'gpt-5'} %}}"
    return settings + files(__package__).joinpath("openai_chat.jinja").read_text("utf-8")


class OpenAiVocabulary(SegmentTokenizer):
    def __init__(self, model: str) -> None:
        import tiktoken

        try:
            self._encoding: Any = tiktoken.encoding_for_model(model)
        except KeyError as error:
            raise InputError(
                f"tiktoken knows no vocabulary for {model}; leave --model out for an estimate"
            ) from error
        except OSError as error:
            raise InputError(f"the vocabulary of {model} did not download: {error}") from error
        encoding = self._encoding
        super().__init__(located(encoding.encode_ordinary, encoding.decode_single_token_bytes), [])

    def own_tokenizer(self, threads: int) -> _core.OwnTokenizer | None:
        # tiktoken's own documentation reads these two to make an encoding of another.
        ranks, pattern = self._encoding._mergeable_ranks, self._encoding._pat_str
        return from_ranks(ranks, pattern, [], has_marks=False, threads=threads)

    def encode_quickly(self, texts: list[str]) -> "tuple[array[int], array[int]]":
        ids, bounds = array("I"), array("Q", [0])
        for text in texts:
            ids.extend(self._encoding.encode_ordinary(text))
            bounds.append(len(ids))
        return ids, bounds

    def token_sizes(self) -> "array[int]":
        sizes = array("I", bytes(4 * self._encoding.n_vocab))
        for token in self._encoding.token_byte_values():
            sizes[self._encoding.encode_single_token(token)] = len(token)
        return sizes
