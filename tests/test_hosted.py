"""Each rule of a hosted cache that causes a miss, beside the case that hits."""

import random

import pytest

import pycontext
from pycontext import InputError
from tests.traffic import assistant, prose, system, user

MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
POINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
LONG = prose(random.Random(0), 2000)
TOOL = {"name": "look", "description": prose(random.Random(1), 1500), "input_schema": {}}


def text(words, **marker):
    return {"type": "text", "text": words, **marker}


def claude(*messages, **fields):
    return {
        "model": "claude-sonnet-4-6",
        "system": [text(LONG)],
        "messages": list(messages),
        **fields,
    }


def gpt(*messages, model="gpt-5.6-sol", **fields):
    return {"model": model, "messages": [system(LONG), *messages], **fields}


def timed(requests, gaps):
    gaps = gaps or [10] * (len(requests) - 1)
    return [{"time": 1_798_000_000 + sum(gaps[:n]), "request": r} for n, r in enumerate(requests)]


@pytest.fixture
def last(rows_of):
    """The last request's row, and how much of it hit: none, some or all but the end."""

    def run(*requests, gaps=None, **options):
        row = rows_of(timed(requests, gaps), **options)[-1]
        near = row["total"] - (300 if "gpt" in requests[-1].get("model", "") else 60)
        return "none" if not row["hit_tokens"] else "all" if row["hit_tokens"] > near else "some"

    return run


def analyze(*requests, gaps=None, **options):
    result = pycontext.analyze(timed(requests, gaps), **options)
    assert result.cache.hit_tokens + sum(vars(result.misses).values()) == result.tokens.total
    return result


def test_without_a_marker_anthropic_caches_nothing(last):
    request = claude(user("Hi"))
    assert (last(request, request), last(request, request, cache="vllm")) == ("none", "all")
    (found,) = analyze(request, request).breaks
    assert found.path == "messages[0].content"


def test_a_marker_on_what_changes_never_reads(last):
    assert last(*(claude(user([text(q, **MARK)])) for q in "ab")) == "none"
    assert last(*(claude(user(q), system=[text(LONG, **MARK)]) for q in "ab")) == "all"


def test_a_marker_that_moves_is_no_change(last):
    first, second = (
        claude(user([text("a", **MARK)])),
        claude(user("a"), assistant("b"), user([text("c", **MARK)])),
    )
    assert (last(first, second), analyze(first, second).breaks) == ("all", [])


def test_automatic_caching_marks_the_last_block(last):
    assert (
        last(claude(user("a"), **MARK), claude(user("a"), assistant("b"), user("c"), **MARK))
        == "all"
    )


@pytest.mark.parametrize(("added", "hits"), [(19, True), (20, False)])
def test_the_lookback_is_twenty_positions(last, added, hits):
    longer = claude(user([text("a"), *(text(str(n)) for n in range(added))]), **MARK)
    assert (last(claude(user("a"), **MARK), longer) != "none") == hits


def test_a_run_of_calls_or_results_is_one_position(last):
    calls = [{"type": "tool_use", "id": str(n), "name": "look", "input": {}} for n in range(30)]
    results = [{"type": "tool_result", "tool_use_id": str(n), "content": "ok"} for n in range(30)]
    assert (
        last(claude(user("a"), **MARK), claude(user("a"), assistant(calls), user(results), **MARK))
        == "some"
    )


