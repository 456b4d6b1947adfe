"""`analyze`, whole process, beside the baselines. Their start-up is left out."""

import itertools
import random
import subprocess
import time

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


def test_reading_the_file(benchmark, record, log):
    benchmark.pedantic(warm, (log,), warmup_rounds=1, rounds=3)
    record(log.name, "reading the file", log.stat().st_size / 1e6)


def test_kvlint(benchmark, record, log, model, tmp_path, request):
    """It keeps every token, so it gets the start of the log."""
    if not (program := request.config.getoption("--kvlint")):
        pytest.skip("needs --kvlint")
    head = tmp_path / "head.jsonl"

    def seconds_for(count):
        with log.open("rb") as file:
            head.write_bytes(b"".join(itertools.islice(file, count)))
        started = time.perf_counter()
        command = [program, "analyze", head, "--model", model, "--engine", "vllm"]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    start_up = min(seconds_for(1), seconds_for(1))
    benchmark.pedantic(seconds_for, (1000,), rounds=1)
    record(log.name, "kvlint", head.stat().st_size / 1e6, less_seconds=start_up)
