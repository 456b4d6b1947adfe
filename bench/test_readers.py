"""Each line-based format: its speed beside bare bodies, and its memory at two sizes."""

import csv
import itertools
import json

import pytest

from bench.process import run_pycontext, warm
from tests.readers import exports

REQUESTS = 12_000
# The stores fill up early, so that what still grows is the reader's.
MEMORY = "400MiB"
USAGE = {"prompt": 900, "read": 0, "output": 7}


def payload(number, request):
    """With the bulk that a real one has beside the call."""
    prices = {f"supports_feature_{n}": n % 3 == 0 or None for n in range(90)}
    metadata = {f"user_api_key_field_{n}": None for n in range(40)}
    more = {"model_map_information": {"model_map_value": prices}, "metadata": metadata}
    return exports.litellm(number, request, **more)


def traced(shape):
    return lambda n, request: [shape(n, request) | {"trace_id": f"t{n // 8}"}]


def sessions(shape):
    """One in eight requests, as a whole session."""
    return lambda n, request: [] if n % 8 else shape(f"s{n}", request)


SHAPES = {
    "bare bodies": lambda n, request: [request],
    "litellm": lambda n, request: [payload(n, request)],
    "spend logs": lambda n, request: [exports.spend_log(n, request)],
    "langfuse": traced(exports.langfuse),
    "otel": traced(exports.gen_ai),
    "bedrock": lambda n, request: [exports.bedrock(n, request)],
    "batch": lambda n, request: [exports.batch(n, request)],
    "claude-code": sessions(exports.claude_code),
    "codex": sessions(exports.codex),
    "csv": lambda n, request: [request],
}


def write(path, name, log, count):
    with log.open() as lines, path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerows([["request"]] * (name == "csv"))
        for number, request in enumerate(map(json.loads, itertools.islice(lines, count))):
            if "tools" not in request:
                pytest.skip("not an agent's log")
            for record in SHAPES[name](number, request):
                record |= {"timestamp": exports.START + number} if "timestamp" in record else {}
                text = json.dumps(record)
                table.writerow([text]) if name == "csv" else print(text, file=file)


@pytest.mark.parametrize("name", SHAPES)
def test_reader(benchmark, record, log, tmp_path, name, monkeypatch):
    monkeypatch.setattr(exports, "usage_of", lambda n: USAGE)
    path, command = tmp_path / "log", ("analyze", tmp_path / "log", "--memory", MEMORY)
    write(path, name, log, REQUESTS // 3)
    _, smaller = run_pycontext(*command)
    write(path, name, log, REQUESTS)
    result, peak = benchmark.pedantic(run_pycontext, command, setup=lambda: warm(path), rounds=1)
    assert result["skipped"] == 0
    sizes = f", {peak >> 20} MiB for {path.stat().st_size // 10**6} MB; {smaller >> 20} for a third"
    record(f"{log.name} by reader", name, result["requests"], "requests/s", sizes)
    path.unlink()
