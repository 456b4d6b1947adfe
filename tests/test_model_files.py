"""Models that come without a `tokenizer.json`, and those whose servers use no template."""

import base64
import hashlib
import json
import sys
import unicodedata
from importlib.resources import files

import pytest
import sentencepiece
import tiktoken
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.base import SpecialTokens
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

import pycontext
from pycontext import InputError
from pycontext.base.settings import Settings
from pycontext.tokens import (
    gguf_header,
    own_tokenizer,
    sentence_pieces,
    tiktoken_file,
    vocabularies,
    word_patterns,
)
from pycontext.tokens.counters import Counters
from pycontext.tokens.model_files import load_model_config
from pycontext.tokens.segments import SegmentTokenizer
from tests import core
from tests.models import MARKERS, write_model
from tests.traffic import ODD_TEXTS, agent_log, assistant, system, user
from tests.vocabularies import (
    byte_pairs,
    completed,
    counted,
    mixed_text,
    ranks,
    sentence_model,
    write_gguf,
    write_ranks,
)

TEXT = mixed_text(-1, 500)
PLAIN = TEXT.replace("<", "")
CHAT = {"messages": [system("Be brief."), user("the end")]}
TEMPLATE = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
SIZES = {"block_count": 4, "embedding_length": 64, "attention.head_count": 8}
STATE = {"ssm.conv_kernel": 4, "ssm.inner_size": 96, "ssm.state_size": 16}
STATE |= {"ssm.time_step_rank": 3, "ssm.group_count": 2}
FULL, WINDOW = "full_attention", "sliding_attention"


def test_a_config_is_enough_for_token_ids(tmp_path):
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 8}
    (tmp_path / "config.json").write_text(json.dumps(sizes))
    ids = [{"model": "m", "prompt": [*range(200), last]} for last in (1, 2)]
    result = pycontext.analyze(ids, model=tmp_path, cache="vllm")
    assert (result.tokens.total, result.exact) == (402, True)
    with pytest.raises(InputError, match=r"no tokenizer\.json, and a request has text"):
        pycontext.analyze([*ids, CHAT], model=tmp_path)


@pytest.mark.parametrize(("pre", "is_known"), [("qwen2", True), ("next-year", False)])
def test_byte_pairs_in_a_gguf_file(tmp_path, pre, is_known):
    tokens, merges = byte_pairs()
    ids = {token: id_ for id_, token in enumerate(tokens)}
    plain = Tokenizer(models.BPE(ids, [tuple(merge.split()) for merge in merges]))
    pattern = Regex(word_patterns.QWEN2 if is_known else word_patterns.LLAMA3)
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Split(pattern, "isolated")
    plain.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    plain.add_special_tokens([*MARKERS, *{"</s>"} & ids.keys()])
    write_gguf(tmp_path / "m.gguf", pre)
    (call,) = completed(tmp_path, [TEXT])
    assert (call.tokens, call.has_tokenizer) == (plain.encode(TEXT).ids, is_known)


@pytest.mark.parametrize("opening", ["", "{{ bos_token }}"])
def test_a_gguf_chat_has_one_bos(tmp_path, opening):
    # Ollama keeps such files under their hashes.
    path = write_gguf(tmp_path / "sha256-0", None, tokenizer__chat_template=opening + TEMPLATE)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=sentence_model())
    start, end = len(pieces), len(pieces) + 1
    (call,) = counted(path, [{"messages": [system(PLAIN), user("the end")]}])
    assert call.tokens == [start, *pieces.encode(PLAIN), end, *pieces.encode("the end"), end]