@pytest.mark.parametrize(
    ("model", "outcome"), [("claude-sonnet-4-5", "all"), ("claude-haiku-4-5-20251001", "none")]
)
def test_the_minimum_goes_by_model(last, model, outcome):
    request = claude(user("a"), model=model, system=LONG[: len(LONG) // 2], **MARK)
    assert (last(request, request), analyze(request, request).breaks) == (outcome, [])


def test_the_minimum_applies_to_reported_tokens(rows_of):
    def hit(reported):
        record = {"request": claude(user("a"), **MARK), "usage": {"input_tokens": reported}}
        return rows_of([record, record])[1]["hit_tokens"]

    assert (hit(1000), hit(1100) > 1024) == (0, True)


@pytest.mark.parametrize(
    ("marker", "gaps", "outcome"),
    [
        (MARK, [300], "all"),
        (MARK, [301], "none"),
        (MARK, [299, 299], "all"),
        (HOUR, [3600], "all"),
        (HOUR, [3601], "none"),
    ],
)
def test_lifetimes_and_their_renewal(last, marker, gaps, outcome):
    requests = [claude(user("a"), **marker)] * (len(gaps) + 1)
    assert last(*requests, gaps=gaps) == outcome
    assert (analyze(*requests, gaps=gaps).misses.expired > 0) == (outcome == "none")


def test_without_times_nothing_expires_and_the_result_says_so():
    result = pycontext.analyze([claude(user("a"), **MARK)] * 2)
    assert result.cache.hit_rate > 0.49
    assert "without_time" in [note.kind for note in result.notes]


def test_an_edit_to_what_had_expired_anyway_is_no_break():
    first = claude(user("a"), **MARK)
    second = claude(user("a"), assistant("b"), user("c"), system=[text("Now. " + LONG)], **MARK)
    assert len(analyze(first, second).breaks) == 1
    late = analyze(first, second, gaps=[999])
    assert (late.breaks, late.misses.expired > 2000) == ([], True)


def test_parallel_requests_all_miss(last):
    request = claude(user("a"), **MARK)
    assert (last(request, request, gaps=[0.01]), analyze(request, request, gaps=[0]).breaks) == (
        "none",
        [],
    )
    assert last(request, claude(user("a"), assistant("b"), user("c"), **MARK), gaps=[0]) == "all"


IMAGE = {"type": "image", "source": {"type": "url", "url": "tide.png"}}


@pytest.mark.parametrize(
    ("change", "kept", "path"),
    [
        (
            {
                "tool_choice": {"type": "auto"},
                "output_config": {"effort": "high"},
                "temperature": 0,
            },
            3,
            None,
        ),
        ({"tool_choice": {"type": "any"}}, 2, "tool_choice"),
        ({"tool_choice": {"type": "none"}}, 2, "tool_choice"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 2, "thinking"),
        ({"output_config": {"effort": "low"}}, 2, "output_config.effort"),
        ({"messages": [user([text(LONG, **MARK)]), assistant("b"), user([IMAGE])]}, 2, "images"),
        ({"speed": "fast"}, 1, "speed"),
        ({"system": [text("New. " + LONG, **MARK)]}, 1, "system[0].text"),
        ({"tools": [{**TOOL, "name": "see", **MARK}]}, 0, "tools[0]"),
        ({"model": "claude-opus-4-8"}, 0, "model"),
    ],
)
def test_what_a_change_invalidates(change, kept, path):
    """`kept` counts the sections that still hit, of tools, system and messages."""
    first = claude(user([text(LONG, **MARK)]), system=[text(LONG, **MARK)], tools=[TOOL | MARK])
    second = {**first, "messages": [*first["messages"], assistant("b"), user("c")], **change}
    result = analyze(first, second)
    assert round(3 * result.cache.hit_tokens / pycontext.count(first).tokens.total) == kept
    assert [fault.path for fault in result.breaks] == ([path] if path else [])


@pytest.mark.parametrize(
    ("model", "outcome"), [("claude-sonnet-4-6", "all"), ("claude-sonnet-4-5", "none")]
)
def test_older_models_drop_thinking_at_a_user_turn(last, model, outcome):
    call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    loop = [
        user("a"),
        assistant([{"type": "thinking", "thinking": "Hm.", "signature": "s"}, call]),
        user([{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]),
    ]
    assert (
        last(
            claude(*loop, model=model, **MARK),
            claude(*loop, assistant("b"), user("c"), model=model, **MARK),
        )
        == outcome
    )


def test_the_billing_header_and_deferred_tools_are_not_in_the_prefix(last):
    def request(n):
        header = text(f"x-anthropic-billing-header: cch={n}")
        tools = [TOOL, {"name": f"later_{n}", "input_schema": {}, "defer_loading": True}]
        return claude(user("a"), system=[header, text(LONG)], tools=tools, **MARK)

    assert (last(request(1), request(2)), analyze(request(1), request(2)).breaks) == ("all", [])


def test_a_bedrock_cache_point_closes_the_prefix_before_it(last):
    def request(question, *point):
        return {
            "modelId": "us.anthropic.claude-sonnet-4-6",
            "system": [{"text": LONG}, *point],
            "messages": [{"role": "user", "content": [{"text": question}]}],
        }

    point = {"cachePoint": {"type": "default"}}
    assert (last(request("a", point), request("b", point)), last(request("a"), request("b"))) == (
        "all",
        "none",
    )


def test_older_openai_models_hit_in_steps_from_a_minimum(rows_of):
    def hit(model, size):
        log = [
            {"request": gpt(user(q), model=model), "usage": {"prompt_tokens": size}} for q in "ab"
        ]
        return rows_of(log)[1]["hit_tokens"]

    assert [hit("gpt-4o", 1000), hit("gpt-4o", 1250), hit("gpt-5.5", 4000)] == [0, 1152, 2048]


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"model": "gpt-4o"}, "none"),
        ({"model": "gpt-5"}, "all"),
        ({"model": "gpt-5", "prompt_cache_retention": "in_memory"}, "none"),
    ],
)
def test_older_openai_retention(last, fields, outcome):
    assert last(gpt(user("a"), **fields), gpt(user("b"), **fields), gaps=[900]) == outcome


