"""How `analyze` scales with cores, requests, the length of conversations, and nodes."""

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
    with (tmp_path / "log").open("w") as file:
        file.writelines(logs.lines("agent", 20_000, stretch=stretch))
    measure("by length of conversation", f"{stretch} times as long", tmp_path / "log")
    (tmp_path / "log").unlink()


def test_a_pipe(benchmark, record, model, request):
    command = request.config.getoption("--pipe") or OWN_PIPE
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as source:
        arguments = "analyze", "-", "--model", model
        result, peak = benchmark.pedantic(run_pycontext, arguments, {"stdin": source.stdout})
    assert (result["exact"], source.returncode) == (True, 0)
    record("a pipe", "pycontext", result["requests"], "requests/s", f"{peak >> 20:,} MiB at most")


def test_two_ray_nodes_with_a_worker_killed(benchmark, record, log, model):
    warm(log)
    local, _ = run_pycontext("analyze", log, "--model", model)
    with two_nodes() as (address, nodes):

        def analyze():
            return run_pycontext("analyze", log, "--model", model, "--ray", address)[0]

        assert benchmark.pedantic(with_a_worker_killed, (nodes[1], analyze)) == local
    record(log.name, "Ray, a worker killed", log.stat().st_size / 1e6)
