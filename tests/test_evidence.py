"""What the provider reported comes before what is simulated."""

import json

import pytest

import pycontext
from tests.test_hosted import LONG, MARK
from tests.traffic import assistant, system, user

SIZE = 3000


def turns(
    count=5, *, model="gpt-4.1", pause=30, cached=0, written=0, fields=lambda n: {}, answer=None
):
    """A conversation that only appends. `cached` is what each later call reports."""
    history, log = [system(LONG)], []
    for n in range(count):
        history = [*history, user(f"Is ferry {n} on time?")]
        details = {"cached_tokens": cached * (n > 0), "cache_write_tokens": written}
        usage = {
            "prompt_tokens": SIZE + 20 * n,
            "completion_tokens": 5,
            "prompt_tokens_details": details,
        }
        time = None if pause is None else 1_798_000_000 + pause * n
        request = {"model": model, "messages": history, **fields(n)}
        log.append(
            {"time": time, "request": request, "response": {"usage": usage, **(answer or {})}}
        )
        history = [*history, assistant("It is.")]
    return log


def piped(cli, log, *options):
    return cli("analyze", "-", *options, stdin="\n".join(map(json.dumps, log)).encode())


def test_a_reported_miss_fails_the_gate_and_leads_the_report(cli):
    result = pycontext.analyze(turns())
    assert (result.hit_rate, result.cache.hit_rate > 0.7) == (0, True)
    assert result.cost.avoidable > 0.5 * result.cost.paid
    done = piped(cli, turns(), "--fail-under", "0.5")
    assert done.returncode == 1
    assert done.stdout.startswith("The provider cached 0.0%, where the prompts allow ~7")
    assert "No fix" not in done.stdout


def test_a_reported_hit_passes_the_gate_whatever_is_simulated(cli):
    done = piped(cli, turns(pause=7200, cached=2944), "--fail-under", "0.7")
    assert done.returncode == 0
    assert "where the simulation gives only ~0.0%" in done.stdout.splitlines()[0]


def test_requests_without_cache_figures_count_as_simulated(rows_of):
    log = turns()
    for record in log[3:]:
        del record["response"]
    rows = rows_of(log)
    hits = sum(row["hit_tokens"] for row in rows[3:])
    assert pycontext.analyze(log).hit_rate == hits / sum(row["total"] for row in rows) > 0


def marked(_):
    return MARK


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (turns(), "routing"),
        (turns(fields=lambda n: {"prompt_cache_key": f"call-{n}"}), "cache-key"),
        (turns(pause=600), "pause"),
        (turns(pause=None), "without-times"),
        (turns(1) * 4, "parallel"),
        (turns(model="claude-sonnet-4-6", fields=marked), "markers-ignored"),
        (turns(model="claude-sonnet-4-6", fields=marked, written=2990), "changed-later"),
        (turns(model="qwen3-4b"), "evicted"),
    ],
)
def test_the_likeliest_reason_for_a_gap(log, reason):
    assert [likely.reason for likely in pycontext.analyze(log).reported.likely_reasons] == [reason]


def test_another_cache_than_the_providers_is_a_question_and_no_gap():
    assert pycontext.analyze(turns(), cache="vllm").reported.likely_reasons == []


@pytest.mark.parametrize(
    "answer",
    [
        {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}},
        {"prompt_cache_diagnostics": {"type": "cache_miss", "reason": "tools_changed"}},
    ],
)
def test_the_providers_own_reason_is_used(cli, answer):
    reported = pycontext.analyze(turns(answer=answer)).reported
    assert [reason.reason for reason in reported.likely_reasons] == ["stated"]
    assert [(own.reason, own.requests) for own in reported.stated_reasons] == [("tools_changed", 5)]
    assert "tools_changed (5)" in piped(cli, turns(answer=answer)).stdout


@pytest.mark.parametrize(
    ("cached", "has_usage", "is_advised"), [(0, True, True), (0, False, True), (2944, True, False)]
)
def test_a_changing_cache_key_is_named_unless_it_did_no_harm(cached, has_usage, is_advised):
    log = turns(cached=cached, fields=lambda n: {"prompt_cache_key": f"call-{n}"})
    advice = pycontext.analyze([r if has_usage else r["request"] for r in log]).advice
    assert ("keep-cache-key" in [given.kind for given in advice]) == is_advised


@pytest.mark.parametrize("second_size", [50_500, 49_000])
def test_at_best_does_not_hide_a_rebuilt_cache(second_size):
    def record(seconds, size):
        usage = {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 1}
        usage["cache_creation_input_tokens"] = size
        return {
            "time": 1_798_000_000 + seconds,
            "session_id": "a",
            "model": "claude-sonnet-4-6",
            "usage": usage,
        }

    result = pycontext.analyze([record(0, 50_000), record(20, second_size)])
    rebuilt = min(50_000, second_size)
    assert result.from_usage.rebuilt_tokens == rebuilt
    assert result.cost.avoidable == pytest.approx(rebuilt * (3.75 - 0.3) / 1e6)


def clocked(cached):
    log = turns(8, cached=cached)
    for n, record in enumerate(log):
        instructions = system(f"Time: 2026-06-01T09:0{n}:00\n{LONG}")
        record["request"] = record["request"] | {
            "messages": [instructions, *record["request"]["messages"][1:]]
        }
    return log


def test_every_saving_is_of_what_was_paid():
    result = pycontext.analyze(clocked(0))
    cost, replay = result.cost, result.replay
    assert (replay.cost_before, replay.hit_rate_before) == (cost.paid, result.hit_rate)
    assert cost.at_best <= replay.cost < 0.5 * cost.paid
    assert result.breaks[0].lost_cost <= cost.avoidable * 1.0001


def test_a_break_costs_no_more_than_was_billed_as_uncached():
    result = pycontext.analyze(clocked(2944))
    assert result.breaks[0].lost_cost < 7 * 200 * 1.5 / 1e6


def test_a_missing_marker_costs_what_adding_one_would_save():
    result = pycontext.analyze(turns(2, model="claude-sonnet-4-6"))
    assert result.breaks[0].lost_cost == pytest.approx(result.cost.avoidable)


def test_the_advice_states_a_minimum_that_was_not_reached():
    short = {"model": "claude-haiku-4-5", "messages": [user(LONG[:6000])], **MARK}
    assert "under 4,096 tokens" in pycontext.analyze([short] * 4).advice[0].action


def test_no_fix_is_called_useless_beside_a_fix():
    filler = [{"model": f"m{n}", "messages": [user(LONG * 3)]} for n in range(40)]
    result = pycontext.analyze([record["request"] for record in clocked(0)[:2]] + filler)
    assert result.breaks
    assert "little-reuse" not in [advice.kind for advice in result.advice]
