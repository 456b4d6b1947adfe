"""OpenAI's vocabularies, through `tiktoken`."""

import re
from array import array
from importlib.resources import files
from pathlib import Path
from typing import Any

from pycontext.base.errors import InputError
from pycontext.tokens.families import family_of

MARKERS = ["\x01"]


def is_openai_model(name: str) -> bool:
    looks_like_one = re.fullmatch(r"(ft:)?(gpt-\d|chatgpt-|o\d($|-))[^/]*", name)
    return looks_like_one is not None and not Path(name).exists()


def template_for(name: str) -> str:
    settings = f"{{% set reasons = {family_of(name) == 'gpt-5'} %}}"
    return settings + files(__package__).joinpath("openai_chat.jinja").read_text("utf-8")


class OpenAiVocabulary:
    """Its tokens always add up to their text, so the core never asks it to `locate` them."""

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
