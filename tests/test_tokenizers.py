"""The core's tokenizer and `fastokens` give the ids and buckets of `tokenizers`."""

import json
import random

import pytest
from tokenizers import Tokenizer as Reference

from pycontext.base.settings import Settings
from pycontext.tokens.counters import Counters
from pycontext.tokens.tokenizer import Tokenizer
from tests import core
from tests.models import FAST_KINDS, OWN_KINDS, PATTERNS, write_model
from tests.traffic import ODD_TEXTS, prose, system, user

PLANES = [range(0x80), range(0x250), range(0x300, 0x3100), range(0x1F300, 0x1FB00)]
# Small, capital, title case and caseless letters, a mark, a space, signs, a number and a joiner.
OTHER_CLASSES = "\u00e9\u017f\u00c9\u01c5\u02b0\u4e2d\u30a2\u0301\u00a0\u30fb\u20ac\u00b2\u200d"
EDGES = ["  ", "\n", " \n ", "\r\n", "'s", "'LL", "'\u017f", "'", "12", "\u00b2", "\x1c", "\x85"]


def scrambled(count):
    rng = random.Random(0)

    def text():
        characters = [chr(rng.choice(rng.choice(PLANES))) for _ in range(12)]
        return "".join(rng.choices([*characters, *ODD_TEXTS[:-1], *EDGES, prose(rng, 3)], k=12))

    return [{"messages": [system(text()), user(text())]} for _ in range(count)]


def assert_equals_the_reference(folder, requests):
    def counted():
        counter = Counters(Settings(model=folder), expect_much=True).for_model("")
        return [(call.tokens, call.buckets) for call in core.count(counter, requests)]

    fast = counted()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tokenizer, "_is_plain", False)
        assert fast == counted()


@pytest.mark.parametrize("kind", FAST_KINDS)
def test_scrambled_text(tmp_path, kind):
    tokenizer = Tokenizer(write_model(tmp_path, kind) / "tokenizer.json", expect_much=True)
    assert (tokenizer.own is not None) == (kind in OWN_KINDS)
    assert tokenizer.own or tokenizer.encode_quickly(["a"])
    assert_equals_the_reference(tmp_path, scrambled(1000))


@pytest.mark.parametrize("kind", [kind for kind in PATTERNS if kind in OWN_KINDS])
def test_ascii_is_cut_alike_wherever_a_window_ends(tmp_path, kind):
    """Every word is one token here, so that a wrong cut always shows."""
    rng = random.Random(0)
    letters = [*"aaZsStrevlLd''    \t\n\n\r\x0b\x0c\x00\x1f11290.,@[`{/:", "'ll", "   ", "12345"]
    texts = [
        "".join(rng.choices(rng.sample([*letters, *OTHER_CLASSES], 9), k=rng.randrange(200)))
        for _ in range(1500)
    ]
    path = write_model(tmp_path, kind, "{{ messages[0].content }}") / "tokenizer.json"
    cut = Reference.from_file(str(path)).pre_tokenizer.pre_tokenize_str
    document = json.loads(path.read_text())
    vocabulary = document["model"]["vocab"]
    for word in (word for text in texts for word, _ in cut(text)):
        vocabulary.setdefault(word, len(vocabulary))
    document["model"]["ignore_merges"] = True
    path.write_text(json.dumps(document | {"added_tokens": []}))
    assert Tokenizer(path).own is not None
    assert_equals_the_reference(tmp_path, [{"messages": [user(text)]} for text in texts])


def test_a_word_that_no_merge_reaches_is_one_token_where_merges_are_ignored(tmp_path):
    path = write_model(tmp_path, "bytes-llama") / "tokenizer.json"
    document = json.loads(path.read_text())
    del document["model"]["merges"][200:]
    path.write_text(json.dumps(document))
    assert_equals_the_reference(tmp_path, scrambled(200))


def test_long_runs_and_more_words_than_are_remembered(model):
    rng = random.Random(0)
    words = " ".join("".join(rng.choices("abdeklmnoxyz", k=12)) for _ in range(140_000))
    texts = [words, "ab" * 20_000, " " * 20_000 + "a", "\n " * 9000, "=" * 20_000, words[:9000]]
    assert_equals_the_reference(model, [{"messages": [user(text)]} for text in texts])


@pytest.mark.full
@pytest.mark.parametrize("kind", ["bytes-digits", "bytes-qwen", "bytes-o200k", "bytes-deepseek"])
def test_every_assigned_plane(tmp_path, kind):
    codes = [*range(0xD800), *range(0xE000, 0x20100), *range(0xE0000, 0xE0200)]
    texts = [
        "".join(f"a{c}{c} {c}1" for c in map(chr, codes[at : at + 8]))
        for at in range(0, len(codes), 8)
    ]
    assert_equals_the_reference(
        write_model(tmp_path, kind), [{"messages": [user(t)]} for t in texts]
    )
