"""How `analyze` scales with cores, requests, the length of conversations, and nodes, and
whether it keeps to `--memory`. The largest logs take an hour, and run only with `--large`."""

import itertools
import os
import subprocess
import sys
import time

import pytest

from bench import logs
from bench.process import run_pycontext, warm
from tests.ray_nodes import two_nodes, with_a_worker_killed

OWN_PIPE = f"'{sys.executable}' -m bench.logs agent --requests 200000"


def head_of(log, count, path):
    with log.open("rb") as lines, path.open("wb") as file:
        file.writelines(itertools.islice(lines, count))
    return path


@pytest.fixture
def measure(benchmark, record, model, tmp_path):
    """Start-up aside: less the time for the log's first line."""

    def run(group, contender, log, *arguments, **options):
        def analyze(path):
            started = time.perf_counter()
            result, _ = run_pycontext("analyze", path, "--model", model, *arguments, **options)
            assert result["exact"]
            return time.perf_counter() - started

        start_up = min(analyze(head_of(log, 1, tmp_path / "first")) for _ in range(3))
        benchmark.pedantic(analyze, (log,), setup=lambda: warm(log), rounds=3)
        record(group, contender, log.stat().st_size / 1e6, less_seconds=start_up)

    return run


@pytest.mark.parametrize("cores", [2, 1])
def test_cores(measure, log, cores):
    def pin():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    measure(f"{log.name} by cores", f"{cores} core(s)", log, "--jobs", cores, preexec_fn=pin)


@pytest.mark.parametrize("share", ["a tenth", "all"])
def test_requests(measure, log, tmp_path, share):
    with log.open("rb") as lines:
        part = (
            log if share == "all" else head_of(log, sum(1 for _ in lines) // 10, tmp_path / "part")
        )
    measure(f"{log.name} by size", share, part)


@pytest.mark.parametrize("stretch", [1, 10])
def test_length_of_conversations(measure, tmp_path, stretch):
    logs.write(tmp_path / "log", "agent", 20_000, stretch=stretch)
    measure("by length of conversation", f"{stretch} times as long", tmp_path / "log")
    (tmp_path / "log").unlink()


def test_a_pipe(benchmark, record, model, request):
    command = request.config.getoption("--pipe") or OWN_PIPE
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as source:
        arguments = "analyze", "-", "--model", model
        result, peak = benchmark.pedantic(run_pycontext, arguments, {"stdin": source.stdout})
    assert (result["exact"], source.returncode) == (True, 0)
    record("a pipe", "pycontext", result["requests"], "requests/s", f"{peak >> 20:,} MiB at most")


@pytest.fixture
def large(request):
    if not request.config.getoption("--large"):
        pytest.skip("needs --large")


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize(
    ("cache", "is_exact"),
    [("vllm", False), ("vllm", True), ("hosted", True), ("openai", False), ("anthropic", False)],
)
@pytest.mark.parametrize("fault", ["clock", "shuffled_tools", "window"])
def test_a_million_broken_requests(benchmark, record, model, fault, cache, is_exact):
    command = [sys.executable, "-m", "bench.logs", fault, "--requests", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as source:
        arguments = "analyze", "-", "--cache", cache, *(("--model", model) * is_exact)
        result, peak = benchmark.pedantic(run_pycontext, arguments, {"stdin": source.stdout})
    assert result["requests"] == 1_000_000
    assert peak <= 2 << 30
    contender = f"{cache}, {'exact' if is_exact else 'estimated'}"
    record(f"a million: {fault}", contender, 1_000_000, "requests/s", f"{peak >> 20:,} MiB at most")


@pytest.mark.parametrize(("distinct", "sentences"), [(12_000, 300), (150_000, 30), (120_000, 300)])
def test_documents_that_come_back_half_a_log_later(
    benchmark, record, request, tmp_path, distinct, sentences
):
    if distinct > 12_000:
        request.getfixturevalue("large")
    shape = {"distinct": distinct, "sentences": sentences}
    log = logs.write(tmp_path / "log", "documents", 2 * distinct, **shape)
    result, peak = benchmark.pedantic(run_pycontext, ("analyze", log))
    log.unlink()
    assert result["breaks"][0]["cause"] == "content-order"
    assert result["breaks"][0]["requests"] >= 0.99 * distinct
    assert peak <= 2 << 30
    record("documents", f"{distinct:,}", 2 * distinct, "requests/s", f"{peak >> 20:,} MiB at most")


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("megabytes", [1, 4, 15, 60, 200])
def test_long_prompts_keep_to_the_budget(model, tmp_path, megabytes):
    shape = {"distinct": 3, "sentences": megabytes * 15_000}
    log = logs.write(tmp_path / "log", "documents", max(6, 200 // megabytes), **shape)
    for command, mebibytes, counting in itertools.product(
        ["analyze", "compare", "simulate"], [256, 2048], [(), ("--model", model)]
    ):
        arguments = command, log, "--memory", f"{mebibytes}MiB", *counting
        result, peak = run_pycontext(*arguments, may_refuse=True)
        assert peak <= mebibytes << 20
        assert result or megabytes > mebibytes / 256
    log.unlink()


def test_two_ray_nodes_with_a_worker_killed(benchmark, record, log, model):
    warm(log)
    local, _ = run_pycontext("analyze", log, "--model", model)
    with two_nodes() as (address, nodes):

        def analyze():
            return run_pycontext("analyze", log, "--model", model, "--ray", address)[0]

        assert benchmark.pedantic(with_a_worker_killed, (nodes[1], analyze)) == local
    record(log.name, "Ray, a worker killed", log.stat().st_size / 1e6)
