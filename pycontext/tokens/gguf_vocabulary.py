"""The vocabulary in a GGUF file's header, tokenised as llama.cpp does it."""

import json
from pathlib import Path
from typing import Any

from pycontext._core import SpacePrefix
from pycontext.base.errors import InputError
from pycontext.tokens import sentence_pieces
from pycontext.tokens.added_tokens import AddedToken
from pycontext.tokens.gguf_header import Header, special_tokens_of
from pycontext.tokens.own_tokenizer import from_scores
from pycontext.tokens.segments import SegmentTokenizer
from pycontext.tokens.tokenizer import Tokenizer
from pycontext.tokens.word_patterns import (
    CONTRACTIONS,
    DEEPSEEK,
    DIGIT,
    DIGITS,
    GPT2,
    LEAD,
    LLAMA3,
    NOT_CAPITAL,
    NOT_SMALL,
    QWEN2,
    QWEN35,
    SPACES,
    SYMBOLS,
    cased_words,
    plain_words,
)

HAN = (
    r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}"
    r"\x{2F800}-\x{2FA1F}"
)
KIMI = rf"[{HAN}]+|{LEAD}[\p{{L}}&&[^{HAN}]]+{CONTRACTIONS}?|{DIGITS}|{SYMBOLS}|{SPACES}"
# The file names its pre-tokenizer. Each pattern splits what the one before has left.
SPLITS = {
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum exaone4 trillion granite-docling": [GPT2],
    "starcoder refact command-r smollm codeshell exaone minerva-7b": [DIGIT, GPT2],
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2": [LLAMA3],
    "dbrx smaug-bpe chatglm-bpe glm4 glm5": [LLAMA3],
    "qwen2 deepseek-r1-qwen kormo megrez stablelm2 hunyuan solar-open grok-2": [QWEN2],
    "bailingmoe bailingmoe2 llada-moe": [QWEN2],
    "qwen35": [QWEN35],
    "seed-coder": [plain_words(DIGIT, symbols=r" ?[^\s\p{L}\p{N}]+")],
    "gpt-4o llama4 kanana2 minimax-m2": [cased_words(NOT_SMALL, NOT_CAPITAL, DIGITS)],
    "tekken pixtral": [cased_words(NOT_SMALL, NOT_CAPITAL, DIGIT, ending="")],
    "kimi-k2": [KIMI],
    "deepseek-v3 hunyuan-dense joyai-llm": DEEPSEEK,
    "deepseek-coder": [
        r"[\r\n]",
        r"\s?\p{L}+",
        r"\s?\p{P}+",
        "[[\u0800-\u9fa5\uac00-\ud7ff]&&\\S]+",
        DIGIT,
    ],
    "falcon": [r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}"],
    "default": [r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}"],
}
PATTERNS = {name: patterns for names, patterns in SPLITS.items() for name in names.split()}
# These start a prompt with BOS, unless the file says otherwise.
OPENED = {"llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "midm-2.0", "lfm2"}
OPENED |= {"tekken", "pixtral"}
# With these, a word that is a token needs no merges.
WHOLE_WORDS = OPENED | {"glm4", "glm5"}
# Unknown, control and user-defined.
ADDED_KINDS = (2, 3, 4)
# Many files give these the wrong kind.
ENDINGS = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>"}
ENDINGS |= {"<end_of_turn>", "<eos>", "<turn|>", "<|tool_response>", "<EOT>", "</s>"}


def load_gguf(
    path: Path, header: Header, **options: Any
) -> tuple[Tokenizer | SegmentTokenizer, bool]:
    """Also tells whether its pre-tokenizer is known. If not, Llama 3's stands in."""
    own = {key.removeprefix("tokenizer.ggml."): value for key, value in header.items()}
    kind, name = own.get("model"), own.get("pre") or "default"
    if kind not in ("llama", "gpt2", "gemma4"):
        raise InputError(f"{path} has a vocabulary of a kind that is not supported: {kind}")
    tokens = own["tokens"]
    kinds = own.get("token_type") or [sentence_pieces.NORMAL] * len(tokens)
    added = _added_tokens(tokens, kinds, own.get("general.name", "").lower())
    is_opened = kind == "gemma4" or own.get("add_bos_token", kind == "llama" or name in OPENED)
    opening = special_tokens_of(header).get("bos_token", "") if is_opened else ""
    if kind == "llama":
        scores, adds_space = own.get("scores") or [0] * len(tokens), own.get("add_space_prefix", 1)
        model = sentence_pieces.model_of(tokens, scores, kinds)
        model += b"" if adds_space else sentence_pieces.WITHOUT_PREFIX
        processor = sentence_pieces.load_processor(model, f"the vocabulary of {path}")
        encode = sentence_pieces.encoder(processor, processor)
        segments = SegmentTokenizer(encode, added, opening=opening, spaces=" \t\n\v\f\r")
        merged = [
            None if kind == sentence_pieces.BYTE else score
            for kind, score in zip(kinds, scores, strict=True)
        ]
        if not any("\0" in token for token in tokens):  # The library is not given those.
            prefix = SpacePrefix.EVEN_IF_SPACED if adds_space else SpacePrefix.NEVER
            segments.own = from_scores(tokens, merged, added, prefix, options.get("threads", 1))
        return segments, True
    ids = {token: id_ for id_, token in enumerate(tokens)}
    pairs: dict[str, Any] = {"type": "BPE", "vocab": ids}
    document: dict[str, Any] = {"added_tokens": added, "model": pairs}
    if kind == "gemma4":
        document["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
        document["pre_tokenizer"] = _split(r"\n+")
        pairs |= {"byte_fallback": True, "merges": list(map(_halves, own["merges"]))}
    else:
        steps = _byte_level_steps(PATTERNS.get(name, [LLAMA3]))
        document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
        pairs |= {"ignore_merges": name in WHOLE_WORDS, "merges": own["merges"]}
    tokenizer = Tokenizer(path, json.dumps(document, ensure_ascii=False).encode(), **options)
    tokenizer.opening = opening
    return tokenizer, kind == "gemma4" or name in PATTERNS


def _added_tokens(tokens: list[str], kinds: list[int], model: str) -> list[AddedToken]:
    flags = {"single_word": False, "lstrip": False, "normalized": False, "special": True}
    strips = "phi-3" in model or "phi3" in model
    unstripped = ("<unk>", "<s>", "<|endoftext|>")
    # Gemma 4 has "</s>" as the end of an HTML element.
    endings = ENDINGS - {"</s>"} if "<|tool_response>" in tokens else ENDINGS
    return [
        {"id": id_, "content": token, "rstrip": strips and token not in unstripped, **flags}
        for id_, (token, kind) in enumerate(zip(tokens, kinds, strict=True))
        if token and (kind in ADDED_KINDS or token in endings)
    ]


def _halves(merge: str) -> list[str]:
    space = merge.index(" ", 1)
    return [merge[:space], merge[space + 1 :]]


def _split(pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _byte_level_steps(patterns: list[str]) -> list[dict[str, Any]]:
    """Spelt as the core's own tokenizer knows them."""
    last = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    if patterns[-1] != GPT2:
        return [*map(_split, patterns), last | {"use_regex": False}]
    digits = [{"type": "Digits", "individual_digits": True}] if patterns[0] == DIGIT else []
    return [*digits, last | {"use_regex": True}]
