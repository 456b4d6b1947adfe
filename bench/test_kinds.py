"""Whether a kind of log or of tokenizer is much slower than another. All are whole processes."""

import itertools
import json
import os
import subprocess

import pytest

from bench import logs
from bench.process import run_pycontext, warm
from tests.models import write_model
from tests.readers import exports

TOKENIZERS = ["bytes-o200k", "bytes-tekken", "bytes-deepseek", "pieces-mistral"]


def pytest_generate_tests(metafunc):
    if "tokenizer" in metafunc.fixturenames:
        given = metafunc.config.getoption("--tokenizer") or TOKENIZERS
        metafunc.parametrize("tokenizer", ["--model", *given], ids=str)


@pytest.fixture
def measure(benchmark, record):
    def run(group, contender, log, *options):
        result, peak = benchmark.pedantic(
            run_pycontext, ("analyze", log, *options), setup=lambda: warm(log), rounds=3
        )
        assert result["skipped"] == 0
        record(group, contender, 1, "runs/s", f", {peak >> 20} MiB")
        return result

    return run


@pytest.mark.parametrize(
    ("kind", "requests"),
    [
        *itertools.product(["many_models", "many_tools", "many_conversations"], [2000, 20_000]),
        ("many_conversations", 200_000),
    ],
)
def test_no_cliff(measure, model, tmp_path, kind, requests):
    options = ["--model", model] * (kind != "many_models")
    options += ["--cache", "llama.cpp"] * (kind == "many_conversations")
    measure(kind, f"{requests:,} requests", logs.write(tmp_path / "log", kind, requests), *options)


@pytest.mark.parametrize("files", [1, 20_000])
def test_small_files(measure, model, tmp_path, files):
    for number, line in enumerate(logs.lines("many_conversations", 20_000)):
        with (tmp_path / f"{number % files:05}.json").open("a") as file:
            file.write(line)
    assert measure("by files", f"{files:,}", tmp_path, "--model", model)["requests"] == 20_000


def test_tokenizer(measure, log, model, tmp_path, tokenizer):
    folder = write_model(tmp_path, tokenizer) if tokenizer in TOKENIZERS else tokenizer
    options = "--model", model if tokenizer == "--model" else folder
    assert measure(f"{log.name} by tokenizer", str(tokenizer), log, *options)["exact"]


@pytest.fixture(scope="module")
def claude_folder(request, tmp_path_factory):
    if given := request.config.getoption("--claude-folder"):
        return given
    folder = tmp_path_factory.mktemp("claude")
    for number, line in enumerate(itertools.islice(logs.lines("agent", 20_000), 0, None, 8)):
        lines = exports.claude_code(f"s{number}", json.loads(line))
        exports.write(folder / f"projects/p{number % 12}/s{number}.jsonl", lines)
    return folder


def test_claude_code(measure, claude_folder):
    assert measure("Claude Code", "pycontext", claude_folder)["requests"] > 0


def test_ccusage(benchmark, record, request):
    program, folder = map(request.config.getoption, ("--ccusage", "--claude-folder"))
    if not (program and folder):
        pytest.skip("needs --ccusage and --claude-folder")
    command = [program, "daily", "--offline", "--json"]
    options = {"env": os.environ | {"CLAUDE_CONFIG_DIR": str(folder)}}
    shown = benchmark.pedantic(subprocess.check_output, (command,), options, rounds=3)
    assert json.loads(shown)["totals"]["cacheReadTokens"] > 0
    record("Claude Code", "ccusage", 1, "runs/s")
