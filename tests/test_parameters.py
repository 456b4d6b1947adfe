"""A default that is spelt out changes nothing, and any other value does."""

import pytest

from tests.test_hosted import LONG, MARK, TOOL, analyze, claude, gpt, text
from tests.traffic import assistant, system, user

POINT = {"cachePoint": {"type": "default"}}
ADAPTIVE = {"thinking": {"type": "adaptive"}}


def effort(level):
    return {"output_config": {"effort": level}}


def converse(*turns):
    messages = [{**turn, "content": [{"text": turn["content"]}, POINT]} for turn in turns]
    return {"system": [{"text": LONG}], "messages": messages}


def broken_paths(build, before, after):
    first, second = build(user("Tide?")), build(user("Tide?"), assistant("Low."), user("Later?"))
    result = analyze(first | before, second | after, replay=False)
    assert {found.cause for found in result.breaks} <= {"parameter-change"}
    assert bool(result.cache.hit_tokens) != bool(result.breaks)
    return [found.path for found in result.breaks]


@pytest.mark.parametrize(
    ("model", "fields", "path"),
    [
        ("claude-opus-5-5", effort("medium") | ADAPTIVE, None),
        ("claude-haiku-5-5", effort("medium") | ADAPTIVE, None),
        ("claude-haiku-5-5", effort("high"), "output_config.effort"),
        ("claude-sonnet-5-5", effort("high") | ADAPTIVE, None),
        ("claude-sonnet-5-5", effort("medium"), "output_config.effort"),
        ("claude-fable-5-1", {"thinking": {"type": "adaptive", "display": "summarized"}}, None),
        ("claude-sonnet-5", {"thinking": {"type": "disabled"}}, "thinking"),
        ("claude-opus-4-8", {"thinking": {"type": "disabled"}}, None),
        ("claude-opus-4-8", ADAPTIVE, "thinking"),
        (
            "claude-opus-5",
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": False}},
            None,
        ),
        (
            "claude-opus-5",
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
            "tool_choice",
        ),
    ],
)
@pytest.mark.parametrize("is_converse", [False, True])
def test_claude(model, fields, path, is_converse):
    if is_converse:
        base, field = {"modelId": f"us.anthropic.{model}-v1:0"}, "additionalModelRequestFields"
        found = broken_paths(converse, base, base | {field: fields})
        assert found == ([f"{field}.{path}"] if path else [])
    else:
        base = {"model": model, **MARK}
        assert broken_paths(claude, base, base | fields) == ([path] if path else [])


@pytest.mark.parametrize(("choice", "paths"), [("auto", []), ("any", ["tool_choice"])])
def test_the_tool_choice_of_converse(choice, paths):
    base = {"modelId": "anthropic.claude-sonnet-4-6", "toolConfig": {"tools": [{"toolSpec": TOOL}]}}
    named = base | {"toolConfig": base["toolConfig"] | {"toolChoice": {choice: {}}}}
    assert broken_paths(converse, base, named) == paths


@pytest.mark.parametrize(
    ("model", "field", "default", "other"),
    [
        ("anthropic/claude-opus-5-5", "reasoning_effort", "medium", "high"),
        ("anthropic/claude-opus-5", "reasoning_effort", "high", "none"),
        ("anthropic/claude-sonnet-4-6", "reasoning_effort", "none", "high"),
        ("anthropic/claude-sonnet-4-6", "tool_choice", "auto", "required"),
        ("anthropic/claude-sonnet-4-6", "parallel_tool_calls", True, False),
        ("o3", "reasoning_effort", "medium", "low"),
        ("gpt-5-mini", "reasoning_effort", "medium", "minimal"),
        ("gpt-5-pro", "reasoning", {"effort": "high"}, {"effort": "medium"}),
        ("gpt-5.1", "reasoning_effort", "none", "medium"),
        ("gpt-5.2-codex", "reasoning", {"effort": "medium"}, {"effort": "high"}),
        ("gpt-5.4-mini", "reasoning", {"effort": "none", "summary": "auto"}, {"effort": "low"}),
        ("gpt-5.6-sol", "reasoning_effort", "medium", "none"),
        ("gpt-5.6-sol", "service_tier", "default", "flex"),
        ("gpt-4o", "service_tier", "auto", "priority"),
        ("gpt-4o", "parallel_tool_calls", True, False),
        ("gpt-4o", "response_format", {"type": "text"}, {"type": "json_object"}),
    ],
)
def test_the_chat_shape(model, field, default, other):
    base = {"model": model} | (MARK if "claude" in model else {})
    assert broken_paths(gpt, base, base | {field: default}) == []
    (path,) = broken_paths(gpt, base, base | {field: other})
    assert path.startswith(field)


def test_fast_and_priority_are_one_tier():
    assert broken_paths(gpt, {"service_tier": "fast"}, {"service_tier": "priority"}) == []


def test_a_default_is_not_blamed_beside_a_real_change():
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    named = {"tool_choice": {"type": "auto"}, **effort("high"), **thinking}
    assert broken_paths(claude, MARK, MARK | named) == ["thinking"]


def sections_hit(result):
    """Of two requests whose tools and system prompts are about as long."""
    return round(4 * result.cache.hit_tokens / result.tokens.total)


def test_a_system_message_within_the_history_counts_among_the_messages():
    def build(*turns):
        return claude(turns[0], system([text("Be brief.", **MARK)]), *turns[1:])

    assert broken_paths(build, {}, effort("low")) == ["output_config.effort"]


SOURCE = {"type": "text", "media_type": "text/plain", "data": "High water is at noon."}
CITED = {"citations": {"enabled": True}}


@pytest.mark.parametrize(
    ("block", "paths"),
    [
        ({"type": "document", "source": SOURCE, **CITED}, ["citations"]),
        ({"type": "document", "source": SOURCE, "citations": {"enabled": False}}, []),
        ({"type": "search_result", "content": [text("Noon.")], **CITED}, ["citations"]),
        ({"document": {"source": {"text": "Noon."}, **CITED}}, ["citations"]),
    ],
)
@pytest.mark.parametrize("history", [[], [user("Tide?"), assistant("Low.")]])
def test_citations_lose_the_system_prompt_and_keep_the_tools(block, paths, history):
    head = {"system": [text(LONG, **MARK)], "tools": [TOOL | MARK]}
    first = claude(user("Tide?"), **head)
    result = analyze(first, claude(*history, user([block]), **head), replay=False)
    assert [found.path for found in result.breaks] == paths
    assert sections_hit(result) == (1 if paths else 2)


def test_web_search_keeps_the_other_tools_wherever_it_stands():
    search = {"type": "web_search_20250305", "name": "web_search"}
    first = claude(user("Tide?"), system=[text(LONG, **MARK)], tools=[TOOL | MARK])
    result = analyze(first, first | {"tools": [search, TOOL | MARK]}, replay=False)
    assert [found.cause for found in result.breaks] == ["tool-change"]
    assert sections_hit(result) == 1
