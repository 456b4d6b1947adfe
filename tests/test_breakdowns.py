"""Where the context goes, and the advice that follows from it."""

import json
import random

import pytest

import pycontext
from tests import dialects, planting
from tests.traffic import (
    agent_log,
    assistant,
    conversation,
    make_tools,
    prose,
    requests_of,
    system,
    user,
)

TOOLS = make_tools(random.Random(0), 3)
FIRST, SECOND, THIRD = (tool["function"]["name"] for tool in TOOLS)


def text(words, seed=0):
    return prose(random.Random(seed), words)


def use(name, result):
    call = {"id": "reused", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "reused", "content": result},
    ]


def loop(*uses):
    messages = [
        system("Help."),
        user("Go."),
        *(m for arguments in uses for m in use(*arguments)),
        assistant("Done."),
    ]
    return requests_of(messages, TOOLS)


def kinds(log, **options):
    return [advice.kind for advice in pycontext.analyze(log, **options).advice]


def test_conversations_are_followed_through_breaks_and_retries(model, rows_of):
    log = planting.planted(agent_log(conversations=3, turns=4), planting.clock)
    log.insert(5, log[4])
    rows = rows_of(log, model=model)
    assert [(row["conversation_id"], row["turn"]) for row in rows[3:8]] == [
        (1, 2),
        (2, 2),
        (2, 2),
        (3, 2),
        (1, 3),
    ]
    found = pycontext.analyze(log, model=model).conversations
    assert (found.count, [turn.conversations for turn in found.by_turn]) == (3, [3] * 5)
    for costly in found.costliest:
        own = [row for row in rows if row["conversation_id"] == costly.id]
        assert costly.amplification == sum(row["total"] for row in own) / own[-1]["total"]
        assert [turn.tool_results for turn in costly.turns] == list(
            {row["turn"]: row["tool_results"] for row in own}.values()
        )


def test_the_turn_at_which_results_overtake_definitions():
    log = loop((FIRST, "ok"), (FIRST, text(2000)), (FIRST, "ok"))
    assert pycontext.analyze(log).conversations.results_overtake_at == 3
    assert pycontext.analyze(log[:2]).conversations.results_overtake_at is None


@pytest.mark.parametrize("dialect", [dict, dialects.anthropic, dialects.responses])
def test_each_call_and_result_counts_once(model, dialect):
    log = list(
        map(
            dialect,
            loop(
                (FIRST, "<call>" * 30),
                (SECOND, "Error: no"),
                (FIRST, "<call>" * 10),
                (SECOND + "s", "?"),
            ),
        )
    )
    result = pycontext.analyze([*log, log[-1]], model=model)
    tools = {tool.name: tool for tool in result.tools}
    assert [(tools[name].calls, tools[name].errors) for name in (FIRST, SECOND, THIRD)] == [
        (2, 0),
        (1, 1),
        (0, 0),
    ]
    assert (tools[FIRST].mean_result_tokens, tools[FIRST].largest_result_tokens) == (20, 30)
    assert sum(tool.definition_tokens for tool in result.tools) == result.tokens.tools
    assert [vars(tool) for tool in result.unknown_tools] == [
        {"name": SECOND + "s", "calls": 1, "nearest": SECOND}
    ]


def test_a_call_in_a_response_counts_once_too():
    requests = loop((FIRST, "ok"), (SECOND, "ok"))[:2]
    log = [
        {"request": r, "response": {"choices": [{"message": use(name, "")[0]}]}}
        for r, name in zip(requests, (FIRST, SECOND), strict=True)
    ]
    assert {tool.name: tool.calls for tool in pycontext.analyze(log).tools} == {
        FIRST: 1,
        SECOND: 1,
        THIRD: 0,
    }


def test_documents_are_only_what_is_marked_or_named(model):
    def documents(log, **options):
        found = pycontext.analyze(log, model=model, **options).documents.tokens
        return found.conversation, found.tool_results

    block = {"type": "document", "source": {"type": "text", "data": "<call>" * 9}}
    assert documents({"messages": [user([block])]}) == (9, 0)
    searched = loop((FIRST, "<call>" * 7), (SECOND, "<call>"))[-1]
    assert (documents(searched), documents(searched, document_tools=[FIRST])) == ((0, 0), (0, 7))
    tagged = {
        "messages": [user("<think><doc id=1>" + "<call>" * 50 + "</doc><think><docs>a</docs>")]
    }
    assert 50 < documents(tagged, document_tags=["doc"])[0] < 65


