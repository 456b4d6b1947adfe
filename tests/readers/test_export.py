import json

import pytest

import pycontext
from tests import traffic
from tests.policies.transcripts import agent
from tests.readers import exports
from tests.recordings import read_lines

LOG = [exports.plain(n, turn) for n, turn in enumerate(traffic.agent_log(turns=6))]


def test_a_trace_has_the_hits_of_its_log_and_none_of_its_text(model, tmp_path):
    pycontext.export(LOG, trace := tmp_path / "trace", model=model, block_size=16)
    own, exported = (pycontext.simulate(body, model=model, block_size=16) for body in (LOG, trace))
    assert (exported.total_tokens, exported.ceiling.hit_tokens) == (
        own.total_tokens,
        own.ceiling.hit_tokens,
    )
    rows = read_lines(trace)
    assert [(row["timestamp"], row["output_length"]) for row in rows[:2]] == [(0, 7), (1000, 7)]
    assert all(len(row["hash_ids"]) == -(-row["input_length"] // 16) for row in rows)
    assert {
        type(v)
        for row in rows
        for value in row.values()
        for v in (value if isinstance(value, list) else [value])
    } == {int}


def test_ids_are_shared_only_under_one_salt(cli, tmp_path):
    def ids(*salt):
        rows = map(json.loads, cli("export", path, *salt).stdout.splitlines())
        return {block for row in rows for block in row["hash_ids"]}

    path = exports.write(tmp_path / "log", LOG)
    assert ids("--salt", "a") == ids("--salt", "a") != set()
    assert not ids() & ids()


def test_without_the_text_ids_follow_the_usage(tmp_path):
    result = pycontext.export(exports.claude_code("s", agent(3)), tmp_path / "trace")
    first, second, _ = (line["hash_ids"] for line in read_lines(tmp_path / "trace"))
    assert (len({*first} & {*second}), result.exact) == (9202 // 512, False)


def test_a_log_is_not_overwritten(tmp_path):
    with pytest.raises(pycontext.InputError, match="will not be overwritten"):
        pycontext.export(path := exports.write(tmp_path / "log", LOG), path)
