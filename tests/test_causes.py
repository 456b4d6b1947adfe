"""A break is named by what changed, and not by what looks suspicious."""

import json
import random

import pytest

import pycontext
from pycontext.findings import text_changes
from tests import dialects, planting
from tests.recordings import session_requests
from tests.traffic import agent_log, assistant, conversation, prose, requests_of, system, user

HANDBOOK = "Opened 2024-01-05 10:00 under licence 7f3a9c1e.\n" + prose(random.Random(0), 500)
CHAT = conversation(random.Random(1), [], 7)


def causes(log, **options):
    result = pycontext.analyze(log, block_size=16, **options)
    assert sum(found.lost_tokens for found in result.breaks) == result.misses.break_
    return [(found.cause, found.path) for found in result.breaks]


def chat_with(lines):
    return [
        {"messages": [system(f"{line} Be kind. {HANDBOOK}"), *r["messages"]]}
        for line, r in zip(lines, requests_of(CHAT), strict=False)
    ]


def questions_with(lines):
    return [
        {"messages": [system(f"{line} Be kind. {HANDBOOK}"), user(f"Question {n}?")]}
        for n, line in enumerate(lines)
    ]


@pytest.mark.parametrize("log", [chat_with, questions_with])
@pytest.mark.parametrize(
    ("cause", "lines"),
    [
        (
            "timestamp",
            ["Now: 2026-03-09T23:59:58.120+01:00.", "Now: 2026-03-10T00:00:03.005+01:00."],
        ),
        ("timestamp", ["Today is Friday, May 29, 2026.", "Today is Saturday, May 30, 2026."]),
        ("timestamp", ["It is 9:59 PM.", "It is 10:04 PM."]),
        ("timestamp", ["Date: 31.12.2026", "Date: 01.01.2027"]),
        ("timestamp", ["Tue Mar  3 09:00:01 UTC 2026", "Tue Mar  3 09:00:41 UTC 2026"]),
        ("timestamp", ["t=1798000000.25", "t=1798000004.5"]),
        ("timestamp", ["Last seen 2 minutes ago.", "Last seen 14 minutes ago."]),
        ("timestamp", ["今天是2026年3月9日。", "今天是2026年3月10日。"]),
        (
            "identifier",
            [
                "Run 0b9e4c1a-7d52-4f0e-9a3b-11c2d3e4f5a6.",
                "Run 9c1e4c1a-0000-4f0e-9a3b-aac2d3e4f5a6.",
            ],
        ),
        ("identifier", ["[req_8Hx2kLq9]", "[req_Zp04mmTa]"]),
        ("identifier", ["Customer number: 48213.", "Customer number: 90177."]),
        ("identifier", ['{"sessionId": "quiet-otter"}', '{"sessionId": "brave-heron"}']),
        ("identifier", ["sig=4a1f9;", "sig=c07be;"]),
        ("counter", ["Step 9 of 30.", "Step 10 of 30."]),
        ("counter", ["Tokens remaining: 181,204.", "Tokens remaining: 179,950."]),
        ("counter", ["Request #41.", "Request #42."]),
        ("whitespace", ["Rules:\nOne.\nTwo.", "Rules:\r\nOne.\r\nTwo."]),
        ("whitespace", ["Rules:", "\n  Rules: "]),
        ("unicode", ["Caf\u00e9 rules.", "Cafe\u0301 rules."]),
        ("unicode", ["Don't guess.", "Don\u2019t guess."]),
        ("unicode", ["Be brief.", "\ufeffBe\u00a0brief."]),
        ("unicode", ['{"city": "Z\u00fcrich"}', '{"city": "Z\\u00fcrich"}']),
        ("key-order", ['{"plan": "gold", "seats": 4}', '{"seats": 4, "plan": "gold"}']),
    ],
)
def test_changes_of_text(log, cause, lines):
    assert causes(log(lines)) == [(cause, "messages[0].content")]


@pytest.mark.parametrize("log", [chat_with, questions_with])
@pytest.mark.parametrize(
    "lines",
    [
        ["Hello.", "Hello. Never quote a price."],
        ["Refund within 30 days.", "Refund within 14 days."],
        ["Be formal.", "Since 2026-03-09 10:00 we are casual."],
        [
            "Answer in French, and at length, whatever the customer says.",
            "Keep it short and use the customer's own language at all times.",
        ],
    ],
)
def test_a_change_to_what_was_stable_is_an_edit(log, lines):
    assert causes(log([lines[0]] * 3 + [lines[1]] * 3)) == [("system-edit", "messages[0].content")]


