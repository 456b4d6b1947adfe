"""`analyze`, whole process, beside the baselines. Their start-up is left out."""

import random

import pytest

from bench import baselines
from bench.process import run_pycontext, warm

# A baseline does each line on its own, so a sample gives its speed.
SAMPLE_BYTES = {"naive": 8e6, "glue": 200e6}


def sample(log, size):
    share, rng = size / log.stat().st_size, random.Random(0)
    with log.open("rb") as file:
        return [line for line in file if rng.random() < share]


def test_pycontext(benchmark, record, log, model):
    result, peak = benchmark.pedantic(
        run_pycontext, ("analyze", log, "--model", model), setup=lambda: warm(log), rounds=3
    )
    assert result["exact"]
    record(
        log.name, "pycontext", log.stat().st_size / 1e6, remark=f"{peak / 2**20:,.0f} MiB at most"
    )


@pytest.mark.parametrize("name", SAMPLE_BYTES)
def test_baseline(benchmark, record, log, model, name, tmp_path):
    lines = sample(log, SAMPLE_BYTES[name])
    count = getattr(baselines, name)(model)
    total = benchmark.pedantic(lambda: sum(map(count, lines)), rounds=1)
    record(log.name, name, sum(map(len, lines)) / 1e6)
    (tmp_path / "sample").write_bytes(b"".join(lines))
    assert (
        total
        == run_pycontext("analyze", tmp_path / "sample", "--model", model)[0]["tokens"]["total"]
    )
