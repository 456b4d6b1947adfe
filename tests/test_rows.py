"""The table of `--per-request`, and the totals that it adds up to."""

import csv
import json
import os
import random
import sys
from datetime import datetime

import pyarrow.parquet
import pytest

import pycontext
from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.engine import rows
from tests import core, planting, traffic
from tests.policies.transcripts import agent
from tests.readers import exports

BODIES = planting.planted(traffic.agent_log(turns=6), planting.clock)
LOG = [
    exports.plain(number, {**body, "model": "gpt-4.1"}) | {"session_id": f"s{number % 4}"}
    for number, body in enumerate(BODIES)
]


def test_parquet_rows_sum_to_the_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_IN_A_GROUP", 10)
    result = pycontext.analyze(LOG, per_request=tmp_path / "rows.parquet")
    columns = pyarrow.parquet.read_table(tmp_path / "rows.parquet").to_pydict()
    assert {name: sum(columns[name]) for name in vars(result.tokens)} == vars(result.tokens)
    assert sum(columns["hit_tokens"]) == result.cache.hit_tokens
    assert sum(columns["lost_tokens"]) == result.misses.break_ > 0
    assert sum(columns["reported_prompt_tokens"]) == result.reported.prompt_tokens
    assert sum(columns["cost"]) == pytest.approx(result.cost.paid)


def test_the_three_formats_hold_the_same_rows(tmp_path, rows_of):
    expected = rows_of(LOG)
    assert {key: expected[1][key] for key in ("time", "model", "provider", "session")} == {
        "time": "2026-12-23T04:26:41Z",
        "model": "gpt-4.1",
        "provider": "openai",
        "session": "s1",
    }
    pycontext.analyze(LOG, per_request=tmp_path / "rows.CSV")
    with (tmp_path / "rows.CSV").open(newline="") as file:
        assert list(csv.DictReader(file)) == [
            {key: "" if cell is None else json.dumps(cell).strip('"') for key, cell in row.items()}
            for row in expected
        ]
    pycontext.analyze(LOG, per_request=tmp_path / "rows.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "rows.parquet").to_pylist() == [
        row | {"time": datetime.fromisoformat(row["time"])} for row in expected
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_no_csv_cell_is_a_formula(text, tmp_path):
    record = {"session_id": text, "provider": text, "request": {**agent(1), "model": text}}
    pycontext.analyze([record], per_request=tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert {row["session"], row["provider"], row["model"]} == {f"'{text}"}


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_file_name_that_is_not_utf8_has_rows_too(name, tmp_path):
    log = exports.write(tmp_path / os.fsdecode(b"caf\xe9.jsonl"), [agent(1)])
    pycontext.analyze(log, per_request=tmp_path / name)
    assert b"caf\\udce9" in (tmp_path / name).read_bytes()


def test_parquet_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(pycontext.InputError, match="from the extra `parquet`"):
        pycontext.analyze(LOG, per_request=tmp_path / "rows.parquet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([agent(1)], (None, None, None, None)),
        (
            [exports.litellm(0, agent(1), custom_llm_provider="azure")],
            ("azure", "s", None, "chatcmpl-0"),
        ),
        ([exports.bedrock(0, agent(1))], ("bedrock", None, None, "b0")),
        (
            [line | {"cwd": "/app"} for line in exports.claude_code("one", agent(1))],
            ("anthropic", "one", "/app", "one1"),
        ),
    ],
)
def test_a_row_says_who_served_the_call(records, expected, rows_of):
    row = rows_of(records)[0]
    assert (row["provider"], row["session"], row["project"], row["request_id"]) == expected


def test_totals_merge_in_any_grouping():
    models, rng = Models(Settings()), random.Random(0)
    times = [request.time for request in core.read(LOG).requests]

    def totals(start, end):
        replay = _core.Replay(models.cache_of, models.prices.find)
        replay.since = times[start]
        replay.add(models.call_counter().render(core.read(LOG[:end])).encode())
        return replay.by_model["gpt-4.1", ""]

    shards = [_core.Totals() for _ in range(3)]
    for row in rng.sample(range(len(LOG)), len(LOG)):
        shards[rng.randrange(3)] += totals(row, row + 1)
    merged, whole = sum(shards, _core.Totals()), totals(0, None)
    assert whole.requests == len(LOG)
    for name in (name for name in dir(whole) if not name.startswith("_")):
        assert getattr(merged, name) == pytest.approx(getattr(whole, name))
