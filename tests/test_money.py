from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

import pycontext
from pycontext.base.model_names import matches
from pycontext.prices import listing
from tests.test_hosted import HOUR, LONG, MARK, claude, text, timed
from tests.traffic import agent_log, user

PRICES = {"claude-*": {"input": 10, "read": 1}}


def test_writes_cost_their_premium(rows_of):
    request = claude(user([text(LONG, **MARK)]), system=[text(LONG, **HOUR)])
    log = timed([request] * 3, None)
    first, second, _ = rows_of(log, prices=PRICES)
    written, total = first["written_tokens"], first["total"]
    # The system prompt is the first half, and has the longer lifetime.
    assert first["cost"] * 1e6 == pytest.approx(
        written / 2 * (20 + 12.5) + (total - written) * 10, rel=0.005
    )
    assert second["cost"] * 1e6 == pytest.approx(written * 1 + (total - written) * 10)
    cost = pycontext.analyze(log, prices=PRICES).cost
    assert cost.without_caching * 1e6 == pytest.approx(3 * total * 10)
    assert cost.at_best * 1e6 == pytest.approx(
        written * (12.5 + 2) + (total - written) * 30, rel=0.005
    )
    assert (cost.paid, cost.from_usage) == (pytest.approx(first["cost"] + 2 * second["cost"]), 0)


def test_a_break_costs_what_fixing_it_saves():
    def log(clock):
        requests = agent_log(conversations=1)
        for number, request in enumerate(requests):
            request["messages"][0]["content"] = (
                f"{number * clock}. {request['messages'][0]['content']}"
            )
        return pycontext.analyze(requests, prices={"m": PRICES["claude-*"]}, block_size=4)

    broken, clean = log(1), log(0)
    assert broken.breaks[0].lost_cost == pytest.approx(broken.cost.paid - clean.cost.paid, rel=0.01)
    assert broken.cost.at_best == pytest.approx(clean.cost.paid, rel=0.02)


@pytest.mark.parametrize(
    ("model", "provider", "size", "day"),
    [
        ("claude-sonnet-4-5", None, 5000, "2026-01-01"),
        ("claude-sonnet-4-5", None, 300_000, "2026-01-01"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", 5000, "2026-01-01"),
        ("gpt-5.6-sol", None, 5000, "2026-12-01"),
        ("o3", None, 5000, "2025-05-01"),
        ("o3", None, 5000, "2026-05-01"),
    ],
)
def test_money_comes_from_reported_usage_at_the_price_of_the_day(model, provider, size, day):
    written = 0 if model == "o3" else 1000
    usage = {
        "prompt_tokens": size,
        "prompt_tokens_details": {"cached_tokens": 2000, "cache_write_tokens": written},
    }
    cost = pycontext.analyze(
        {"time": day, "model": model, "messages": [user("a")], "usage": usage}
    ).cost
    expected = calc_price(
        Usage(input_tokens=size, cache_read_tokens=2000, cache_write_tokens=written or None),
        model,
        provider_id=provider,
        genai_request_timestamp=datetime.fromisoformat(day).replace(tzinfo=UTC),
    )
    assert (cost.paid, cost.from_usage) == (pytest.approx(float(expected.input_price)), 1)


def test_an_unknown_price_is_not_zero(rows_of):
    unknown, known = ({"model": name, "messages": [user("a")]} for name in ("house-7", "gpt-4o"))
    assert pycontext.analyze(unknown).cost is None
    assert pycontext.analyze([unknown, known]).cost.requests == 1
    assert [row["cost"] is None for row in rows_of([unknown, known])] == [True, False]


def test_requests_that_should_have_hit_are_listed():
    def record(read):
        usage = {
            "input_tokens": 3,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": 3000 - read,
        }
        return {"request": claude(user("a"), **MARK), "response": {"usage": usage}}

    reported = pycontext.analyze([record(0), record(3000), record(0)]).reported
    assert [
        (shortfall.line, shortfall.reported_tokens) for shortfall in reported.should_have_hit
    ] == [(3, 0)]
    assert (reported.hit_rate, reported.simulated_hit_rate) == pytest.approx(
        (1 / 3, 2 / 3), abs=0.01
    )


@pytest.mark.parametrize("name", ["qwen3-4b", "llama-3.3-70b", "smollm2-135m"])
def test_the_models_that_skip_the_price_list_are_not_in_it(name):
    with pytest.raises(LookupError):
        calc_price(Usage(input_tokens=1), name)
    assert pycontext.analyze({"model": name, "messages": [user("a")]}).cost is None


def test_every_name_that_the_list_knows_without_a_provider_is_looked_up():
    names = [
        model.id
        for provider in providers
        for model in provider.models
        if provider.model_match and provider.model_match.is_match(model.id.lower())
    ]
    known = " | ".join([listing.OTHER_MAKERS, *listing.CLOSED_MAKERS.values()])
    assert len(names) > 300
    assert [name for name in names if not matches(name, known)] == []
