"""Small tokenizers of each kind, trained on the spot."""

import json
import random
from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)

from tests.traffic import ODD_TEXTS, make_tools, prose

TEMPLATE = Path(__file__).with_name("chat_template.jinja").read_text()
MARKERS = ["<|start|>", "<|end|>", "<call>", "</call>", "<think>", "</think>"]
WORDS_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|"
PATTERNS = {
    "bytes-nfc": WORDS_PATTERN,
    "bytes-qwen": CONTRACTIONS + WORDS_PATTERN.replace("{1,3}", ""),
    "bytes-llama": CONTRACTIONS + WORDS_PATTERN,
    "bytes-cased": r"\p{Lu}+\p{Ll}*|" + WORDS_PATTERN,
}
OWN_KINDS = ["bytes", "bytes-nfc", "bytes-digits", "bytes-qwen", "bytes-llama"]
FAST_KINDS = [*OWN_KINDS, "bytes-cased"]
KINDS = [
    *FAST_KINDS,
    "stripping",
    "overlapping",
    "prefix-space",
    "metaspace",
    "prepend",
    "wordpiece",
]


def write_model(folder, kind="bytes-nfc", template=TEMPLATE):
    rng = random.Random(0)
    corpus = [prose(rng, 3000), json.dumps(make_tools(rng, 20)), *ODD_TEXTS[:5]]
    options = {"vocab_size": 1200, "show_progress": False}
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=kind == "prefix-space")
    if kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(special_tokens=["[UNK]"], **options)
    elif kind in ("metaspace", "prepend"):
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        if kind == "prepend":
            steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
            tokenizer.normalizer = normalizers.Sequence(steps)
            corpus = " ".join(corpus).split()
        else:
            tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        trainer = trainers.BpeTrainer(special_tokens=["<unk>"], **options)
    else:
        tokenizer = Tokenizer(models.BPE(ignore_merges=kind == "bytes-llama"))
        steps = [byte_level]
        if kind in PATTERNS:
            tokenizer.normalizer = None if kind == "bytes-llama" else normalizers.NFC()
            split = pre_tokenizers.Split(Regex(PATTERNS[kind]), "isolated")
            steps = [split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
        elif kind == "bytes-digits":
            steps.insert(0, pre_tokenizers.Digits(individual_digits=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=byte_level.alphabet(), **options)
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.add_special_tokens(_added_tokens(kind))
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"chat_template": template, "bos_token": "<|start|>", "eos_token": "<|end|>"}
    added = tokenizer.get_added_tokens_decoder()
    config["added_tokens_decoder"] = {id_: token.__getstate__() for id_, token in added.items()}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def _added_tokens(kind):
    flags = {marker: {} for marker in MARKERS}
    if kind == "stripping":
        flags |= {"<|start|>": {"lstrip": True}, "<|end|>": {"rstrip": True}}
        flags["<call>"] = {"single_word": True}
    elif kind == "overlapping":
        flags |= {"\n<|start|>": {}, ".<|": {}, "</call><|end|>": {}}
    elif kind == "prepend":
        flags["<|end|>"] = {"normalized": True}
    return [AddedToken(text, **{"normalized": False, **own}) for text, own in flags.items()]
