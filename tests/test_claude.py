"""Claude's counts: with ctok, with a stand-in for it, and estimated."""

import json
import random
import re
import statistics
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pycontext
from pycontext import InputError, _core
from pycontext.base.settings import Settings
from pycontext.logs.single import request_from
from pycontext.tokens import families
from pycontext.tokens.claude_vocabulary import ClaudeVocabulary, is_claude_model
from pycontext.tokens.counters import Counters, count_call
from tests.conftest import ROOT
from tests.recordings import read_lines
from tests.traffic import prose, user

MODEL = "claude-sonnet-4-6"
MODELS = [MODEL, "claude-opus-4-8"]
TEXTS = st.text(st.sampled_from('aehnt TH01{}":=\n\t\x1béя語😀'), min_size=1, max_size=80)


@pytest.fixture
def ctok():
    return pytest.importorskip("ctok", reason="needs the `claude` extra, and so Python 3.12")


@pytest.fixture
def asked(monkeypatch):
    """Stands in for ctok with a token for each word, and lists what it was asked."""
    calls = []

    def tokenize(text, version):
        calls.append((text, version))
        return ["⟨pad⟩"] * 7 + [f"⟨bow⟩{word.lower()}⟨eow⟩" for word in text.split()]

    monkeypatch.setitem(sys.modules, "ctok", SimpleNamespace(tokenize=tokenize))
    return calls


def request(*texts, model=MODEL, **fields):
    turns = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]
    return {"model": model, "max_tokens": 9, "messages": turns, **fields}


def tokens_of(text, name, **settings):
    counter = Counters(Settings(**settings), is_chat=False).for_model(name)
    return count_call(counter, request_from({"model": name, "prompt": text})).tokens


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("claude-3", "claude-3-5-haiku-latest claude-haiku-3.5 claude-4-sonnet claude-opus-4-1"),
        ("claude-3", "claude-sonnet-4@20250514 us.anthropic.claude-opus-4-1-20250805-v1:0"),
        ("claude-4.5", "anthropic/claude-4.5-sonnet vertex_ai/claude-opus-4-6 claude-haiku-4-5"),
        ("claude-4.7", "claude-opus-4-7 anthropic/claude-opus-4.7"),
        ("claude-4.8", "claude-opus-4-8 claude-opus-4-10 claude-fable-5 claude-sonnet-5-5"),
        ("claude-sonnet-5", "claude-sonnet-5 claude-sonnet-5[1m] eu.anthropic.claude-sonnet-5"),
    ],
)
def test_spellings_of_a_family(family, names):
    assert {families.family_of(name) for name in names.split()} == {family}
    assert all(map(is_claude_model, names.split()))


def test_an_open_model_may_be_named_after_claude(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "claude-like").mkdir()
    assert not any(map(is_claude_model, ["claude-like", "owner/claude-4-7b", "claude-distill"]))


@pytest.mark.parametrize(("python", "says"), [((3, 11), "Python 3.12 or later"), ((3, 12), "ctok")])
def test_without_ctok_it_says_what_to_install(monkeypatch, python, says):
    monkeypatch.setitem(sys.modules, "ctok", None)
    monkeypatch.setattr(
        "pycontext.tokens.claude_vocabulary.sys", SimpleNamespace(version_info=python)
    )
    with pytest.raises(InputError, match=rf"needs {says}.*pip install 'pycontext-llm\[claude\]'"):
        pycontext.count(request("Hi"), model=MODEL)
    assert pycontext.count(request("Hi")).tokens.total == 8


@pytest.mark.parametrize(
    ("model", "version", "frame"),
    [(MODEL, "3.0", 7), ("claude-opus-4-7", "4.8", 11), ("claude-opus-5", "4.8", 6)],
)
def test_the_model_chooses_the_vocabulary_and_the_frame(asked, model, version, frame):
    for options in {"model": model}, {"models": {"deployed-*": model}}:
        result = pycontext.count(request("One two three", model="deployed-1"), **options)
        assert (result.tokens.conversation, result.tokens.template) == (3, frame)
        assert not result.exact
    assert set(asked) == {("One two three", version)}


def test_a_resent_message_is_tokenised_once(asked):
    texts = [f"Turn {turn}" for turn in range(9)]
    log = [request(*texts[:end]) for end in range(1, 10, 2)]
    pycontext.analyze(log, model=MODEL)
    assert sorted(text for text, _ in asked) == texts


def test_a_schema_is_spaced_but_not_its_strings(asked):
    tool = {"name": "f", "description": 'a,b:"c,d" \\', "input_schema": {"enum": [1, 2]}}
    pycontext.count(request("Hi", tools=[tool]), model=MODEL)
    assert (json.dumps(tool), "3.0") in asked


