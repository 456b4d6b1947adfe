"""Who served a call decides its cache and its price."""

import pytest

import pycontext
from tests.billed import CLAUDE, OPENAI, call, claude_bill, millionths, openai_bill
from tests.test_hosted import LONG
from tests.traffic import agent_log, assistant, user

GPT_4_1, SONNET = openai_bill(2, 0.5, 8), claude_bill(3)
PROFILE = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/k3y9"
SYSTEM_PROFILE = (
    "arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.anthropic.claude-sonnet-4-6"
)
VERTEX = "https://{0}-aiplatform.googleapis.com/v1/projects/p/locations/{0}/publishers/anthropic"
AZURE = "https://ferry.openai.azure.com/openai/deployments/clerk/chat/completions?api-version=1"


@pytest.mark.parametrize(
    ("record", "model", "provider", "cache", "bill"),
    [
        (call("clerk", answer={"model": "gpt-4.1"}), "gpt-4.1", "openai", "openai", GPT_4_1),
        (call(None, answer={"model": "gpt-4.1"}, url=AZURE), "gpt-4.1", "azure", "openai", GPT_4_1),
        # A deployment may be named for one model and run another.
        (call("gpt-4o", answer={"model": "gpt-4.1"}), "gpt-4.1", "openai", "openai", GPT_4_1),
        (
            call("gpt-4.1", answer={"model": "gpt-4.1-2025-04-14"}),
            "gpt-4.1",
            "openai",
            "openai",
            GPT_4_1,
        ),
        (call("gpt-4.1", answer={"model": "my-alias"}), "gpt-4.1", "openai", "openai", GPT_4_1),
        (call("azure/gpt-4.1"), "azure/gpt-4.1", "azure", "openai", GPT_4_1),
        (call("gpt-4.1", provider="azure.ai.openai"), "gpt-4.1", "azure", "openai", GPT_4_1),
        (call("gpt-4.1", provider="openai.responses"), "gpt-4.1", "openai", "openai", GPT_4_1),
        (call("litellm_proxy/gpt-4.1"), "litellm_proxy/gpt-4.1", "openai", "openai", GPT_4_1),
        (
            call("smart", answer={"model": "smart"}) | {"model": "gpt-4.1"},
            "gpt-4.1",
            "openai",
            "openai",
            GPT_4_1,
        ),
        (
            call("claude-sonnet-4-6", CLAUDE, provider="openai"),
            "claude-sonnet-4-6",
            "anthropic",
            "anthropic",
            SONNET,
        ),
        (
            call(PROFILE, CLAUDE, answer={"model": "claude-sonnet-4-6"}),
            "claude-sonnet-4-6",
            "bedrock",
            "anthropic",
            SONNET,
        ),
        (
            call("bedrock/converse/global.anthropic.claude-sonnet-4-6", CLAUDE),
            None,
            "bedrock",
            "anthropic",
            SONNET,
        ),
        (
            call("eu.anthropic.claude-sonnet-4-6", CLAUDE, answer={"model": "claude-sonnet-4-6"}),
            None,
            "bedrock",
            "anthropic",
            claude_bill(3, 1.1),
        ),
        (
            call(None, CLAUDE, url=f"/model/{SYSTEM_PROFILE}/converse"),
            None,
            "bedrock",
            "anthropic",
            claude_bill(3, 1.1),
        ),
        (call("vertex_ai/claude-sonnet-4-5@20250929", CLAUDE), None, "vertex", "anthropic", SONNET),
        (
            call("claude-sonnet-4-6", CLAUDE, url=VERTEX.format("europe-west1")),
            None,
            "vertex",
            "anthropic",
            claude_bill(3, 1.1),
        ),
        (
            call("claude-sonnet-4@20250514", CLAUDE, url=VERTEX.format("europe-west1")),
            None,
            "vertex",
            "anthropic",
            SONNET,
        ),
        (
            call("openrouter/anthropic/claude-sonnet-4.6", CLAUDE),
            None,
            "openrouter",
            "anthropic",
            SONNET,
        ),
        (
            call("gpt-5.4", url="https://eu.api.openai.com/v1/responses"),
            None,
            "openai",
            "openai",
            openai_bill(2.5, 0.25, 15, 1.1),
        ),
        (
            call("gpt-4.1", url="https://eu.api.openai.com/v1/responses"),
            None,
            "openai",
            "openai",
            GPT_4_1,
        ),
        (call("gemini/gemini-2.5-flash"), None, "google", "gemini", openai_bill(0.3, 0.03, 2.5)),
        (
            call("deepseek/deepseek-flash"),
            None,
            "deepseek",
            "deepseek",
            openai_bill(0.15, 0.003, 0.6),
        ),
    ],
)
def test_the_evidence_gives_the_cache_and_the_price(record, model, provider, cache, bill, rows_of):
    (row,), result = rows_of([record]), pycontext.analyze(record)
    assert (row["provider"], result.cache.name, millionths(record)) == (provider, cache, bill)
    assert row["model"] == (model or row["model"])


