"""Every API's bodies give the same request, and its responses the same usage."""

import json
from itertools import cycle

import pytest

import pycontext
from tests import dialects
from tests.traffic import agent_log, user

DIALECTS = [dialects.anthropic, dialects.converse, dialects.gemini, dialects.responses]
LOG = agent_log(conversations=2, turns=7)


def figures(rows):
    keys = ("total", "system", "tools", "conversation", "tool_results", "hit_tokens", "path")
    return [[row[key] for key in keys] for row in rows]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_template_sees_the_same_conversation(model, rows_of, dialect):
    assert figures(rows_of(list(map(dialect, LOG)), model=model)) == figures(
        rows_of(LOG, model=model)
    )
    theirs, own = (pycontext.count(request, model=model) for request in (dialect(LOG[-1]), LOG[-1]))
    assert (theirs.marginal, theirs.tools, theirs.trimmed_tools) == (
        own.marginal,
        own.tools,
        own.trimmed_tools,
    )


def test_formats_can_be_mixed_in_one_log(model, rows_of):
    mixed = [dialect(request) for dialect, request in zip(cycle([dict, *DIALECTS]), LOG)]
    assert figures(rows_of(mixed, model=model)) == figures(rows_of(LOG, model=model))


@pytest.mark.parametrize(
    ("dialect", "paths"),
    [
        (
            dialects.anthropic,
            ["system[0].text", "messages[0].content[0].text", "tools[1].description"],
        ),
        (
            dialects.converse,
            [
                "system[0].text",
                "messages[0].content[0].text",
                "toolConfig.tools[1].toolSpec.description",
            ],
        ),
        (
            dialects.gemini,
            [
                "systemInstruction.parts[0].text",
                "contents[0].parts[0].text",
                "tools[0].functionDeclarations[1].description",
            ],
        ),
        (dialects.responses, ["instructions", "input[0].content", "tools[1].description"]),
    ],
)
def test_paths_are_those_of_the_body_as_logged(dialect, paths):
    def path_of(edit):
        log = agent_log(conversations=1)
        target = edit(log[-1])
        key = "content" if "content" in target else "description"
        target[key] = "Changed. " + target[key]
        return pycontext.analyze(list(map(dialect, log))).breaks[0].path

    edits = [
        lambda r: r["messages"][0],
        lambda r: r["messages"][1],
        lambda r: r["tools"][1]["function"],
    ]
    assert list(map(path_of, edits)) == paths


def chained(requests):
    """Each request sends only what is new since the last response."""
    whole = list(map(dialects.responses, requests))
    known = 0
    for number, (body, following) in enumerate(zip(whole, [*whole[1:], None], strict=True)):
        added = following["input"][len(body["input"]) :] if following else []
        output = [item for item in added if item.get("role") == "assistant" or "arguments" in item]
        request = {
            **body,
            "input": body["input"][known:],
            "previous_response_id": f"r{number - 1}" if number else None,
        }
        known = len(body["input"]) + len(output)
        yield {
            "time": number + 1,
            "request": request,
            "response": {"id": f"r{number}", "output": output},
        }


def test_response_chains_are_rebuilt_in_order_of_time(model, rows_of):
    requests = agent_log(conversations=1, turns=7)
    rows = rows_of(list(chained(requests))[::-1], model=model)
    assert [(row["total"], row["exact"]) for row in rows] == [
        (row["total"], True) for row in rows_of(requests, model=model)
    ]


def test_a_chain_without_its_start_is_partial(model):
    log = list(chained(agent_log(conversations=1)))[2:]
    for record in log:
        record["response"]["usage"] = {"input_tokens": 9000}
    result = pycontext.analyze(log, model=model)
    assert (result.exact, result.tokens.total, result.breaks) == (False, 9000 * len(log), [])
    assert result.tokens.unseen == result.misses.unknown > 0


ANTHROPIC = {
    "input_tokens": 100,
    "cache_read_input_tokens": 700,
    "cache_creation_input_tokens": 200,
}
OPENAI = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200},
}
BEDROCK = {"inputTokens": 100, "cacheReadInputTokens": 700, "cacheWriteInputTokens": 200}
GEMINI = {"promptTokenCount": 1000, "cachedContentTokenCount": 700}
ANTHROPIC_STREAM = [
    {"type": "message_start", "message": {"usage": {**ANTHROPIC, "input_tokens": 1}}},
    {"type": "message_delta", "usage": {"input_tokens": 100, "cache_read_input_tokens": None}},
]
RESPONSES = {
    "anthropic": {"usage": ANTHROPIC},
    "anthropic stream": ANTHROPIC_STREAM,
    "server-sent events": "".join(f"event: x\ndata: {json.dumps(e)}\n\n" for e in ANTHROPIC_STREAM)
    + "data: [DONE]",
    "server tools": {
        "usage": {**ANTHROPIC, "iterations": [{"type": "message", "input_tokens": 400}]}
    },
    "a gateway's two spellings": {"usage": {**ANTHROPIC, "prompt_tokens": 1000}},
    "responses": {"usage": OPENAI},
    "responses stream": [{"response": {"usage": None}}, {"response": {"usage": OPENAI}}],
    "converse": {"usage": BEDROCK},
    "converse stream": [{"messageStop": {}}, {"metadata": {"usage": BEDROCK}}],
    "gemini stream": [{"usageMetadata": {"promptTokenCount": 1000}}, {"usageMetadata": GEMINI}],
    "gemini sdk": {
        "usage_metadata": {"prompt_token_count": 1000, "cached_content_token_count": 700}
    },
    "deepseek": {"usage": {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 700}},
}


@pytest.mark.parametrize("name", RESPONSES)
def test_reported_prompt_tokens_include_the_cached(name):
    reported = pycontext.analyze(
        {"request": {"messages": [user("a")]}, "response": RESPONSES[name]}
    ).reported
    assert (reported.prompt_tokens, reported.cached_tokens) == (1000, 700)


def test_a_moving_marker_keeps_an_agent_cached():
    log = [
        dialects.with_moving_marker(dialects.anthropic({**r, "model": "claude-opus-4-8"}))
        for r in LOG
    ]
    result = pycontext.analyze(log)
    assert (result.cache.name, result.breaks) == ("anthropic", [])
    assert result.cache.hit_rate == pytest.approx(
        pycontext.analyze(log, cache="sglang").cache.hit_rate, abs=0.01
    )