@pytest.mark.usefixtures("asked")
def test_a_change_that_the_tokens_hide_still_ends_the_prefix():
    one, other = (tokens_of(f"A b c{end}", MODEL, model=MODEL) for end in ("", "\n"))
    assert one[:2] == other[:2]
    assert one[2] != other[2]


@pytest.mark.usefixtures("asked")
def test_claude_has_no_config_to_download():
    with pytest.raises(InputError, match=r"has a config\.json"):
        pycontext.analyze([request("Hi")], model=MODEL, capacity="1GiB")


@pytest.mark.parametrize(("model", "version"), [(MODEL, "3.0"), ("claude-opus-4-8", "4.8")])
def test_a_message_counts_as_in_ctok(ctok, model, version):
    @given(TEXTS)
    def check(text):
        counted = pycontext.count(request(text), model=model).tokens.total
        assert counted == ctok.token_count(text, version)

    check()


@pytest.mark.usefixtures("ctok")
@pytest.mark.parametrize("family", ["claude-3", "claude-4.7"])
def test_tokens_keep_their_place(family):
    line = "NASA's \x1b[1m“Größe”\x1b[0m, 語龘 😀 ไทย  x = [1, 22];\n"
    text = line * 50 + "the"
    starts = list(ClaudeVocabulary(family).token_starts(text))
    assert starts == sorted(starts)
    assert text[starts[-1] :] == "the"


@pytest.mark.usefixtures("ctok")
def test_ctok_on_the_counting_endpoint(shared):
    def is_plain(body):
        return set(body) <= {"model", "messages", "thinking"} and "claude" in body.get("model", "")

    pairs = read_lines(shared / "data/api_pairs/count_tokens.jsonl")
    plain = [(p["request"], p["usage"]["input_tokens"]) for p in pairs if is_plain(p["request"])]
    assert len(plain) == 4
    for body, reported in plain:
        assert pycontext.count(body, model=body["model"]).tokens.total == reported


@pytest.mark.usefixtures("ctok")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("files", ["csrc/cache/*", "pycontext/engine/*.py", "docs/*.md"])
def test_the_estimate_is_near_ctok_on_text_that_it_was_not_fitted_to(model, files):
    texts = [path.read_text()[:3000] for path in ROOT.glob(files)]
    errors = [
        abs(len(tokens_of(text, model)) / len(tokens_of(text, model, model=model)) - 1)
        for text in filter(None, texts)
    ]
    assert statistics.median(errors) <= 0.04


@pytest.mark.parametrize("family", ["claude-3", "claude-4.7"])
def test_the_estimate_is_the_sum_of_its_ngrams(family):
    steps = np.frombuffer(zlib.decompress(families.ngram_file(family).read_bytes()), np.int16)
    text = (ROOT / "docs/architecture.md").read_text()
    expected = steps[_core.Ngrams.indices(text.encode())].sum() / _core.Ngrams.STEPS
    assert len(tokens_of(text, family)) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("model", MODELS)
@given(start=TEXTS, rest=TEXTS)
def test_estimated_prefixes_match_where_their_bytes_do(model, start, rest):
    shared = f"{start}\nand so on"
    one, other = tokens_of(f"{shared} x", model), tokens_of(f"{shared} {rest}y", model)
    settled = tokens_of(shared, model)[:-1]
    assert one[: len(settled)] == other[: len(settled)] == settled
    assert one != other


@pytest.mark.parametrize("model", MODELS)
def test_no_run_of_one_character_cancels_the_text_after_it(model):
    text = "\n" + "Plain words follow here.\n" * 8
    alone = len(tokens_of(text, model))
    for character in re.findall(r"[\W0]", bytes(range(9, 127)).decode()):
        assert len(tokens_of(character * 5000 + text, model)) >= alone - 3


def test_tools_have_their_preamble_in_either_shape():
    own = {"name": "f", "input_schema": {"type": "object"}}
    chat = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
    for model, published in [(MODEL, 497), ("claude-opus-4-7", 675), ("claude-opus-4-8", 290)]:
        for tool in own, chat:
            body = {"model": model, "messages": [user("Hi")], "tools": [tool]}
            assert pycontext.count(body).tool_preamble == pytest.approx(published, abs=3)


@pytest.mark.full
@pytest.mark.usefixtures("asked")
def test_the_fit_learns_what_its_teacher_counts():
    from tools import fit_ngrams

    unseen, *texts = (" ".join(prose(random.Random(seed), 900).split()) for seed in range(9))
    steps = np.frombuffer(fit_ngrams.fit(texts, ClaudeVocabulary("claude-3")), np.int16)
    learnt = steps[_core.Ngrams.indices(unseen.encode())].sum() / _core.Ngrams.STEPS
    assert learnt == pytest.approx(900, rel=0.02)