@pytest.mark.parametrize("log", [chat_with, questions_with])
def test_text_that_changes_every_time_is_in_the_wrong_order(log):
    memories = [f"Memories: {prose(random.Random(n), 30)}" for n in range(10, 16)]
    assert causes(log(memories)) == [("content-order", "messages[0].content")]


def test_a_name_ahead_of_shared_instructions():
    assert causes(questions_with([f"You help {name}." for name in ("Ada", "Bo", "Cy", "Di")])) == [
        ("content-order", "messages[0].content")
    ]


def test_retrieved_text_ahead_of_the_history():
    log = [
        {"messages": [system(HANDBOOK), user(prose(random.Random(n), 90)), *r["messages"]]}
        for n, r in enumerate(requests_of(CHAT), 10)
    ]
    assert causes(log) == [("content-order", "messages[1].content")]


def test_a_long_reminder_that_stays_last():
    log = [{"messages": [*r["messages"], user(HANDBOOK)]} for r in requests_of(CHAT)]
    assert [cause for cause, _ in causes(log)] == ["content-order"]


@pytest.mark.parametrize("kept", [4, 5])
@pytest.mark.parametrize("summary", [[], [user("Earlier, the customer asked about tides.")]])
def test_dropped_history(kept, summary):
    log = [{"messages": [system(HANDBOOK), *r["messages"]]} for r in requests_of(CHAT)]
    log[-1]["messages"][1:-kept] = summary
    assert causes(log) == [("history-truncated", "messages[1]")]


def test_an_edit_that_moves_down_the_history_is_one_break():
    log = agent_log(conversations=1, turns=12)
    for request in log:
        for message in [m for m in request["messages"] if m["role"] == "tool"][:-3]:
            message["content"] = "[masked]"
    (found,) = pycontext.analyze(log).breaks
    assert (found.cause, found.places) == ("history-edited", found.requests)
    assert found.requests > 2


@pytest.mark.parametrize(
    ("cause", "options"),
    [("whitespace", {"separators": (",", ":")}), ("key-order", {"sort_keys": True})],
)
def test_arguments_that_are_serialised_again(cause, options):
    log = agent_log(conversations=1)
    function = next(m for m in log[-1]["messages"] if "tool_calls" in m)["tool_calls"][0][
        "function"
    ]
    function["arguments"] = json.dumps(json.loads(function["arguments"]), **options)
    assert [name for name, _ in causes(log)] == [cause]


def test_reasoning_that_the_client_drops_or_the_template_does(model):
    log = agent_log(conversations=1, turns=6, reasoning=True)
    assert {cause for cause, _ in causes(log, model=model)} == {"template"}
    assert causes(log) == []
    del log[-1]["messages"][2]["reasoning_content"]
    assert causes(log) == [("reasoning-dropped", "messages[2].reasoning_content")]


def test_reasoning_that_is_sent_and_the_provider_drops_is_not_blamed_on_the_client():
    thought = {"type": "thinking", "thinking": "Read the handbook first. " * 40, "signature": "s"}
    call = {"type": "tool_use", "id": "t1", "name": "read", "input": {}}
    history = [
        user("What are the rules?"),
        {"role": "assistant", "content": [thought, call]},
        user([{"type": "tool_result", "tool_use_id": "t1", "content": HANDBOOK * 20}]),
    ]
    body = {"model": "claude-sonnet-4-5", "system": "Help.", "cache_control": {"type": "ephemeral"}}
    later = [*history, {"role": "assistant", "content": "Be kind."}, user("Thanks.")]
    (found,) = pycontext.analyze([{**body, "messages": one} for one in (history, later)]).breaks
    assert found.cause == "reasoning-dropped"
    assert found.fix.startswith("The provider drops")
    assert "\\x0" not in repr(found)


def test_a_reasoning_item_that_is_not_sent_back():
    log = list(map(dialects.responses, agent_log(conversations=1)))
    for request in log[1:-1]:
        request["input"].insert(1, {"type": "reasoning", "id": "rs_1", "encrypted_content": "x"})
    assert causes(log) == [("reasoning-dropped", "input[1]")]


def test_a_clock_in_a_tool_gets_the_fix_for_tools():
    log = agent_log(conversations=1)
    for number, request in enumerate(log):
        request["tools"][1]["function"]["description"] += f" Data as of 10:{number:02}."
    (found,) = pycontext.analyze(log).breaks
    assert (found.cause, found.path) == ("timestamp", "tools[1].function.description")
    assert "tool's definition" in found.fix


