import json
import random

import pytest

import pycontext
from pycontext import InputError
from tests.core import random_traffic
from tests.test_hosted import MARK, claude, timed
from tests.traffic import agent_log, jsonl, user
from tests.twins import caches


def mooncake(prompts, block=512):
    return [
        {
            "timestamp": 1000 * n,
            "input_length": block * len(ids),
            "output_length": 1,
            "hash_ids": ids,
        }
        for n, ids in enumerate(prompts)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_one_pass_gives_what_each_capacity_would(seed):
    # The ids name a block alone, as Bailian's do, so this also holds the reader to chaining them.
    prompts = [prompt for prompt, _ in random_traffic(random.Random(seed), 60)]
    keys = [caches.blocks_of(prompt, 1) for prompt in prompts]
    sizes = [0, 1, 7, 20, 50, 120, 999]
    curve = pycontext.simulate(
        mooncake(prompts), cache="lru", capacity=[512 * n for n in sizes]
    ).curve
    assert [point.hit_blocks for point in curve] == [
        sum(caches.lru_hit_blocks(keys, n)) for n in sizes
    ]
    assert [point.optimal_hit_tokens // 512 for point in curve] == [
        sum(caches.optimal_hit_blocks(keys, n)) for n in sizes
    ]


@pytest.mark.parametrize("cache", ["vllm", "sglang", "llama.cpp", "lru", "openai"])
def test_each_point_equals_analyze(model, cache):
    log = [{"time": 20 * n, **r} for n, r in enumerate(agent_log(conversations=8), 1)]
    options = {"model": model, "cache": cache}
    result = pycontext.simulate(log, capacity=[4000, "9k", "1M"], ttl=["1m", 200], **options)
    assert [point.capacity for point in result.curve] == [4000, "9k", "1M"]
    for point in result.curve:
        alone = pycontext.analyze(log, capacity=point.capacity, **options)
        assert (result.total_tokens, point.hit_tokens) == (
            alone.tokens.total,
            alone.cache.hit_tokens,
        )
    if cache not in ("sglang", "llama.cpp"):
        expected = [
            pycontext.analyze(log, ttl=ttl, **options).cache.hit_tokens for ttl in ("1m", 200)
        ]
        assert [lifetime.hit_tokens for lifetime in result.lifetimes] == expected
        assert expected[0] < expected[1]


def test_the_capacity_for_ninety_percent_is_the_least_that_reaches_it():
    trace = mooncake([prompt for prompt, _ in random_traffic(random.Random(0), 200)])
    ceiling = pycontext.simulate(trace, cache="lru").ceiling
    needed = ceiling.capacity_for_90_percent
    short, enough = pycontext.simulate(trace, cache="lru", capacity=[needed - 512, needed]).curve
    assert short.hit_tokens < 0.9 * ceiling.hit_tokens <= enough.hit_tokens


def test_a_hosted_cache_is_swept_by_lifetime():
    result = pycontext.simulate(
        timed([claude(user("a"), **MARK)] * 3, [600, 600]), ttl=["5m", "1h"]
    )
    assert [round(lifetime.hit_rate, 1) for lifetime in result.lifetimes] == [0, 0.7]
    assert (result.ceiling.capacity_for_90_percent, len(result.curve)) == (None, 1)


def test_routing():
    log = agent_log(conversations=9, turns=8)
    result = pycontext.simulate(log, replicas=[1, 4])
    one, four = ({r.routing: r for r in result.replicas if r.replicas == n} for n in (1, 4))
    assert {value.hit_tokens for value in one.values()} == {result.ceiling.hit_tokens}
    assert four["round-robin"].hit_rate + 0.1 < min(
        four["sticky"].hit_rate, four["prefix-aware"].hit_rate
    )
    assert four["prefix-aware"].busiest_share < 0.45


def test_the_units_of_each_trace():
    def hits(trace, **options):
        result = pycontext.simulate(trace, cache="lru", ttl=["5s", "20s"], **options)
        return result.block_size, [lifetime.hit_tokens for lifetime in result.lifetimes]

    rows = [{"timestamp": time, "input_length": 600, "hash_ids": [1, 2]} for time in (10_000, 0)]
    assert hits(rows) == (512, [0, 600])
    assert hits(rows, block_size=300) == (300, [0, 600])
    bailian = [
        {
            "chat_id": n,
            "parent_chat_id": -1,
            "timestamp": 10 * n,
            "input_length": 32,
            "hash_ids": [1, 2],
        }
        for n in range(2)
    ]
    assert hits(bailian) == (16, [0, 32])
    weka = {
        "block_size": 64,
        "requests": [{"t": time, "in": 130, "hash_ids": [1, 2]} for time in (0, 10)],
    }
    assert hits([weka, weka]) == (64, [0, 256])


@pytest.mark.parametrize(
    ("config", "per_token"),
    [
        (
            {
                "num_hidden_layers": 32,
                "num_attention_heads": 32,
                "num_key_value_heads": 8,
                "hidden_size": 4096,
            },
            131_072,
        ),
        (
            {"text_config": {"num_hidden_layers": 61, "kv_lora_rank": 512, "qk_rope_head_dim": 64}},
            70_272,
        ),
    ],
)
def test_capacity_in_memory(tmp_path, config, per_token):
    (tmp_path / "config.json").write_text(json.dumps(config))
    for dtype, factor in (("auto", 1), ("fp8", 2)):
        (point,) = pycontext.simulate(
            mooncake([[1]]), model=tmp_path, capacity="8GiB", kv_cache_dtype=dtype
        ).curve
        assert (point.capacity, point.capacity_tokens) == ("8GiB", factor * 2**33 // per_token)
        assert point.gib == pytest.approx(8, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (pycontext.analyze, {}, "`pycontext simulate` reads it"),
        (pycontext.simulate, {"cache": "anthropic"}, "takes vllm or lru"),
        (pycontext.simulate, {"block_size": 16}, "is --block-size right"),
        (pycontext.simulate, {"capacity": "lots"}, "capacity must be"),
    ],
)
def test_what_a_trace_cannot_do(call, options, message):
    with pytest.raises(InputError, match=message):
        call(mooncake([[1, 2]]), **options)


def test_the_command(cli):
    trace = jsonl(mooncake([[1, 2], [1, 3], [1, 2]])).encode()
    result = json.loads(
        cli(
            "simulate",
            "-",
            "--cache",
            "lru",
            "--capacity",
            1024,
            "--capacity",
            "1M",
            "--json",
            stdin=trace,
        ).stdout
    )
    assert [(p["capacity"], p["hit_tokens"]) for p in result["curve"]] == [
        (1024, 1024),
        ("1M", 1536),
    ]
    assert "90% of that takes" in cli("simulate", "-", "--replicas", 2, stdin=trace).stdout
