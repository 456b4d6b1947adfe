"""One agent's traffic in the shape of each API. Anthropic's has a marker that moves every turn."""

import itertools
import json

import pytest

from bench.process import run_pycontext, warm
from tests import dialects

REQUESTS = 20_000
SHAPES = {
    "openai": lambda request: {**request, "model": "gpt-4.1"},
    "anthropic": lambda request: dialects.with_moving_marker(
        dialects.anthropic({**request, "model": "claude-sonnet-4-6"})
    ),
    "responses": lambda request: dialects.responses({**request, "model": "gpt-4.1"}),
    "gemini": lambda request: dialects.gemini(request) | {"model": "gemini-2.5-flash"},
}


def write(path, shape, log):
    with log.open() as lines, path.open("w") as file:
        for request in map(json.loads, itertools.islice(lines, REQUESTS)):
            if "tools" not in request:
                pytest.skip("not an agent's log")
            print(
                json.dumps({"timestamp": request["timestamp"], **SHAPES[shape](request)}), file=file
            )


@pytest.mark.parametrize("shape", SHAPES)
def test_shape(benchmark, record, log, tmp_path, shape):
    write(path := tmp_path / "shaped.jsonl", shape, log)
    result, _ = benchmark.pedantic(
        run_pycontext, ("analyze", path), setup=lambda: warm(path), rounds=3
    )
    path.unlink()
    assert (result["cache"]["name"], result["skipped"]) == (shape.replace("responses", "openai"), 0)
    record(f"{log.name} by shape", shape, result["requests"], "requests/s")