def test_a_marker_only_on_the_system_prompt():
    log = [dialects.anthropic({**r, "model": "claude-opus-5"}) for r in agent_log(conversations=1)]
    for request in log:
        request["system"][0]["cache_control"] = {"type": "ephemeral"}
    assert [cause for cause, _ in causes(log)] == ["breakpoint"]
    assert causes(log, cache="vllm") == []


def test_later_differences_are_hidden_by_the_first(model):
    log = planting.planted(
        agent_log(), planting.clock, planting.identifier, planting.shuffled_tools
    )
    (found,) = pycontext.analyze(log, model=model).breaks
    assert (found.cause, {hidden.cause for hidden in found.hidden}) == (
        "timestamp",
        {"identifier", "tool-order"},
    )


def test_diff_names_the_cause_too():
    assert pycontext.diff(*chat_with(["At 10:00.", "At 10:05."])).difference.cause == "timestamp"
    first, second = (
        {"messages": [user("a"), assistant("b"), user(q)]} for q in ("At 10:00?", "At 10:05?")
    )
    assert pycontext.diff(first, second).difference.cause is None


def test_the_labelled_logs(shared):
    folder = shared / "cases/logs"
    for name, label in json.loads((folder / "expected.json").read_text()).items():
        found = [(found.cause, found.path) for found in pycontext.analyze(folder / name).breaks]
        assert found == ([(label["cause"], label["path"])] if label["cause"] else []), name


@pytest.mark.full
@pytest.mark.parametrize("sessions", ["tau*", "mini_swe*"])
@pytest.mark.parametrize("counting", ["qwen3", "estimate"])
def test_faults_planted_in_real_transcripts(shared, qwen3, sessions, counting):
    requests = session_requests(shared, sessions)

    def analyze(*faults):
        result = pycontext.analyze(
            planting.planted(requests, *faults), model=qwen3 if counting == "qwen3" else None
        )
        uncached = result.tokens.total - result.cache.hit_tokens
        assert sum(vars(result.misses).values()) == uncached
        assert sum(found.lost_tokens for found in result.breaks) == result.misses.break_
        return result.breaks, uncached

    _, clean = analyze()
    for fault, cause in planting.CAUSES.items():
        if fault is planting.shuffled_tools and len(requests[0]["tools"]) == 1:
            continue
        breaks, uncached = analyze(fault)
        print(
            sessions,
            counting,
            cause,
            f"{breaks[0].lost_tokens / (uncached - clean) - 1:+.2%}",
            [(b.cause, b.path, b.requests) for b in breaks],
        )
        assert breaks[0].cause == cause
        assert breaks[0].lost_tokens == pytest.approx(uncached - clean, rel=0.03)
    assert analyze(*planting.CAUSES)[0][0].hidden


def test_a_name_is_per_request_text_however_long_each_conversation_lasts():
    def talk(name, seed):
        messages = [
            system(f"You help {name}. {HANDBOOK}"),
            *conversation(random.Random(seed), [], 5),
        ]
        return requests_of(messages)

    log = [request for seed, name in enumerate(["Ada", "Bo", "Cy"]) for request in talk(name, seed)]
    assert causes(log) == [("content-order", "messages[0].content")]


def test_a_fork_from_an_old_turn_is_no_break():
    log = agent_log(conversations=1, turns=9)
    fork = json.loads(json.dumps(log[4]))
    fork["messages"][len(log[3]["messages"])] = assistant("Another answer.")
    assert causes([*log, log[2], fork]) == []


def test_a_value_is_found_alike_whatever_its_digits():
    rng = random.Random(0)
    pieces = [*"0123456789 -:/.,Tzaf", "2027", "20", "17", "May ", " ago", "pm", "th", "123456"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=12))
        at = rng.randrange(len(text))
        found, plain = text_changes._value_at(text, at), text_changes._span_at(text, at)
        assert (found and (found.end - len(found.text), found.end, found.kind)) == plain


def test_a_dropped_reminder_is_not_grouped_with_an_edit_that_has_another_fix():
    turns = [one for n in range(5) for one in (user(f"{n}. {HANDBOOK}"), assistant(f"Yes, {n}."))]
    log = [{"messages": [system("Be kind."), *turns[: 2 * n + 1]]} for n in range(5)]
    log[1]["messages"][-1] = user(f"Mind the step, please. {turns[2]['content']}")
    log[4]["messages"][1] = user("Never mind that.")
    edits = [
        one for one in pycontext.analyze(log, block_size=1).breaks if one.cause == "history-edited"
    ]
    assert len(edits) == len({one.fix for one in edits}) == 2
