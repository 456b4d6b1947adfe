"""One call of each policy on 200 messages, and `compare` beside `analyze`."""

import itertools
import json

import pytest

from bench.policy_calls import POLICIES, REQUEST
from bench.process import run_pycontext, warm
from pycontext import policies

REQUESTS = 2000
VARIANTS = ["stable-first", "mask", "window", "user-only", "compact:window=16k"]


@pytest.mark.parametrize("name", POLICIES)
def test_a_call(benchmark, record, tmp_path, name):
    """As in a loop: it has seen the history before, but in other objects."""
    with policies.Store(tmp_path / "store.sqlite") as store:
        policy = POLICIES[name](store.conversation("a"))
        result = benchmark.pedantic(
            policy, setup=lambda: ((json.loads(REQUEST),), {}), rounds=200, warmup_rounds=1
        )
    assert policies.problems(result) == []
    record(
        "a policy on 200 messages",
        name,
        1,
        "calls/s",
        f", {benchmark.stats['median'] * 1e3:.2f} ms",
    )


@pytest.mark.parametrize("command", ["analyze", "compare"])
@pytest.mark.parametrize("counts", ["estimated", "exact"])
def test_five_variants(benchmark, record, log, model, tmp_path, counts, command):
    path = tmp_path / "start.jsonl"
    with log.open() as lines:
        path.write_text("".join(itertools.islice(lines, REQUESTS)))
    options = ["--model", model] * (counts == "exact")
    options += [part for name in VARIANTS for part in ("--variant", name)] * (command == "compare")
    result, _ = benchmark.pedantic(
        run_pycontext, (command, path, *options), setup=lambda: warm(path), rounds=5
    )
    record(f"{log.name}, {counts}: five variants", command, result["requests"], "requests/s")
