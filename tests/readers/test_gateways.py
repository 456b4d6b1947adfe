"""Gateways, tracers and batches."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycontext
from pycontext import InputError
from tests import dialects, planting
from tests.policies.transcripts import agent
from tests.readers import exports
from tests.readers.exports import write
from tests.traffic import user

LOG = planting.planted([agent(turn) for turn in range(8)], planting.clock)
SHAPES = [
    exports.litellm,
    exports.spend_log,
    exports.langfuse,
    exports.gen_ai,
    exports.otlp,
    exports.open_inference,
    exports.bedrock,
    exports.cloudwatch,
]


def shaped(shape, log=LOG):
    return [shape(number, request) for number, request in enumerate(log)]


def figures(result):
    breaks = [(fault.cause, fault.lost_tokens, fault.example.line) for fault in result.breaks]
    reported = result.reported.prompt_tokens, result.reported.cached_tokens
    return result.requests, result.skipped, result.tokens, result.cache.hit_tokens, breaks, reported


@pytest.mark.parametrize("shape", SHAPES)
def test_every_command_gives_what_it_does_on_the_bare_requests(shape, model, tmp_path):
    def results(log):
        trace, options = tmp_path / "trace", {"model": model, "cache": "vllm"}
        pycontext.export(log, trace, salt="s", model=model, block_size=16)
        return (
            figures(pycontext.analyze(log, **options)),
            pycontext.simulate(log, **options).ceiling,
            pycontext.compare(log, ["stable-first", "trim-tools"], **options).variants,
            pycontext.count(log[3], model=model).marginal,
            pycontext.diff(log[3], log[4], **options).lost_tokens,
            [json.loads(line)["hash_ids"] for line in trace.read_text().splitlines()],
        )

    expected = results(shaped(exports.plain))
    assert expected[0][4][0][0] == "timestamp"
    assert results(shaped(shape)) == expected


@pytest.mark.parametrize("shape", [exports.otlp, exports.langfuse, exports.litellm])
def test_a_pipe_an_archive_and_a_page_of_an_api_out_of_order(shape, cli, tmp_path):
    records = shaped(shape)
    expected = json.loads(cli("analyze", write(tmp_path / "a", records), "--json").stdout)
    packed = gzip.compress(json.dumps({"data": records[::-1]}, indent=1).encode("utf-8-sig"))
    found = json.loads(cli("analyze", "-", "--json", stdin=packed).stdout)
    assert (found["tokens"], found["misses"]) == (expected["tokens"], expected["misses"])


def test_a_converted_log_is_sorted_and_keeps_its_lines(rows_of, tmp_path, shrink_stores):
    shrink_stores(1)
    records = [exports.bedrock(9000 * n, LOG[0]) for n in (5, 6, 1)]
    path = write(tmp_path / "a", [*records, {"odd": 1}])
    assert [row["line"] for row in rows_of(path, max_skipped=1)] == [3, 1, 2]
    (skipped,) = pycontext.analyze(path, max_skipped=1).skipped_lines
    assert (skipped.line, skipped.reason.endswith("its keys are odd")) == (4, True)


def test_litellm_calls_that_no_model_ran_are_left_out():
    others = [
        {"cache_hit": True},
        {"cache_hit": "True"},
        {"status": "failure"},
        {"call_type": "aembedding"},
    ]
    result = pycontext.analyze([exports.litellm(0, LOG[0], **record) for record in [{}, *others]])
    assert (result.requests, result.skipped, result.failed) == (1, 0, 1)
    assert [note.requests for note in result.notes if note.kind == "left_out"] == [4]


@pytest.mark.parametrize(
    "text", ["redacted-by-litellm", "Find the ... (litellm_truncated skipped 9 chars)"]
)
def test_a_redacted_or_cut_prompt_gives_its_usage_and_no_break(text):
    log = [{**body, "messages": [user(text)], "tools": None} for body in LOG]
    result = pycontext.analyze(shaped(exports.litellm, log))
    assert (result.tokens.total, result.cache.hit_tokens) == (8800, 128 * 28)
    assert result.tokens.unseen > 8500
    assert (result.breaks, result.exact, result.reported.simulated_hit_rate) == ([], False, None)
    assert pycontext.analyze(log).from_usage is None  # Elsewhere they are only words.


def test_a_cut_is_found_wherever_it_stands():
    for at in range(130):
        text = "l" * at + "litellm_truncated" + "d" * 100
        log = [{**LOG[0], "messages": [user(text)], "tools": None}]
        assert pycontext.analyze(shaped(exports.litellm, log)).from_usage is not None


def test_usage_alone_is_read_but_never_in_place_of_a_request_under_another_name():
    alone = {
        "timestamp": 1,
        "model": "gpt-4o",
        "usage": {"prompt_tokens": 50, "completion_tokens": 1},
    }
    result = pycontext.analyze([alone])
    assert (result.tokens.unseen, result.misses.unknown, result.advice) == (50, 50, [])
    with pytest.raises(
        InputError, match=r"keys are timestamp, model, usage, call. Try --request-field call\.sent"
    ):
        pycontext.analyze([alone | {"call": {"sent": LOG[0]}}])


def test_nested_spans_are_one_call_with_the_prompt_of_either():
    inner = exports.span(2, {"gen_ai.operation.name": "chat"}, parent_span_id="between")
    between = {
        "trace_id": "t",
        "span_id": "between",
        "parent_span_id": "outer",
        "name": "",
        "attributes": {},
    }
    outer = exports.gen_ai(2, LOG[2]) | {"span_id": "outer", "parent_span_id": "s9"}
    whole = exports.span(9, {"gen_ai.operation.name": "invoke_agent"})
    failed = exports.span(3, {}, status={"code": 2}) | {
        "attributes": {"gen_ai.operation.name": "chat"}
    }
    for spans in (
        [inner, between, outer, whole, failed],
        [failed, whole, outer, between, inner, inner],
    ):
        result = pycontext.analyze(spans)
        assert (result.requests, result.skipped, result.tokens.total, result.tokens.unseen) == (
            1,
            0,
            800,
            0,
        )


def test_a_span_that_lacks_much_of_its_prompt_is_not_scaled_up():
    spans = [exports.gen_ai(100 + n, body) for n, body in enumerate(LOG)]
    result = pycontext.analyze(spans)
    assert (result.breaks, result.from_usage.requests) == ([], 8)
    assert result.tokens.unseen > 0.9 * result.tokens.total


def test_markers_that_a_tracer_dropped_are_not_called_missing():
    long = {"role": "system", "content": "Weigh each load twice. " * 400}
    log = [
        {**agent(n), "model": "claude-sonnet-4-6", "messages": [long, user(f"Load {n}?")]}
        for n in range(4)
    ]
    spans = [exports.gen_ai(10 + n, record) for n, record in enumerate(log)]
    assert pycontext.analyze(spans).breaks == []
    for span in spans:
        span["attributes"]["gen_ai.usage.cache_read.input_tokens"] = 0
    assert [fault.cause for fault in pycontext.analyze(spans).breaks] == ["breakpoint"]


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        (
            {
                "input": 76,
                "input_cache_read": 1024,
                "input_cache_creation": 9,
                "output": 3,
                "total": 1112,
            },
            1109,
        ),
        ({"input": 1100, "cache_read_input_tokens": 1024, "output": 3, "total": 1103}, 1100),
        ({"input": 76, "cache_read_input_tokens": 1024, "output": 3, "total": 79}, 1100),
    ],
)
def test_langfuse_usage_by_each_rule(details, expected):
    reported = pycontext.analyze(exports.langfuse(0, LOG[0]) | {"usage_details": details}).reported
    assert (reported.prompt_tokens, reported.cached_tokens) == (expected, 1024)


def test_a_long_bedrock_body_is_taken_from_its_file_if_that_was_given(tmp_path):
    record = exports.bedrock(1, LOG[1])
    body = record["input"].pop("inputBodyJson")
    record["input"]["inputBodyS3Path"] = "s3://bucket/logs/data/b1_input.json.gz"
    write(tmp_path / "log.json", [record, {**exports.bedrock(2, body), "errorCode": "Throttled"}])
    assert pycontext.analyze(tmp_path).tokens.unseen == 600
    (tmp_path / "data").mkdir()
    (tmp_path / "data/b1_input.json.gz").write_bytes(gzip.compress(json.dumps(body).encode()))
    result = pycontext.analyze(tmp_path)
    assert (result.requests, result.tokens.total, result.tokens.unseen) == (1, 600, 0)


def test_batches_are_joined_by_id_and_cost_half(tmp_path, rows_of):
    log = [{**body, "model": "gpt-4o"} for body in LOG[:3]]
    write(tmp_path / "may_in.jsonl", shaped(exports.batch, log))
    failed = {"custom_id": "r1", "response": None, "error": {"code": "x"}}
    write(tmp_path / "may_out.jsonl", [exports.batch_result(2), failed, exports.batch_result(0)])
    write(tmp_path / "june_in.jsonl", [{"custom_id": "r0", "params": dialects.anthropic(log[0])}])
    message = {"usage": {"input_tokens": 5, "cache_read_input_tokens": 300}}
    write(tmp_path / "june_out.jsonl", [{"custom_id": "r0", "result": {"message": message}}])
    assert [(row["line"], row["total"]) for row in rows_of(tmp_path)] == [
        (1, 305),
        (1, 400),
        (3, 800),
    ]
    assert pycontext.analyze(tmp_path / "may_out.jsonl").tokens.unseen == 1200
    whole = pycontext.analyze(log).cost.paid
    assert pycontext.analyze(tmp_path / "may_in.jsonl").cost.paid == pytest.approx(whole / 2)


def test_whole_conversations(model):
    whole = agent(3)
    calls = [{**whole, "messages": whole["messages"][:end]} for end in (2, 4, 6)]
    expanded = pycontext.analyze(whole, model=model, input_format="conversations")
    assert expanded.tokens == pycontext.analyze(calls, model=model).tokens
    assert pycontext.analyze(whole).requests == 1
    turns = [
        ("human", "Hi"),
        ("function_call", '{"name": "read", "arguments": {}}'),
        ("observation", "x"),
        ("gpt", "So."),
    ]
    shared = {
        "system": "Help.",
        "conversations": [{"from": who, "value": text} for who, text in turns],
    }
    result = pycontext.analyze([shared, {"conversations": []}], max_skipped=1)
    assert (result.requests, result.skipped, result.tools[0].calls) == (2, 1, 1)


def test_completions_as_text_or_ids(model, rows_of):
    from tests.twins.counting import load

    texts = [f"{'The tide is low. ' * 40}{end}" for end in ("Now?", "Later?")]
    ids = [load(model).encode(text) for text in texts]
    as_text = rows_of([{"model": "m", "prompt": prompt} for prompt in texts], model=model)
    as_ids = rows_of([{"model": "m", "prompt": prompt} for prompt in ids])
    assert as_text == as_ids
    assert (as_ids[1]["total"], as_ids[1]["exact"], as_ids[1]["hit_tokens"] > 0) == (
        len(ids[1]),
        True,
        True,
    )
    with pytest.raises(InputError, match="not one text"):
        pycontext.analyze({"model": "m", "prompt": texts})


def damaged(draw, value):
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[key] = damaged(draw, value[key])
        return value
    return draw(
        st.sampled_from([None, 0, -1.5, "", "[1", "{}", [], [[]], [None], {}, {"a": 1}, True])
    )


@settings(max_examples=150)
@given(st.data())
def test_an_odd_record_costs_no_other(data):
    logs = [shaped(shape, LOG[:3]) for shape in (*SHAPES, exports.batch)]
    records = data.draw(
        st.sampled_from([*logs, exports.claude_code("s", LOG[3]), exports.codex("s", LOG[3])])
    )
    result = pycontext.analyze(
        [*records, damaged(data.draw, records[-2])], replay=False, max_skipped=1
    )
    assert result.requests in (3, 4)
    assert not any("unreadable" in skipped.reason for skipped in result.skipped_lines)


def test_a_call_within_a_tool_within_a_call_is_another_call():
    tool = exports.span(1, {"gen_ai.operation.name": "execute_tool"}, parent_span_id="s0")
    inner = exports.span(2, {"gen_ai.operation.name": "acompletion"}, parent_span_id="s1")
    assert pycontext.analyze([exports.gen_ai(0, LOG[0]), tool, inner]).tokens.total == 400 + 800


def test_a_body_that_its_logger_cut_gives_no_break():
    def cut(number):
        text = f"Weigh it. [{7000 + number} chars truncated]"
        body = {"messages": [{"role": "system", "content": text}, *agent(number)["messages"][1:]]}
        return {"request": body, "prompt_tokens": 90_000, "cached_tokens": 80_000}

    result = pycontext.analyze([cut(number) for number in range(4)])
    assert (result.breaks, result.cache.hit_tokens) == ([], 320_000)


def test_cloudwatch_puts_a_time_ahead_of_each_record(tmp_path):
    lines = (
        f"2026-12-01T09:00:00.000Z {json.dumps(record)}\n" for record in shaped(exports.bedrock)
    )
    (tmp_path / "000000").write_text("".join(lines))
    assert pycontext.analyze(tmp_path / "000000").requests == len(LOG)