def deployed(at, change):
    log = [
        {"time": 1_798_000_000 + 60 * n, **r}
        for n, r in enumerate(agent_log(conversations=4, turns=7))
    ]
    for request in log[at:]:
        change(request)
    return log


def new_prompt(request):
    request["messages"][0]["content"] = "Never quote a price. " + request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("change", "changed"), [(new_prompt, "system"), (lambda r: r["tools"].pop(0), "tools")]
)
def test_a_deployment_and_its_spike(model, change, changed):
    result = pycontext.analyze(deployed(16, change), model=model)
    (found,) = result.timeline.deployments
    assert (found.line, found.time, found.changed) == (17, "2026-12-23T04:42:40Z", changed)
    assert (found.lost_tokens, found.interrupted_conversations) == (result.misses.break_, 4)
    assert 0 < found.avoidable_tokens < found.lost_tokens
    assert "roll-out-gradually" in [advice.kind for advice in result.advice]
    periods = result.timeline.periods
    assert (sum(p.hit_tokens for p in periods), sum(p.requests for p in periods)) == (
        result.cache.hit_tokens,
        32,
    )


def test_a_roll_out_that_interrupts_nobody_needs_no_advice():
    old, new = agent_log(conversations=6)[:6], agent_log(conversations=6)[:6]
    list(map(new_prompt, new))
    result = pycontext.analyze(old[:3] + new[3:])
    assert [deployment.avoidable_tokens for deployment in result.timeline.deployments] == [0]
    assert "roll-out-gradually" not in [advice.kind for advice in result.advice]


def test_a_clock_is_no_deployment():
    assert (
        pycontext.analyze(planting.planted(agent_log(), planting.clock)).timeline.deployments == []
    )


def test_groups():
    log = [
        {"team": {"name": "ab"[n % 2]}, "request": {**r, "user": n % 3 or None}}
        for n, r in enumerate(agent_log())
    ]
    result = pycontext.analyze(log, group_by=["team.name", "user", "request.user", "absent"])
    counts = {
        field: {g.value: g.requests for g in groups} for field, groups in result.groups.items()
    }
    users = {None: 8, "1": 8, "2": 8}
    assert counts == {
        "team.name": {"a": 12, "b": 12},
        "user": users,
        "request.user": users,
        "absent": {None: 24},
    }
    assert sum(group.hit_tokens for group in result.groups["user"]) == result.cache.hit_tokens
    assert "no_such_field" in [note.kind for note in result.notes]


def test_the_cache_comes_first_when_it_is_under_seventy_percent():
    healthy = agent_log(turns=9)
    assert kinds(planting.planted(healthy, planting.clock))[0] == "fix-cache"
    assert "fix-cache" not in kinds(healthy)
    assert kinds([{"messages": [user(text(500, n))]} for n in range(5)]) == ["little-reuse"]


def test_advice_follows_what_dominates():
    results = loop(*((name, text(900, n)) for n, name in enumerate([FIRST, SECOND, THIRD] * 3)))
    assert kinds(results) == ["mask-results"]
    assert kinds(results, document_tools=[FIRST, SECOND, THIRD]) == ["summarise-documents"]
    assert kinds(requests_of(conversation(random.Random(0), [], 20))) == ["compact-history"]
    (advice,) = pycontext.analyze(loop(*[(FIRST, "ok")] * 8)).advice
    assert (advice.kind, "2 of 3 were never called" in advice.evidence) == ("trim-tools", True)


@pytest.mark.parametrize(
    ("result", "turns_since", "window", "advised"),
    [
        ("Traceback (most recent call last):", 2, 1000, True),
        (json.dumps({"returncode": 2}), 0, 1000, True),
        (json.dumps({"returncode": 0, "output": "error"}), 0, 1000, False),
        ("Error: no such file", 3, 1000, False),
        ("Error: no such file", 0, 100_000, False),
    ],
)
def test_recent_errors_near_the_window(result, turns_since, window, advised):
    request = loop((FIRST, text(900)), (FIRST, result), *[(FIRST, "ok")] * turns_since)[-1]
    assert ("mask-resolved" in kinds(request, rules={"m": {"context_window": window}})) == advised
