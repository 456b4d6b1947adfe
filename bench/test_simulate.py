"""`simulate` beside kvcache-simulator: whole processes, the same capacities, LRU and optimal."""

import json
import random
import subprocess
import sys

import pytest
from xopen import xopen

from bench.process import run_pycontext, warm

REPEATS = 10


def generated_rows():
    rng, conversations, next_id = random.Random(0), [], 1
    for number in range(12_000):
        ids = rng.choice(conversations[-500:]) if conversations and rng.random() < 0.4 else [0]
        ids = [*ids, *range(next_id, next_id := next_id + rng.randint(1, 28))]
        conversations.append(ids)
        yield {"timestamp": 300 * number, "input_length": 512 * len(ids), "hash_ids": ids}


@pytest.fixture(scope="module")
def trace(request, tmp_path_factory):
    """Each repeat comes later and has ids of its own, or the cache would simply hold it all."""
    if given := request.config.getoption("--trace-file"):
        with xopen(given, threads=0) as file:
            rows = list(map(json.loads, file))
    else:
        rows = list(generated_rows())
    span, ids = rows[-1]["timestamp"] + 1, 1 + max(max(row["hash_ids"]) for row in rows)
    path = tmp_path_factory.mktemp("traces") / "trace.jsonl"
    with path.open("w") as file:
        for n in range(REPEATS):
            for row in rows:
                moved = {
                    "timestamp": row["timestamp"] + n * span,
                    "hash_ids": [i + n * ids for i in row["hash_ids"]],
                }
                print(json.dumps(row | moved), file=file)
    return path


def run_peer(trace):
    options = [
        "--model",
        "glm-5.2",
        "--block-size",
        "512",
        "--policies",
        "lru,optimal",
        "--format",
        "json",
    ]
    command = [sys.executable, "-m", "kvcache_sim", "run", "--trace", trace, *options]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def capacities(trace):
    """The peer's own. This run also lets it compile its native part before it is timed."""
    return [512 * point["cacheBlocks"] for point in run_peer(trace)["points"]]


def test_pycontext(benchmark, record, trace, capacities):
    arguments = (
        "simulate",
        trace,
        "--cache",
        "lru",
        *(f"--capacity={capacity}" for capacity in capacities),
    )
    result, _ = benchmark.pedantic(run_pycontext, arguments, setup=lambda: warm(trace), rounds=3)
    assert all(point["optimal_hit_tokens"] >= point["hit_tokens"] for point in result["curve"])
    record("trace", "pycontext", trace.stat().st_size / 1e6, remark=f"{len(capacities)} capacities")


def test_kvcache_simulator(benchmark, record, trace, capacities):
    assert len(benchmark.pedantic(run_peer, (trace,), rounds=1)["points"]) == len(capacities)
    record("trace", "kvcache-simulator", trace.stat().st_size / 1e6)