@pytest.mark.parametrize("model", ["gpt-5", "gpt-5.6-sol"])
def test_reasoning_effort_is_part_of_the_prefix(model):
    first = gpt(user("a"), model=model, reasoning_effort="low")
    result = analyze(
        first, gpt(user("a"), assistant("b"), user("c"), model=model, reasoning_effort="high")
    )
    assert (result.cache.hit_tokens, [fault.path for fault in result.breaks]) == (
        0,
        ["reasoning_effort"],
    )


def test_from_gpt_5_6_a_changing_question_hits_only_behind_a_marker(last):
    assert last(gpt(user("a")), gpt(user("b"))) == "none"
    marked = [
        {"model": "gpt-5.6-sol", "messages": [system([text(LONG, **POINT)]), user(q)]} for q in "ab"
    ]
    assert last(*marked) == "all"


def test_from_gpt_5_6_entries_end_with_messages(last):
    assert last(gpt(user("a")), gpt(user("a"), assistant("b"), user("c"))) == "all"
    assert last(gpt(user("a")), gpt(user([text("a"), text("and more")]))) == "none"


@pytest.mark.parametrize(("turns", "hits"), [(20, True), (21, False)])
def test_from_gpt_5_6_twenty_earlier_ends_are_tried(last, turns, hits):
    assert (
        last(gpt(user("a")), gpt(user("a"), *[assistant("b"), user("c")] * turns)) != "none"
    ) == hits


@pytest.mark.parametrize(
    ("fields", "gap", "outcome"),
    [
        ({}, 1800, "all"),
        ({}, 1801, "none"),
        ({"prompt_cache_options": {"ttl": "12h"}}, 40_000, "all"),
        ({"prompt_cache_options": {"mode": "explicit"}}, 1, "none"),
    ],
)
def test_from_gpt_5_6_options(last, fields, gap, outcome):
    assert last(gpt(user("a"), **fields), gpt(user("a"), **fields), gaps=[gap]) == outcome


def test_from_gpt_5_6_a_key_separates_caches(last):
    assert last(*(gpt(user("a"), prompt_cache_key=key) for key in "xy")) == "none"


@pytest.mark.parametrize(
    ("name", "hits"), [("gemini-2.5-flash", True), ("gemini-3-pro", False), ("deepseek-chat", True)]
)
def test_unpublished_rules_give_an_upper_bound(model, name, hits):
    request = {"model": name, "messages": [user(LONG[:8000])]}
    result = analyze(request, request, model=model)
    assert (result.cache.hit_tokens > 0, result.cache.is_upper_bound, result.exact) == (
        hits,
        True,
        False,
    )


def test_what_is_unknown_makes_an_estimate_and_says_why(model):
    def kinds(request):
        result = analyze(request, model=model)
        assert result.exact == (not result.notes)
        return [note.kind for note in result.notes]

    assert kinds(claude(user("a"))) == []
    assert kinds(claude(user("a"), model="claude-sonnet-9")) == ["assumed_rules"]
    assert kinds(claude(user([{"type": "hologram"}]))) == ["with_media"]
    assert kinds(claude(user("a"), mood="calm")) == ["with_unknown_parameter"]


def test_the_config_overrides_any_number(last):
    request = claude(user("a"), **MARK)
    assert last(request, request, caches={"anthropic": {"minimum": 9000}}) == "none"
    assert last(request, request, gaps=[900], ttl="1h") == "all"
    alias = {**request, "model": "house-7"}
    assert (
        last(alias, alias, gaps=[61], rules={"house-*": {"cache": "anthropic", "ttl": "1m"}})
        == "none"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"caches": {"antropic": {}}}, "no cache 'antropic'"),
        ({"caches": {"anthropic": {"min": 1}}}, "unknown key 'min'; the keys are"),
        ({"rules": {"x": {"ttl": "soon"}}}, "rules.x.ttl must be a duration"),
        ({"prices": {"x": {"input": 1}}}, "needs input and read"),
        ({"capacity": "8GiB"}, "needs a --model"),
    ],
)
def test_a_bad_override_names_its_key(options, message):
    with pytest.raises(InputError, match=message):
        analyze(claude(user("a")), **options)