@pytest.mark.parametrize(
    ("architecture", "sizes", "expected"),
    [
        (
            "qwen3",
            {"attention.head_count_kv": 2, "attention.key_length": 32, "nextn_predict_layers": 1},
            {"num_key_value_heads": 2, "head_dim": 32, "layer_types": [FULL] * 3},
        ),
        (
            "gpt-oss",
            {"attention.sliding_window": 128, "expert_count": 32, "expert_used_count": 4},
            {"model_type": "gpt_oss", "layer_types": [WINDOW, FULL] * 2, "sliding_window": 128}
            | {"num_local_experts": 32, "num_experts_per_tok": 4},
        ),
        (
            "gemma4",
            {"attention.sliding_window": 8, "attention.sliding_window_pattern": [True, False] * 2}
            | {"attention.key_length": 32, "attention.key_length_swa": 16}
            | {"attention.head_count_kv": [4, 1] * 2},
            {"layer_types": [WINDOW, FULL] * 2, "head_dim": 16, "global_head_dim": 32}
            | {"num_key_value_heads": 4, "num_global_key_value_heads": 1},
        ),
        (
            "qwen35",
            STATE,
            {"layer_types": ["linear_attention"] * 3 + [FULL], "linear_num_key_heads": 2}
            | {"linear_key_head_dim": 16, "linear_num_value_heads": 3, "linear_value_head_dim": 32},
        ),
        (
            "nemotron_h",
            STATE | {"attention.head_count_kv": [0, 0, 2, 0], "feed_forward_length": [0, 9, 0, 0]},
            {"layer_types": ["mamba", "mlp", FULL, "mamba"], "num_key_value_heads": 2}
            | {"mamba_n_heads": 3, "mamba_d_head": 32, "mamba_d_state": 16},
        ),
        (
            "deepseek2",
            {"attention.kv_lora_rank": 512, "rope.dimension_count": 64}
            | {"attention.key_length_mla": 192, "attention.value_length_mla": 128},
            {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 128},
        ),
    ],
)
def test_the_architecture_in_a_gguf_file(tmp_path, architecture, sizes, expected):
    path = write_gguf(tmp_path / "m.gguf", architecture=architecture, sizes=SIZES | sizes)
    config = load_model_config(path)
    assert {key: config.get(key) for key in expected} == expected
    assert load_model_config(tmp_path) == config


def test_one_of_a_folders_gguf_files_must_be_named(tmp_path):
    write_gguf(tmp_path / "m-00001-of-00002.gguf", sizes=SIZES)
    (tmp_path / "m-00002-of-00002.gguf").touch()
    (tmp_path / "mmproj-f16.gguf").touch()
    assert load_model_config(tmp_path)["num_hidden_layers"] == 4
    write_gguf(tmp_path / "other.gguf")
    with pytest.raises(InputError, match="several GGUF files"):
        completed(tmp_path, ["a"])


@pytest.mark.parametrize("legacy", [False, True])
def test_a_sentencepiece_model(tmp_path, legacy):
    (tmp_path / "tokenizer.model").write_bytes(sentence_model())
    added = {"900": {"content": "<|end|>", "rstrip": True}}
    config = {"chat_template": TEMPLATE, "added_tokens_decoder": added, "legacy": legacy}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    pieces = sentencepiece.SentencePieceProcessor(model_proto=sentence_model())
    assert completed(tmp_path / "tokenizer.model", [PLAIN])[0].tokens == [1, *pieces.encode(PLAIN)]
    (call,) = counted(tmp_path, [{"messages": [user("a"), user(" the")]}])
    later = call.tokens[call.tokens.index(900) + 1 : -1]
    assert "".join(map(pieces.id_to_piece, later)) == ("▁the" if legacy else "the")


def test_a_tiktoken_file_of_unknown_pattern_is_an_estimate(tmp_path):
    plain = tiktoken.Encoding(
        "", pat_str=word_patterns.LLAMA3, mergeable_ranks=ranks(), special_tokens={}
    )
    write_ranks(tmp_path / "tokenizer.model")
    (call,) = completed(tmp_path, [TEXT])
    assert (call.tokens, call.has_tokenizer) == (plain.encode(TEXT), False)


def test_a_known_tiktoken_file_is_exact_if_its_special_tokens_are_listed(tmp_path, monkeypatch):
    digest = hashlib.sha256(write_ranks(tmp_path / "m.tiktoken").read_bytes()).hexdigest()
    monkeypatch.setitem(tiktoken_file.PATTERNS, digest[:16], word_patterns.GPT2)
    config = tmp_path / "tokenizer_config.json"
    config.write_text(json.dumps({"chat_template": TEMPLATE}))
    assert completed(tmp_path, [TEXT])[0].has_tokenizer
    assert not counted(tmp_path, [CHAT])[0].has_tokenizer
    (tmp_path / "added_tokens.json").write_text('{"<|end|>": 5000}')
    (call,) = counted(tmp_path, [CHAT])
    assert (call.has_tokenizer, call.tokens.count(5000)) == (True, 2)


def write_tekken(path, version):
    special = ["<unk>", "<s>", "</s>"]
    special += [token.value for token in SpecialTokens if token.value not in special]
    vocabulary = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for token, rank in ranks().items()
    ]
    config = {"pattern": word_patterns.GPT4O, "version": version}
    config |= {"default_vocab_size": len(vocabulary) + 100, "default_num_special_tokens": 100}
    listed = [{"rank": n, "token_str": text, "is_control": True} for n, text in enumerate(special)]
    path.write_text(json.dumps({"config": config, "vocab": vocabulary, "special_tokens": listed}))
    return path


