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

from pycontext.tokens import word_patterns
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
    "bytes-marks": word_patterns.QWEN35,
    "bytes-o200k": word_patterns.GPT4O,
    "bytes-tekken": word_patterns.cased_words(
        word_patterns.NOT_SMALL, word_patterns.NOT_CAPITAL, word_patterns.DIGIT, ending=""
    ),
    "bytes-deepseek": word_patterns.DEEPSEEK,
    "bytes-cased": r"\p{Lu}+\p{Ll}*|" + WORDS_PATTERN,
}
COMPOSING = ("bytes-nfc", "bytes-qwen", "bytes-cased")
# In SentencePiece's style, each with its normalizers and its pre-tokenizer.
MARK_SPACES = normalizers.Replace(" ", "▁")
SPACINGS = {
    "pieces-llama": ([normalizers.Prepend("▁"), MARK_SPACES], None),
    "pieces-gemma": ([MARK_SPACES], pre_tokenizers.Split(" ", "merged_with_previous")),
    "pieces-mistral": ([], pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "pieces-split": ([], pre_tokenizers.Metaspace(prepend_scheme="always")),
}
OWN_KINDS = [
    "bytes",
    "bytes-digits",
    *(kind for kind in PATTERNS if kind != "bytes-cased"),
    *SPACINGS,
]
FAST_KINDS = [*OWN_KINDS, "bytes-cased"]
KINDS = [
    *("bytes", "bytes-nfc", "bytes-digits", "bytes-qwen", "bytes-llama", "bytes-cased"),
    "pieces-llama",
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
    elif kind in SPACINGS:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
        steps, tokenizer.pre_tokenizer = SPACINGS[kind]
        tokenizer.normalizer = normalizers.Sequence(steps)
        corpus = [text[at : at + 40] for text in corpus for at in range(0, len(text), 40)]
        fallbacks = [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(special_tokens=["<unk>", *fallbacks], **options)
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
            tokenizer.normalizer = normalizers.NFC() if kind in COMPOSING else None
            patterns = PATTERNS[kind] if kind == "bytes-deepseek" else [PATTERNS[kind]]
            splits = [pre_tokenizers.Split(Regex(one), "isolated") for one in patterns]
            steps = [*splits, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
        elif kind == "bytes-digits":
            steps.insert(0, pre_tokenizers.Digits(individual_digits=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=byte_level.alphabet(), **options)
    tokenizer.train_from_iterator(corpus, trainer)
    if kind in SPACINGS:  # The trainer has made added tokens of the bytes too.
        tokenizer = Tokenizer.from_str(
            json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []})
        )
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
    elif kind == "pieces-gemma":
        flags |= {"\n": {}, "\n\n": {}, "▁▁": {}}
    elif kind == "prepend":
        flags["<|end|>"] = {"normalized": True}
    return [AddedToken(text, **{"normalized": False, **own}) for text, own in flags.items()]
