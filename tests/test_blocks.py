"""All that the model reads in a body is counted, and nothing else."""

import base64
import json
import random
import re

import pytest

import pycontext
from pycontext.shapes import shape_of
from tests import dialects
from tests.traffic import agent_log, assistant, prose, user

WORDS = prose(random.Random(0), 400)


def text(words):
    return {"type": "text", "text": words}


def in_base64(words):
    return base64.b64encode(words.encode()).decode()


def said(block):
    return {"messages": [user("Hi"), assistant([block])]}


def item(kind, **fields):
    return {"input": [user("Hi"), {"type": kind, **fields}]}


def part(**fields):
    return {"contents": [{"role": "user", "parts": [fields]}]}


def document(source, **fields):
    return {"type": "document", "source": source, **fields}


def tool(words, name="f"):
    return {"type": "function", "name": name, "description": words}


def count(body, **options):
    return pycontext.count({"model": "m", **body}, **options)


PLAIN, PDF = {"type": "text", "data": "a"}, {"type": "url", "url": "https://example.com/a.pdf"}
READ = {
    "title": lambda w: said(document(PLAIN, title=w)),
    "context of a PDF": lambda w: said(document(PDF, context=w)),
    "document of blocks": lambda w: said(document({"type": "content", "content": [text(w)]})),
    "server call": lambda w: said({"type": "server_tool_use", "input": {"query": w}}),
    "server result": lambda w: said({"type": "code_tool_result", "content": {"stdout": w}}),
    "fetched page": lambda w: said(
        {
            "type": "web_fetch_tool_result",
            "content": {"content": document({"type": "text", "data": w})},
        }
    ),
    "MCP result": lambda w: said({"type": "mcp_tool_result", "content": [text(w)]}),
    "summary": lambda w: said({"type": "compaction", "content": w}),
    "added tool": lambda w: said({"type": "tool_addition", "tool": {"definition": tool(w)}}),
    "loaded tool": lambda w: (
        said({"type": "tool_reference", "tool_name": "f"})
        | {"tools": [tool(w) | {"defer_loading": True}]}
    ),
    "refusal": lambda w: {"messages": [{"role": "assistant", "refusal": w}]},
    "custom call": lambda w: {
        "messages": [{"role": "assistant", "tool_calls": [{"custom": {"name": "f", "input": w}}]}]
    },
    "text file": lambda w: said(
        {"type": "input_file", "file_data": f"data:text/plain;base64,{in_base64(w)}"}
    ),
    "shell call": lambda w: item("shell_call", call_id="1", action={"commands": [w]}),
    "shell output": lambda w: item("shell_call_output", call_id="1", output=[{"stdout": w}]),
    "patch": lambda w: item("apply_patch_call", call_id="1", operation={"diff": w}),
    "MCP call": lambda w: item("mcp_call", id="1", arguments="{}", output=w),
    "found tools": lambda w: item("tool_search_output", call_id="1", tools=[tool(w)]),
    "additional tools": lambda w: item("additional_tools", role="developer", tools=[tool(w)]),
    "guarded": lambda w: said({"guardContent": {"text": {"text": w}}}),
    "cited answer": lambda w: said({"citationsContent": {"content": [{"text": w}]}}),
    "search result": lambda w: said({"search_result": {"content": [{"text": w}]}}),
    "Converse file": lambda w: said(
        {"document": {"format": "md", "source": {"bytes": in_base64(w)}}}
    ),
    "Converse text": lambda w: said({"document": {"source": {"text": w}}}),
    "code": lambda w: part(executableCode={"code": w}),
    "inline text": lambda w: part(inlineData={"mimeType": "text/csv", "data": in_base64(w)}),
}
UNREAD = {
    "cited text": lambda w: said(text("a") | {"citations": [{"cited_text": w}]}),
    "cited source": lambda w: said(
        {"citationsContent": {"citations": [{"sourceContent": [{"text": w}]}]}}
    ),
    "reasoning summary": lambda w: item("reasoning", id="1", summary=[text(w)]),
    "before a summary": lambda w: {
        "messages": [user(w), assistant([text(w), {"type": "compaction", "content": "a"}])]
    },
    "before an item": lambda w: {
        "input": [user(w), assistant(w), {"type": "compaction", "id": "1"}]
    },
}