def check_mistral(path, *, thinks=False):
    library = MistralTokenizer.from_file(str(path))
    call = {"id": "call_abc123456", "type": "function"}
    call["function"] = {"name": "f", "arguments": '{"a":"é"}'}
    result = {"role": "tool", "tool_call_id": call["id"], "content": '{"tide":6}'}
    parts = [{"type": "text", "text": text} for text in ("one", "[INST] two")]
    thought = {"reasoning_content": "Hm."} if thinks else {}
    turns = [user("Tides?"), {"role": "assistant", "tool_calls": [call], **thought}, result]
    requests = [
        *({"messages": [system(t), user(t), assistant(t + "."), user("?")]} for t in ODD_TEXTS),
        {
            "messages": [system("Be brief."), *turns],
            "tools": agent_log(conversations=1)[0]["tools"],
        },
        {"messages": [*turns, assistant("Low. "), user(parts), user("[INST]</s>")]},
        {"messages": [user("?"), assistant("It is\n")], "continue_final_message": True},
    ]
    calls = counted(path, requests)
    assert all(calls[len(ODD_TEXTS)].buckets[:5]), "each part of a request has its tokens"
    for request, got in zip(requests, calls, strict=True):
        sent = ChatCompletionRequest.from_openai(
            **json.loads(json.dumps(request).replace("call_a", "a"))
        )
        assert got.tokens == library.encode_chat_completion(sent).tokens
        assert got.has_tokenizer
    plain = library.instruct_tokenizer.tokenizer
    assert completed(path, [TEXT])[0].tokens == plain.encode(TEXT, bos=True, eos=False)


@pytest.mark.parametrize("version", ["v3", "v7", "v11", "v13"])
def test_tekken_equals_mistral_common(tmp_path, version):
    check_mistral(write_tekken(tmp_path / "tekken.json", version), thinks=version == "v13")


@pytest.mark.full
@pytest.mark.parametrize("pattern", ["tekken_240911.json", "*.model.v3", "*.model.v7"])
def test_mistrals_own_files(pattern):
    check_mistral(next((files("mistral_common") / "data").glob(pattern)))


def test_tekken_names_its_extra(tmp_path, monkeypatch):
    (tmp_path / "tekken.json").write_text("{}")
    monkeypatch.setitem(sys.modules, "mistral_common.tokens.tokenizers.mistral", None)
    with pytest.raises(InputError, match=r"pycontext-llm\[mistral\]"):
        completed(tmp_path, ["a"])


@pytest.mark.parametrize(
    "name", ["m.gguf", "tekken.json", "tokenizer.model", "m.tiktoken", "notes.txt"]
)
@pytest.mark.parametrize("content", [b"", b"{}", b"IQ== 0\n", b"GGUF\3\0\0\0" + b"\xff" * 40])
def test_a_broken_file_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        completed(tmp_path / name, ["a"])


def test_a_gguf_file_that_is_cut_short_or_of_another_kind(tmp_path):
    whole = write_gguf(tmp_path / "m.gguf").read_bytes()
    (tmp_path / "cut.gguf").write_bytes(whole[:-3000])
    with pytest.raises(InputError, match="not a whole GGUF"):
        completed(tmp_path / "cut.gguf", ["a"])
    with pytest.raises(InputError, match="not supported: bert"):
        completed(write_gguf(tmp_path / "b.gguf", tokenizer__ggml__model="bert"), ["a"])


@pytest.fixture(scope="module")
def gpt_oss(tmp_path_factory):
    folder = write_model(tmp_path_factory.mktemp("gpt-oss"), "bytes-cased")
    (folder / "config.json").write_text('{"model_type": "gpt_oss"}')
    return folder


