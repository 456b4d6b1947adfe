"""The whole bill: output, tiers, every run of a model, and the calls that cost nothing."""

import json

import pytest

import pycontext
from tests.billed import CLAUDE, OPENAI, TUESDAY, call, claude_bill, millionths, openai_bill

GPT_5 = (1.25, 0.125, 10)


@pytest.mark.parametrize(
    ("record", "bill"),
    [
        (call("gpt-5", answer={"service_tier": "flex"}), openai_bill(*GPT_5, 0.5)),
        (
            call("gpt-5", asks={"service_tier": "fast"}, answer={"service_tier": "priority"}),
            openai_bill(*GPT_5, 2),
        ),
        (
            call("gpt-5", asks={"service_tier": "priority"}, answer={"service_tier": "default"}),
            openai_bill(*GPT_5),
        ),
        (call("gpt-5", asks={"service_tier": "auto"}), openai_bill(*GPT_5)),
        (call("gpt-5", asks={"service_tier": "flex"}), openai_bill(*GPT_5, 0.5)),
        (call("gpt-5", service_tier="batch"), openai_bill(*GPT_5, 0.5)),
        (call("gpt-4.1", service_tier="batch"), openai_bill(1, 0.5, 4)),
        (call("azure/gpt-4.1", answer={"service_tier": "priority"}), openai_bill(3.5, 0.875, 14)),
        (call("claude-opus-5", CLAUDE | {"speed": "fast"}), claude_bill(5, 2)),
        (
            call("claude-opus-5", CLAUDE | {"speed": "standard"}, asks={"speed": "fast"}),
            claude_bill(5),
        ),
        (
            call("claude-opus-5", CLAUDE | {"speed": "fast", "inference_geo": "us"}),
            claude_bill(5, 2.2),
        ),
        (call("claude-opus-5", CLAUDE | {"service_tier": "batch"}), claude_bill(5, 0.5)),
        (call("claude-opus-5", CLAUDE | {"inference_geo": "global"}), claude_bill(5)),
        (
            call(
                "global.anthropic.claude-opus-5", CLAUDE, answer={"serviceTier": {"type": "flex"}}
            ),
            claude_bill(5, 0.5),
        ),
        # DeepSeek's peak hours are on weekdays.
        (call("deepseek-flash", time="2026-11-17T02:00:00Z"), openai_bill(0.15, 0.003, 0.6, 2)),
        (call("deepseek-flash", time="2026-11-21T02:00:00Z"), openai_bill(0.15, 0.003, 0.6)),
    ],
)
def test_the_tier_that_was_granted_is_billed(record, bill):
    assert millionths(record) == bill


def test_a_stream_ends_with_the_tier_that_was_granted():
    events = [
        {"type": "response.created", "response": {"service_tier": "flex", "usage": None}},
        {"type": "response.completed", "response": {"service_tier": "default", "usage": OPENAI}},
    ]
    assert millionths(call("gpt-5", response=events)) == openai_bill(*GPT_5)


def test_a_tier_before_the_list_has_it_is_an_estimate():
    record = call("gpt-5", answer={"service_tier": "flex"}, time="2025-09-01")
    result = pycontext.analyze(record)
    assert (millionths(record), result.cost.exact) == (openai_bill(*GPT_5, 0.5), False)
    assert "assumed_prices" in [note.kind for note in result.notes]


def test_a_tier_with_no_known_price_is_not_billed_as_standard():
    result = pycontext.analyze(call("gpt-3.5-turbo", answer={"service_tier": "ultrafast"}))
    assert (result.cost, result.unpriced[0].tier) == (None, "ultrafast")


def test_a_long_prompt_raises_the_price_of_output_too():
    usage = {
        "input_tokens": 300_000,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 10,
    }
    assert millionths(call("gpt-5.4", usage)) == (300_000 * 5, 10 * 22.5)


@pytest.mark.parametrize(
    "usage",
    [
        CLAUDE | {"cache_creation": {"ephemeral_1h_input_tokens": 500}},
        {
            "inputTokens": 100,
            "cacheReadInputTokens": 1000,
            "cacheWriteInputTokens": 2000,
            "outputTokens": 50,
            "cacheDetails": [{"ttl": "1h", "inputTokens": 500}, {"ttl": "5m", "inputTokens": 1500}],
        },
        {
            "input_tokens": "100",
            "cache_read_input_tokens": "1000",
            "cache_write_input_tokens": "2000",
            "output_tokens": "50",
            "cache_details": [{"ttl": "1h", "input_tokens": "500"}],
        },
        {
            "prompt_tokens": 3100,
            "completion_tokens": 50,
            "prompt_tokens_details": {
                "cached_tokens": 1000,
                "cache_creation_tokens": 2000,
                "cache_creation_token_details": {"ephemeral_1h_input_tokens": 500},
            },
        },
    ],
)
def test_writes_for_an_hour_in_every_spelling(usage):
    prompts = 3 * (100 + 100 + 1500 * 1.25 + 500 * 2)
    assert millionths(call("claude-sonnet-4-6", usage)) == (prompts, 750)


