"""Totals and unknown kinds are refused, and what only resembles them is read."""

import json

import pytest

import pycontext
from pycontext import InputError
from tests.readers.exports import write
from tests.readers.test_trajectories import said

COUNTS = {"model": "gpt-4o", "input_tokens": 900, "output_tokens": 40}
CHAT = [said("user", "When?"), said("assistant", "At six."), said("user", "Where?")]
WHOLE = [*CHAT, said("assistant", "By the pier.")]


def refusal(path, **options):
    with pytest.raises(InputError) as raised:
        pycontext.analyze(path, **options)
    assert str(path) in str(raised.value)
    assert "--request-field" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("OpenRouter", {"data": [{"model_permaslug": "m", "requests": 1, **COUNTS}]}),
        ("OpenAI", {"data": [{"object": "bucket", "start_time": 1, "end_time": 2, "results": []}]}),
        ("OpenAI", "start_time,num_model_requests,input_tokens,output_tokens\n1,1,900,40\n"),
        ("Anthropic", {"data": [{"starting_at": "2026-05-01T00:00:00Z", "results": [COUNTS]}]}),
        ("Anthropic", "usage_date_utc;model;cost_usd\n2026-05-01;m;1,50\n"),
        ("LiteLLM", [{"id": "a", "api_requests": 3, "spend": 0.1, **COUNTS}]),
        ("ccusage", {"daily": [COUNTS], "totals": {"totalTokens": 940}}),
        ("Langfuse", {"data": [{"countTraces": 2, "countObservations": 5, "usage": [COUNTS]}]}),
        ("Cursor", "Date,Model,Input (w/ Cache Write),Output Tokens\n2026-05-01T09:00:00Z,m,9,4\n"),
        ("numrequests", [COUNTS | {"num_requests": calls} for calls in (1, 7)]),
        ("requests", {"time": 1_798_000_000, "usage": COUNTS | {"requests": 3}}),
        ("period", [COUNTS | {"date": f"2026-05-0{day} 00:00:00"} for day in (1, 2)]),
        ("period", "Month,model,prompt_tokens,completion_tokens\nMay,a,9,4\nMay,b,9,4\n"),
        ("period", [COUNTS | {"time_bucket": "2026-05-01T09:00", "team_id": n} for n in (1, 2)]),
        ("period", COUNTS | {"start_time": 1_798_002_000, "end_time": 1_798_005_600}),
        ("80,000,000", COUNTS | {"input_tokens": 80_000_000}),
    ],
)
def test_totals(tmp_path, kind, content):
    (tmp_path / "a").write_text(content if isinstance(content, str) else json.dumps(content))
    for options in ({}, {"time_field": "date"}):
        message = refusal(tmp_path / "a", **options)
        assert all(word in message for word in (kind, "totals", "Export"))


@pytest.mark.parametrize(
    "rows",
    [
        [COUNTS | {"requests": 1}] * 2,
        [COUNTS | {"date": "2026-05-01", "input_tokens": size} for size in (7, 8)],
        [COUNTS | {"date": f"2026-05-0{day}", "request_id": day} for day in (1, 2)],
        [COUNTS | {"day": f"2026-05-0{day}", "ts": 1_798_000_000 + day} for day in (1, 2)],
        [{"date": f"2026-05-0{day}", "prompt": "Hi", **COUNTS, "model": "m"} for day in (1, 2)],
        [COUNTS | {"cache_read_input_tokens": 5, "message_count": 9, "cache_hit": False}] * 2,
    ],
)
def test_calls_that_resemble_totals(rows):
    assert pycontext.analyze(rows).requests == 2


@pytest.mark.parametrize(
    ("kind", "record"),
    [
        ("ChatGPT", {"title": "Ferry", "mapping": {}}),
        ("Open WebUI", {"chat": {"models": ["m"], "history": {}, "messages": WHOLE}}),
        ("Goose", {"working_dir": "/a", "conversation": WHOLE, **COUNTS}),
        ("Braintrust", {"input": CHAT, "metrics": {"start": 1, "end": 2}}),
        ("MLflow", {"request": {"messages": CHAT}, "spans": []}),
        ("saved", {"title": "Ferry", "messages": CHAT[:2] + CHAT}),
        ("saved", {"session_id": "s", "model": "m", "messages": WHOLE, "usage": COUNTS}),
        ("saved", {"model": "m", "messages": [*CHAT, said("assistant", "", usage=COUNTS)]}),
        ("saved", {"messages": [turn | {"timestamp": 5} for turn in WHOLE], "result": "solved"}),
        ("saved", {"messages": [{"type": "human", "data": {"content": "When?"}}]}),
        ("saved", {"task": 4, "log": {"turns": WHOLE}}),
        ("cacheReadTokens", {"usage": COUNTS | {"cacheReadTokens": 5000}}),
    ],
)
def test_unknown_kinds(tmp_path, kind, record):
    assert kind in refusal(write(tmp_path / "a.jsonl", [record]))


@pytest.mark.parametrize(
    "records",
    [
        [{"model": "m", "messages": WHOLE}],
        [{"time": 5, "model": "m", "max_tokens": 9, "messages": WHOLE}],
        [{"messages": [*CHAT, said("assistant", "{")]}],
        [{"messages": WHOLE[:2]}],
        [{"title": "Ferry", "model": "m", "messages": CHAT}],
        [{"updated_at": 5, "messages": CHAT, "response": "By the pier."}],
        [
            {"messages": [*(CHAT[:2] * turn), CHAT[0], said("assistant", "At")]}
            for turn in (1, 2, 3)
        ],
    ],
)
def test_requests_that_resemble_saved_conversations(records):
    assert pycontext.analyze(records).requests == len(records)


def test_plain_chats_are_one_request_for_each_answer():
    for key in ("messages", "traj"):
        assert pycontext.analyze([{key: WHOLE}, {key: WHOLE[2:]}]).requests == 3
    assert pycontext.analyze({"id": "a", "model": "m", "messages": WHOLE}).requests == 2
    assert pycontext.analyze({"log": {"turns": WHOLE}}, input_format="conversations").requests == 2
    assert pycontext.analyze({"messages": WHOLE}, input_format="requests").requests == 1
    assert pycontext.count({"messages": WHOLE}) == pycontext.count(
        {"messages": WHOLE, "stream": True}
    )


def test_totals_beside_a_log_stop_the_run(tmp_path):
    write(tmp_path / "calls.jsonl", [{"messages": CHAT}] * 20)
    write(tmp_path / "sums.jsonl", [COUNTS | {"calls": 20}])
    assert "sums.jsonl holds totals" in refusal(tmp_path)