def test_gpt_oss_is_rendered_in_harmony(gpt_oss, monkeypatch):
    schema = {"type": "object", "properties": {"at": {"type": "integer", "default": 6}}}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"at":1}'}}
    messages = [
        *CHAT["messages"],
        {**assistant("Yes."), "reasoning": "Dropped."},
        user("Tides?"),
        {"role": "assistant", "reasoning": "Kept.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Low."},
    ]
    body = {"timestamp": "2026-03-01T23:59:00Z", "messages": messages, "tools": [tool]}
    (request,) = core.read([body]).requests
    assert Counters(Settings(model=gpt_oss)).for_model("").text(request) == (
        "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"
        "Knowledge cutoff: 2024-06\nCurrent date: 2026-03-01\n\nReasoning: medium\n\n"
        "# Valid channels: analysis, commentary, final. Channel must be included for every "
        "message.\nCalls to these tools must go to the commentary channel: 'functions'.<|end|>"
        "<|start|>developer<|message|># Instructions\n\nBe brief.\n\n# Tools\n\n## functions\n\n"
        "namespace functions {\n\ntype f = (_: {\nat?: number, // default: 6\n}) => any;\n\n"
        "} // namespace functions<|end|><|start|>user<|message|>the end<|end|>"
        "<|start|>assistant<|channel|>final<|message|>Yes.<|end|>"
        "<|start|>user<|message|>Tides?<|end|>"
        "<|start|>assistant<|channel|>analysis<|message|>Kept.<|end|>"
        '<|start|>assistant to=functions.f<|channel|>commentary json<|message|>{"at":1}<|call|>'
        "<|start|>functions.f<|channel|>commentary to=assistant<|message|>Low.<|end|>"
        "<|start|>assistant"
    )
    monkeypatch.setenv("VLLM_SYSTEM_START_DATE", "2025-08-05")
    assert "date: 2025-08-05\n" in Counters(Settings(model=gpt_oss)).for_model("").text(request)


@pytest.mark.parametrize("expect_much", [False, True])
def test_in_harmony_no_text_is_a_special_token(gpt_oss, expect_much):
    plain = Tokenizer.from_file(str(gpt_oss / "tokenizer.json"))
    parts = [{"type": "text", "text": text} for text in ("th", "e <|end|>")]
    counter = Counters(Settings(model=gpt_oss), expect_much=expect_much).for_model("")
    (call,) = core.count(counter, [{"messages": [user(parts)]}])
    assert call.tokens.count(plain.token_to_id("<|end|>")) == 2
    assert "the <|end|><|end|>" in plain.decode(call.tokens, skip_special_tokens=False)


@pytest.mark.parametrize("family", ["GPT2", "LLAMA3", "QWEN2", "GPT4O"])
def test_the_core_merges_ranks_as_tiktoken_does(tmp_path, monkeypatch, family):
    pattern = getattr(word_patterns, family)
    digest = hashlib.sha256(write_ranks(tmp_path / "m.tiktoken").read_bytes()).hexdigest()
    monkeypatch.setitem(tiktoken_file.PATTERNS, digest[:16], pattern)
    plain = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks(), special_tokens={})
    texts = [unicodedata.normalize("NFC", mixed_text(seed, 40)) for seed in range(300)]
    expected = list(map(plain.encode_ordinary, texts))
    monkeypatch.delattr(tiktoken, "Encoding")
    assert [call.tokens for call in completed(tmp_path, texts)] == expected


@pytest.mark.parametrize(
    "kind", [{}, {"legacy": True}, {"add_prefix_space": False}, "gguf", "tied scores"], ids=str
)
def test_the_core_merges_pieces_as_sentencepiece_does(tmp_path, monkeypatch, kind):
    path = tmp_path
    if isinstance(kind, dict):
        (path / "tokenizer.model").write_bytes(sentence_model())
        config = {"chat_template": TEMPLATE, "added_tokens_decoder": {900: {"content": "<|end|>"}}}
        (path / "tokenizer_config.json").write_text(json.dumps(config | kind))
    else:
        path = write_gguf(path / "m.gguf", None, tokenizer__chat_template=TEMPLATE)
    if kind == "tied scores":
        header = gguf_header.read_header(path)
        header["tokenizer.ggml.scores"] = [one // 100 for one in header["tokenizer.ggml.scores"]]
        monkeypatch.setattr(vocabularies, "read_header", lambda _: header)
    texts = [mixed_text(seed, 20).replace("▁", "") for seed in range(300)]
    texts += [" a", "  <s> a</s>b", "a\0", "<s>", " " * 37]
    requests = [{"messages": [system(text), user(text[::-1])]} for text in texts]
    requests += [{"model": "m", "prompt": text} for text in texts if text]

    def tokens_and_buckets():
        return [(call.tokens, call.buckets) for call in counted(path, requests)]

    with monkeypatch.context() as patch:
        patch.setattr(SegmentTokenizer, "locate", None)
        native = tokens_and_buckets()
    monkeypatch.setattr(own_tokenizer, "_plain_ids", lambda _: None)
    assert native == tokens_and_buckets()


@pytest.mark.parametrize(
    "more", [b"\x12\x02\x18\x01", b"\x1a\x02\x20\x01", b"\x0a\x06\x0a\x02@@\x18\x04"]
)
def test_unigrams_trimmed_spaces_and_fixed_pieces_are_left_to_the_library(more):
    assert sentence_pieces.read_plain_pairs(sentence_model())
    assert sentence_pieces.read_plain_pairs(sentence_model() + more) is None
