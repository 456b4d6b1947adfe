"""Real transcripts, real tokenizers, and the counts of a real server."""

import pytest

import pycontext
from tests.conftest import ROOT
from tests.recordings import read_lines, session_requests
from tests.test_templates import check_corpus
from tests.twins import counting
from tests.twins.caches import UnlimitedVllm

TRL_TEMPLATES = ROOT / "build/trl/trl/chat_templates"


@pytest.mark.full
@pytest.mark.parametrize("name", ["qwen3", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_every_request_equals_the_plain_twin(shared, qwen3, rows_of, name):
    model = qwen3 if name == "qwen3" else name
    requests = session_requests(shared)
    cache = UnlimitedVllm(64)
    expected = [(len(ids), cache.serve(ids)) for ids in counting.token_ids(model, requests)]
    assert [(row["total"], row["hit_tokens"]) for row in rows_of(requests, model=model)] == expected


@pytest.mark.full
def test_real_templates_on_real_transcripts(shared, model):
    paths = [path for path in TRL_TEMPLATES.glob("*.jinja") if "training" not in path.name]
    sources = {path.name: path.read_text("utf-8") for path in sorted(paths)}
    assert check_corpus(model, sources, session_requests(shared)[3::150]) > 0.98


@pytest.mark.full
def test_counts_equal_those_of_llama_cpp(shared, qwen3, rows_of):
    pairs = read_lines(shared / "data/api_pairs/llamacpp.jsonl.gz")
    pairs = [
        p
        for p in pairs
        if p["request"]["model"].startswith("Qwen3-1.7B") and not p["request"].get("tools")
    ]
    rows = rows_of(
        [p["request"] for p in pairs], model=qwen3, chat_template=TRL_TEMPLATES / "qwen3.jinja"
    )
    assert len(rows) == 51
    assert [row["total"] for row in rows] == [pair["usage"]["prompt_tokens"] for pair in pairs]


def test_breaks_in_real_transcripts(shared, qwen3):
    assert pycontext.analyze(session_requests(shared, "tau*"), model=qwen3).breaks == []
    # Each coding task stands ahead of the same instructions.
    coding = pycontext.analyze(session_requests(shared, "mini_swe*"), model=qwen3)
    assert [(fault.path, fault.requests) for fault in coding.breaks] == [
        ("messages[1].content", 13)
    ]