def added_by_words(make, **options):
    return count(make(WORDS), **options).tokens.total - count(make("a"), **options).tokens.total


@pytest.mark.parametrize("name", READ)
def test_text_is_counted_once_wherever_it_stands(name, model):
    for options in ({}, {"model": model}):
        usual = added_by_words(lambda words: said(text(words)), **options)
        assert added_by_words(READ[name], **options) == pytest.approx(usual, rel=0.1)


@pytest.mark.parametrize("name", UNREAD)
def test_text_that_the_model_does_not_read_is_free(name):
    assert added_by_words(UNREAD[name]) == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda w: {"messages": [user(w), assistant([{"type": "compaction", "content": None}])]},
        lambda w: {"system": w, **said({"type": "compaction", "content": "a"})},
        lambda w: {"input": [user(w), {"type": "compaction", "id": "1"}]},
    ],
    ids=["failed", "system prompt", "kept by the compact endpoint"],
)
def test_what_a_compaction_leaves(make):
    assert added_by_words(make) > 400


def test_a_file_that_is_not_utf8_is_media():
    data = base64.b64encode(WORDS.encode("utf-16")).decode()
    assert count(part(inlineData={"mimeType": "text/plain", "data": data})).tokens.total < 30


def test_a_break_after_a_compaction_has_its_logged_path():
    start = [user("Hi"), assistant("Yes"), user("Go")]
    start += [assistant([{"type": "compaction", "content": WORDS}]), user("On"), assistant("Ok")]
    edited = [*start, user("new " + WORDS), assistant("Done"), user("Next")]
    log = [{"messages": messages} for messages in ([*start, user("old " + WORDS)], edited)]
    assert [found.path for found in pycontext.analyze(log).breaks] == ["messages[6].content"]


def test_added_tools_are_tools_and_leave_the_prefix_alone():
    def added(name):
        return {"type": "additional_tools", "role": "developer", "tools": [tool(WORDS, name)]}

    first = [added("f"), user(WORDS * 3)]
    second = [*first, assistant("Yes"), added("g"), user("Go")]
    result = count({"input": second})
    assert [cost.name for cost in result.tools] == ["f", "g"]
    assert (result.tokens.system, result.marginal.system, result.marginal.tool_results) == (0, 0, 0)
    assert result.marginal.tools == pytest.approx(result.tokens.tools, rel=0.02)
    log = [{"model": "gpt-4.1", "input": items} for items in (first, second)]
    assert pycontext.analyze(log).breaks == []
    log[1]["input"][0] = added("h")
    assert [found.cause for found in pycontext.analyze(log).breaks] == ["tool-change"]


def test_converse_in_snake_case_is_converse():
    def in_snake_case(body):
        keys = r'"(modelId|tool[A-Z]\w+|inputSchema|cachePoint|reasoning[A-Z]\w+)":'
        lower = lambda key: re.sub("[A-Z]", r"_\g<0>", key[0]).lower()  # noqa: E731
        return json.loads(re.sub(keys, lower, json.dumps(body)))

    camel = [dialects.converse(record.get("request", record)) for record in agent_log()]
    for body in camel:
        body["modelId"] = "global.anthropic.claude-sonnet-5-5"
        body["messages"][-1]["content"].append({"cachePoint": {"type": "default"}})
    snake = [in_snake_case(body) for body in camel]
    one, other = pycontext.analyze(camel), pycontext.analyze(snake)
    assert one.cache.hit_tokens == other.cache.hit_tokens > 0
    assert one.tokens.tool_results == other.tokens.tool_results > 0
    assert shape_of(snake[0]).tools(snake[0]) == snake[0]["tool_config"]["tools"]