@pytest.mark.parametrize(
    "usage",
    [
        OPENAI | {"total_tokens": 2100, "completion_tokens_details": {"reasoning_tokens": 70}},
        OPENAI
        | {
            "completion_tokens": 30,
            "total_tokens": 2100,
            "completion_tokens_details": {"reasoning_tokens": 70},
        },
        OPENAI | {"completion_tokens": 30, "total_tokens": 2100},
        OPENAI | {"prompt_tokens": 600, "total_tokens": 2100},
        {"promptTokenCount": 2000, "cachedContentTokenCount": 1400, "thoughtsTokenCount": 100},
        {
            "prompt_token_count": "2000",
            "cached_content_token_count": "1400",
            "candidates_token_count": "30",
            "thoughts_token_count": "70",
        },
        {"input_tokens": 2000, "output_tokens": 100, "input_token_details": {"cache_read": 1400}},
    ],
)
def test_reasoning_and_cached_tokens_count_once(usage):
    record = call("gemini-2.5-flash", usage)
    reported = pycontext.analyze(record).reported
    assert (reported.prompt_tokens, reported.output_tokens) == (2000, 100)
    assert millionths(record) == openai_bill(0.3, 0.03, 2.5)


def test_audio_and_what_geminis_tools_fetch_are_billed():
    usage = {
        "promptTokenCount": 2000,
        "toolUsePromptTokenCount": 500,
        "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 1200}],
    }
    assert millionths(call("gemini-2.5-flash", usage)) == (1300 * 0.3 + 1200 * 1, 0)


def run(kind, read, wrote, **more):
    return {
        "type": kind,
        "input_tokens": read,
        "output_tokens": wrote,
        "cache_read_input_tokens": 0,
        **more,
    }


def test_every_iteration_is_billed_and_the_top_level_is_reported():
    iterations = [
        run("compaction", 9000, 300),
        run("message", 100, 10),
        run("advisor_message", 400, 200, model="claude-opus-5"),
        run("message", 350, 20),
    ]
    record = call("claude-sonnet-4-6", run(None, 450, 30, iterations=iterations))
    assert millionths(record) == (9450 * 3 + 400 * 5, 330 * 15 + 200 * 25)
    result = pycontext.analyze(record)
    assert (result.reported.prompt_tokens, result.reported.output_tokens) == (450, 30)
    assert (result.tokens.total, result.cost.avoidable) == (350, 0)


@pytest.mark.parametrize(
    ("wrote", "category", "is_billed"), [(0, "cyber", False), (0, "bio", True), (7, "cyber", True)]
)
def test_a_declined_attempt_is_billed_as_anthropic_does(wrote, category, is_billed):
    iterations = [
        run("message", 500, wrote, model="claude-opus-5"),
        run("fallback_message", 400, 10, model="claude-sonnet-4-6"),
    ]
    content = [{"type": "fallback", "trigger": {"category": category}}]
    answer = {"model": "claude-sonnet-4-6", "content": content}
    record = call("claude-opus-5", run(None, 400, 10, iterations=iterations), answer=answer)
    assert millionths(record) == (1200 + 2500 * is_billed, 150 + 25 * wrote)


def test_a_tier_in_a_spend_log_or_a_codex_rollout():
    fast = {"usage_object": CLAUDE | {"speed": "fast"}}
    row = {"call_type": "acompletion", "startTime": TUESDAY, "model": "claude-opus-5"}
    assert millionths(row | {"metadata": json.dumps(fast)}) == claude_bill(5, 2)
    counts = {"input_tokens": 2000, "cached_input_tokens": 1400, "output_tokens": 100}
    settings = {"type": "thread_settings_applied", "thread_settings": {"service_tier": "priority"}}
    lines = [
        ("turn_context", {"model": "gpt-5"}),
        ("event_msg", settings),
        ("event_msg", {"type": "token_count", "info": {"last_token_usage": counts}}),
    ]
    rollout = [{"timestamp": TUESDAY, "type": kind, "payload": given} for kind, given in lines]
    assert millionths(*rollout) == openai_bill(*GPT_5, 2)


