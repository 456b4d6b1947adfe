"""The work of the other benchmarks, under this build and the last release in turn."""

import itertools
import json
import subprocess
import sys
import time

import pytest

from bench import logs, test_formats, test_policies, test_readers
from bench.conftest import RATES
from bench.process import warm
from bench.test_lint import CASES, STANDARD_LIBRARY, copy_python_files
from bench.test_simulate import trace  # noqa: F401
from tests.conftest import ROOT
from tests.readers import exports

ROUNDS = 3
TIME_A_POLICY = """
import json, sys, tempfile, time
sys.path.append(sys.argv[1])
from bench.policy_calls import POLICIES, REQUEST, policies
with tempfile.TemporaryDirectory() as folder, policies.Store(folder + "/store") as store:
    policy, seconds = POLICIES[sys.argv[2]](store.conversation("a")), []
    for request in map(json.loads, [REQUEST] * 200):
        started = time.perf_counter()
        policy(request)
        seconds.append(time.perf_counter() - started)
print(sorted(seconds)[100])
"""


@pytest.fixture
def race(benchmark, request, tmp_path):
    """Files the best of several runs of each, since other work on the machine only adds time."""
    if not (release := request.config.getoption("--release")):
        pytest.skip("needs --release")
    pythons = {"this build": sys.executable, "the release": release.absolute()}

    def whole_process(python, *arguments, stdin=None):
        started = time.perf_counter()
        command = [python, "-m", "pycontext", *map(str, arguments)]
        with subprocess.Popen(["cat", stdin or "/dev/null"], stdout=subprocess.PIPE) as pipe:
            done = subprocess.run(command, cwd=tmp_path, stdin=pipe.stdout, capture_output=True)
        assert done.returncode in (0, 1)
        assert done.stdout, done.stderr  # A Python that lacks the package also exits with 1.
        assert b"Traceback" not in done.stderr
        return time.perf_counter() - started

    def run(work, *arguments, measure=whole_process, **options):
        def in_turn():
            return [
                [measure(python, *arguments, **options) for python in pythons.values()]
                for _ in range(ROUNDS)
            ]

        best = map(min, zip(*benchmark.pedantic(in_turn), strict=True))
        for name, seconds in zip(pythons, best, strict=True):
            RATES[f"against the release: {work}"][name] = (1 / seconds, "runs/s", "")

    return run


@pytest.mark.parametrize("jobs", [2, 1])
def test_analyze(race, log, model, jobs):
    warm(log)
    race(f"{log.name}, {jobs} job(s)", "analyze", log, "--model", model, "--jobs", jobs, "--json")


def test_as_logged(race, log):
    """With no options, so counts are estimated for the model that the log names."""
    warm(log)
    race(f"{log.name} as logged", "analyze", log, "--json")


@pytest.mark.parametrize("kind", ["clock", "shuffled_tools", "window", "tiny"])
def test_other_traffic(race, model, tmp_path, kind):
    path = logs.write(tmp_path / "log", kind, 200_000 if kind == "tiny" else 20_000)
    race(kind, "analyze", path, "--model", model, "--json")
    path.unlink()


def test_a_pipe(race, log, model):
    race(f"{log.name}, piped", "analyze", "-", "--model", model, "--json", stdin=log)


def test_a_hosted_model(race, log, tmp_path):
    """Only a name like this one loads the price list."""
    (path := tmp_path / "log").write_text(
        log.read_text().replace('"model": "m"', '"model": "gpt-5"')
    )
    race(f"{log.name} for a hosted model", "analyze", path, "--json")
    path.unlink()


def test_long_conversations(race, model, tmp_path):
    path = logs.write(tmp_path / "log", "agent", 10_000, stretch=10)
    race("long conversations", "analyze", path, "--model", model, "--json")
    path.unlink()


@pytest.mark.parametrize("shape", test_formats.SHAPES)
def test_shape(race, log, tmp_path, shape):
    test_formats.write(path := tmp_path / "log", shape, log)
    race(f"{log.name} as {shape}", "analyze", path, "--json")
    path.unlink()


@pytest.mark.parametrize("name", test_readers.SHAPES)
def test_reader(race, log, tmp_path, name, monkeypatch):
    monkeypatch.setattr(exports, "usage_of", lambda n: test_readers.USAGE)
    test_readers.write(path := tmp_path / "log", name, log, test_readers.REQUESTS // 3)
    race(f"{log.name} as {name}", "analyze", path, "--memory", test_readers.MEMORY, "--json")
    path.unlink()


@pytest.mark.parametrize("counts", ["estimated", "exact"])
def test_compare(race, log, model, tmp_path, counts):
    with log.open() as lines:
        (path := tmp_path / "log").write_text("".join(itertools.islice(lines, 2000)))
    options = [f"--variant={variant}" for variant in test_policies.VARIANTS]
    options += ["--model", model] * (counts == "exact")
    race(f"compare {log.name}, {counts}", "compare", path, *options, "--json")


def test_simulate(race, trace):  # noqa: F811
    race("simulate", "simulate", trace, "--cache", "lru", "--json")


def test_lint_a_commit(race):
    race("lint ten files", "lint", *sorted(CASES.glob("*.py"))[:10])


def test_lint_a_tree(race, tmp_path):
    copy_python_files(STANDARD_LIBRARY, tmp_path)
    race("lint the standard library", "lint", tmp_path)


@pytest.mark.parametrize("name", list(test_policies.POLICIES)[1:])
def test_a_policy(race, tmp_path, name):
    def median_call(python):
        command = [python, "-c", TIME_A_POLICY, ROOT, name]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    race(f"a call of {name}", measure=median_call)