@pytest.mark.parametrize(
    ("record", "cache"),
    [
        (
            call("openai/gpt-oss-120b", url="https://api.groq.com/openai/v1/chat/completions"),
            "hosted",
        ),
        (call("together_ai/Qwen/Qwen3-32B"), "hosted"),
        (call("qwen.qwen3-32b-v1:0"), "hosted"),
        (call("mistral-small-latest"), "hosted"),
        (call("house-7"), "hosted"),
        (call("Qwen/Qwen3-32B", url="https://api.together.ai/v1/chat/completions"), "hosted"),
        (call("Qwen/Qwen3-32B", url="https://router.huggingface.co/v1/responses"), "hosted"),
        (call("qwen3-max", url="https://dashscope-intl.aliyuncs.com/v1/responses"), "hosted"),
        (call("Qwen/Qwen3-32B", url="https://llm.example.com/v1/responses"), "hosted"),
        (call("Qwen/Qwen3-32B", url="http://vllm.models.svc:8000/v1/responses"), "vllm"),
        (call("clerk", url=AZURE), "openai"),
        (call(PROFILE, CLAUDE), "anthropic"),
        (call("house-7", {"prompt_tokens": 9, "completion_tokens": 1}), "vllm"),
        (call("Qwen/Qwen3-4B", provider="openai", url="http://localhost:8000/v1"), "vllm"),
        (call("mistralai/Mistral-Small-3.2-24B-Instruct-2506"), "vllm"),
        (call("openai/gpt-oss-20b"), "vllm"),
        (call("hosted_vllm/gpt-4o"), "vllm"),
        (call("gpt-4o", answer={"model": "/models/small.gguf"}), "llama.cpp"),
    ],
)
def test_hosted_usage_is_not_simulated_as_an_engine(record, cache):
    result = pycontext.analyze(record)
    assert result.cache.name == cache
    assert result.cost is None or cache not in ("vllm", "llama.cpp")


def test_a_gateways_alias_is_no_model_but_a_dated_snapshot_is():
    assert millionths(call("claude-sonnet-4-6", CLAUDE, answer={"model": "my-claude"})) == SONNET
    result = pycontext.analyze(call("gpt-4.1", answer={"model": "gpt-9-2031-05-06"}))
    assert [entry.model for entry in result.unpriced] == ["gpt-9-2031-05-06"]


def test_an_engine_that_the_user_sets_up_is_taken_at_their_word():
    assert pycontext.analyze(call("house-7"), capacity=4096).cache.name == "vllm"


def test_the_users_own_rules_and_prices_for_a_deployment_hold():
    record = call("clerk", answer={"model": "gpt-4.1"})
    prices = {"clerk": {"input": 1, "read": 0, "output": 3}}
    assert millionths(record, prices=prices) == (600, 300)
    assert pycontext.analyze(record, rules={"clerk": {"cache": "gemini"}}).cache.name == "gemini"


def test_a_call_without_a_response_has_the_model_that_last_answered():
    first, *rest = agent_log(conversations=1)
    log = [{"request": first, "response": {"model": "gpt-4.1", "usage": OPENAI}}, *rest]
    result = pycontext.analyze(log)
    assert ([model.name for model in result.models], result.breaks) == (["gpt-4.1"], [])


def test_a_move_to_another_platform_breaks_the_cache():
    history = [user("Hello."), assistant("Hello."), user(LONG), assistant("Noon."), user("Thanks.")]
    log = [
        {"provider": provider, "request": {"model": "gpt-4.1", "messages": history[:size]}}
        for provider, size in (("openai", 3), ("azure", 5))
    ]
    (found,) = pycontext.analyze(log).breaks
    assert (found.cause, found.path) == ("model-change", "provider")