def test_tracers_that_count_reasoning_apart():
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "clerk",
        "gen_ai.response.model": "gpt-5",
        "gen_ai.usage.input_tokens": 2000,
        "gen_ai.usage.cache_read.input_tokens": 1400,
        "gen_ai.usage.output_tokens": 30,
        "gen_ai.usage.total_tokens": 2100,
    }
    span = {"name": "chat", "span_id": "1", "start_time": TUESDAY, "attributes": attributes}
    counts = {
        "input": 600,
        "input_cached_tokens": 1400,
        "output": 30,
        "output_reasoning_tokens": 70,
    }
    observation = {"traceId": "t", "type": "GENERATION", "startTime": TUESDAY, "model": "gpt-5"}
    assert millionths(span) == openai_bill(*GPT_5)
    assert millionths(observation | {"usageDetails": counts | {"total": 2100}}) == openai_bill(
        *GPT_5
    )


@pytest.mark.parametrize(
    "answer",
    [
        {"content": [{"type": "server_tool_use"}, {"type": "text"}, {"type": "server_tool_use"}]},
        {"output": [{"type": "web_search_call"}, {"type": "image_generation_call"}]},
        {"candidates": [{"groundingMetadata": {"webSearchQueries": ["tides", "ferries"]}}]},
    ],
)
def test_calls_of_the_providers_own_tools_are_counted(answer):
    assert pycontext.analyze(call("gpt-5", answer=answer)).reported.server_tool_calls == 2


def test_a_loop_of_server_tools_is_no_long_prompt():
    answer = {"content": [{"type": "server_tool_use"}] * 20}
    record = call("claude-sonnet-4-5", run(None, 900_000, 0), answer=answer)
    assert (millionths(record), pycontext.analyze(record).cost.exact) == ((900_000 * 3, 0), False)


def test_groqs_stream_has_its_usage_apart():
    events = [{"choices": [], "usage": None}, {"choices": [], "x_groq": {"usage": OPENAI}}]
    assert pycontext.analyze(call("llama", response=events)).reported.output_tokens == 100


def test_a_cloud_does_not_sell_an_open_model_at_its_makers_price():
    assert pycontext.analyze(call("azure/deepseek-flash")).cost is None


def test_what_a_gateway_charged_beats_the_list():
    usage = OPENAI | {"cost": 0.005, "cost_details": {}}
    assert pycontext.analyze(call("openrouter/openai/gpt-4.1", usage)).cost.total == pytest.approx(
        0.005
    )


def test_counting_tokens_is_free():
    record = call("claude-opus-5", {"input_tokens": 900}, url="/v1/messages/count_tokens")
    assert millionths(record) == (0, 0)


ERROR = {"error": {"type": "rate_limit_error", "message": "Slow down."}}


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 429},
        {"status_code": "503"},
        {"status": "4.29E+02"},
        {"status": "error"},
        {"error": "Connection reset"},
        {"response": ERROR},
        {"response": json.dumps({"type": "error", **ERROR})},
        {"response": {"status_code": 400, "body": {}}},
        {"response": {"object": "response", "status": "failed", "output": []}},
        {"response": [{"type": "error", **ERROR}]},
    ],
)
def test_a_failed_call_costs_nothing(failure):
    failed = {"request": call("gpt-5")["request"], **failure}
    result = pycontext.analyze([failed, call("gpt-5")])
    assert (result.requests, result.failed) == (1, 1)
    assert millionths(failed, call("gpt-5")) == openai_bill(*GPT_5)
    assert pycontext.count(failed).tokens.total > 0


@pytest.mark.parametrize(
    "beside",
    [{"status": 200, "error": None}, {"error": ""}, {"error": "None"}, {"success": False}, ERROR],
)
def test_a_call_that_gave_output_is_billed(beside):
    assert millionths(call("gpt-5", **beside)) == openai_bill(*GPT_5)


def test_the_total_says_what_it_leaves_out(cli, rows_of):
    searching = CLAUDE | {"server_tool_use": {"web_search_requests": 3}}
    log = [call("claude-opus-5", searching), call("house-7"), {"request": call("gpt-5")["request"]}]
    result = pycontext.analyze(log)
    assert (result.cost.requests, result.cost.without_output) == (2, 1)
    assert result.cost.total == result.cost.paid + result.cost.output
    assert [row["total_cost"] is None for row in rows_of(log)] == [False, True, True]
    shown = cli("analyze", "-", stdin="\n".join(map(json.dumps, log)).encode()).stdout
    omissions = "1 request with no price (house-7); the output of 1 request; any fees for 3 calls"
    assert omissions in " ".join(shown.split())


def test_output_that_is_not_known_is_not_zero():
    cost = pycontext.analyze(call("gpt-5")["request"]).cost
    assert (cost.output, cost.total) == (None, None)
    cost = pycontext.analyze(call("house-7"), prices={"house-7": {"input": 1, "read": 1}}).cost
    assert (cost.paid, cost.total) == (pytest.approx(0.002), None)
