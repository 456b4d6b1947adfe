"""A cluster gives the answer of one machine."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import pytest

import pycontext
from pycontext import InputError
from pycontext.engine.ray import shards
from tests import dialects, planting
from tests.conftest import ROOT
from tests.ray_nodes import two_nodes, with_a_worker_killed
from tests.readers import exports
from tests.traffic import agent_log, jsonl

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc"),
    pytest.mark.filterwarnings("ignore"),  # Ray leaves files and processes to the collector.
]
LOG = agent_log(conversations=20, turns=6, odd=True, reasoning=True)
LOG += planting.planted(agent_log(1, conversations=5), planting.clock, planting.shuffled_tools)


def test_a_private_cluster(cli):
    example = ROOT / "examples/support_agent.jsonl"
    done = cli("analyze", example, "--json", "--ray", "local")
    assert (done.stdout, done.stderr) == (cli("analyze", example, "--json").stdout, "")


def runs_in(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={folder}".encode() in (process / "environ").read_bytes():
                return True
    return False


def test_an_interrupt_leaves_nothing_of_a_private_cluster():
    # Not in `tmp_path`, which is too long for the name of a socket.
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [sys.executable, "-m", "pycontext", "analyze", "-", "--ray", "local"],
            env=os.environ | {"TMPDIR": folder},
            stdin=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        process.stdin.write(jsonl(LOG * 4).encode())
        process.stdin.flush()
        assert list(Path(folder).iterdir())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert not list(Path(folder).iterdir())
        assert any(not runs_in(folder) or time.sleep(0.1) for _ in range(100))


def test_a_thread_that_outlives_the_connection_starts_no_cluster(monkeypatch):
    from pycontext.engine.ray import distributed

    monkeypatch.setattr("ray.init", pytest.fail)
    store = distributed._Store()
    store.close()
    with pytest.raises(CancelledError):
        store.get(None)


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as (address, both):
        import ray

        ray.init(address, log_to_driver=False)
        yield both
        ray.shutdown()


@pytest.fixture
def assert_same(nodes, monkeypatch, tmp_path_factory):
    monkeypatch.setattr("pycontext.engine.ray.distributed.LARGEST_SHARD", 150_000)
    folder = tmp_path_factory.mktemp("rows")

    def check(logs, **options):
        local = pycontext.analyze(logs, per_request=folder / "local", **options)
        assert pycontext.analyze(logs, per_request=folder / "ray", ray="auto", **options) == local
        assert (folder / "ray").read_text() == (folder / "local").read_text()
        return local

    return check


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cache": "deepseek"},
        {"capacity": 20_000},
        {"cache": "sglang"},
        {"cache": "anthropic", "ttl": "1m"},
    ],
)
def test_hits_across_shards(assert_same, tmp_path, model, options):
    records = [exports.plain(n, body) | {"team": f"t{n % 3}"} for n, body in enumerate(LOG)]
    log = exports.write(tmp_path / "log", records)
    assert assert_same(log, model=model, group_by="team", capacity_curve=True, **options).breaks


def test_files_of_all_kinds_out_of_order_and_damaged(assert_same, tmp_path, model):
    rng = random.Random(0)
    timed = [{"timestamp": exports.START + rng.randrange(9000), **body} for body in LOG]
    lines = jsonl(rng.choice(pair) for pair in zip(LOG, timed, strict=True)).splitlines()
    for odd in ("", "[INFO] started", lines[0][:500], '{"messages": [{"role": "critic"}]}') * 3:
        lines.insert(rng.randrange(1, len(lines)), odd)
    (tmp_path / "a.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(jsonl(timed).encode())[:-9000])
    (tmp_path / "c.json").write_text(json.dumps(timed[:40], indent=1))
    (tmp_path / "d.jsonl").touch()
    for shape in (exports.litellm, exports.bedrock, exports.otlp):
        exports.write(tmp_path / f"{shape.__name__}.jsonl", map(shape, range(40), LOG))
    assert assert_same(tmp_path, models={"m": model}).skipped == 7


def test_requests_from_a_program_in_several_stretches(assert_same, monkeypatch, model):
    monkeypatch.setattr(shards, "DIGEST_BYTES", 1)
    monkeypatch.setattr(shards, "SIGHTING_BYTES", 1)
    assert assert_same(LOG * 2, model=model, block_size=4).cache.hit_rate > 0.5


@pytest.mark.parametrize("cache", ["openai", "vllm"])
def test_a_chain_of_responses_crosses_shards(assert_same, tmp_path, cache):
    def link(number, request):
        body = dialects.responses(request) | {"model": "gpt-5"}
        earlier = {"previous_response_id": f"r{number - 30}"} if number >= 30 else {}
        return {"request": body | earlier, "response": {"id": f"r{number}", "output": []}}

    log = exports.write(tmp_path / "log", map(link, range(90), LOG))
    assert assert_same(log, cache=cache).requests == 90


def test_a_killed_worker_changes_nothing(assert_same, nodes, tmp_path, model):
    log = exports.write(tmp_path / "log", LOG)
    assert with_a_worker_killed(nodes[1], lambda: assert_same(log, model=model)).breaks


def test_news_of_a_killed_worker_stays_out_of_the_json(cli, nodes, tmp_path):
    command = "analyze", exports.write(tmp_path / "log", LOG * 30), "--json"
    done = with_a_worker_killed(nodes[1], lambda: cli(*command, "--ray", nodes[0].address))
    assert done.stdout == cli(*command).stdout


def test_a_workers_error_is_the_users_error(nodes, tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a hub id"):
        pycontext.analyze(exports.write(tmp_path / "log", LOG), models={"m": "./no"}, ray="auto")
