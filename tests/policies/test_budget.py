import json
import re
from dataclasses import replace

import pytest

import pycontext
from examples import agent_loop
from pycontext.policies import Budget, BudgetError, Keeper, Shares, Store, Triggers
from pycontext.policies.sizes import request_tokens
from tests.conftest import ROOT
from tests.policies.transcripts import agent, assert_valid, output, request, step
from tests.recordings import read_lines
from tests.traffic import assistant, user

ROOMY = Budget(100_000)
SIZE = request_tokens(agent(10))
CHAT = request(*([assistant(output(n)), user("Go on.")] for n in range(10)))
START = [step(n) for n in range(6)]


def acted(budget, body, **signals):
    actions = Keeper(budget).fit(body, **signals).actions
    return [(action.name, action.because[0].name) for action in actions]


def filled_to(share, body):
    return Budget(round(request_tokens(body) / share))


def with_share(**shares):
    return Budget(10 * SIZE, Shares(**shares))


def searches(*found):
    return request(*START, *(step(10 + n, text, "search") for n, text in enumerate(found)))


def repeats(*found):
    return request(*START, *(step(10 + n, text, query="same") for n, text in enumerate(found)))


def says(text):
    return request(*START, [assistant("Reweighed."), user(text)])


@pytest.mark.parametrize(
    ("fires", "must_not", "expected"),
    [
        (
            (filled_to(0.71, agent(10)), agent(10)),
            (filled_to(0.69, agent(10)), agent(10)),
            ("mask", "mask_at"),
        ),
        ((filled_to(0.81, CHAT), CHAT), (filled_to(0.79, CHAT), CHAT), ("compact", "compact_at")),
        (
            (with_share(tool_results=0.05), agent(10)),
            (with_share(tool_results=0.1), agent(10)),
            ("mask", "share:tool_results"),
        ),
        (
            (with_share(history=0.05), CHAT),
            (with_share(history=0.2), CHAT),
            ("compact", "share:history"),
        ),
        (
            (with_share(tools=0.005), agent(10)),
            (with_share(tools=0.05), agent(10)),
            ("trim-tools", "share:tools"),
        ),
        (
            (replace(with_share(documents=0.05), document_tools=["read"]), agent(10)),
            (with_share(documents=0.05), agent(10)),
            ("mask", "share:documents"),
        ),
        (
            (ROOMY, repeats("a", "a", "a")),
            (ROOMY, repeats("10%", "50%", "90%")),
            ("mask", "repetition"),
        ),
        (
            (ROOMY, searches("No results.", "[]", "")),
            (ROOMY, searches("No results.", "a hit", "[]", "")),
            ("mask", "useless_retrieval"),
        ),
        (
            (ROOMY, says("I told you not to.")),
            (ROOMY, says("Thanks, I told my boss.")),
            ("pin", "missed_instruction"),
        ),
    ],
    ids=lambda value: value[1] if isinstance(value[1], str) else "",
)
def test_each_trigger(fires, must_not, expected):
    assert acted(*fires)[0] == expected
    assert acted(*must_not) == []


def test_the_callers_own_signals():
    budget = replace(ROOMY, triggers=Triggers(quality_below=0.5))
    assert acted(budget, agent(10), quality=0.4)[0] == ("mask", "quality")
    assert acted(budget, agent(10), quality=0.5) == acted(ROOMY, agent(10), quality=0) == []
    assert acted(ROOMY, agent(10), missed_instruction=True) == [("pin", "missed_instruction")]


def test_it_masks_first_and_then_leaves_the_start_alone():
    keeper = Keeper(filled_to(0.85, agent(10)))
    first, second = keeper.fit(agent(10)), keeper.fit(agent(11))
    assert ([action.name for action in first.actions], second.actions) == (["mask"], [])
    assert second.request["messages"][:-2] == first.request["messages"]
    assert keeper.fit(agent(5)).request == agent(5)


def test_a_system_prompt_over_its_share_is_reported_and_kept():
    fitted = Keeper(with_share(system=0.0001)).fit(agent(10))
    assert (fitted.request, [trigger.name for trigger in fitted.unmet]) == (
        agent(10),
        ["share:system"],
    )


def test_a_budget_that_cannot_be_met_raises_with_the_smallest_request():
    body = request(*START, step(9, output(9, 80)))
    with pytest.raises(BudgetError, match="cannot be brought under 900") as raised:
        Keeper(Budget(1000)).fit(body)
    assert_valid(smallest := raised.value.request)
    assert 900 < raised.value.tokens == request_tokens(smallest) < request_tokens(body)
    assert smallest["messages"][-2:] == body["messages"][-2:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("window: 9\nshare: {}", "unknown key 'share'; the keys are window, shares"),
        ("shares: {tools: 0.1}", "needs a window"),
        ("window: 9\nshares: {tools: 20}", "shares.tools must be a share from 0 to 1"),
        ("window: 9\nshares: {tools: 60%, history: 50%}", "add up to at most 1"),
        (
            "window: 9\ntriggers: {repetition: 1}",
            "triggers.repetition must be a whole number from 2",
        ),
        ("window: 9\nwindow: 8", "window is given twice"),
        ("window: [", "not valid YAML"),
    ],
)
def test_an_invalid_budget_names_the_key(tmp_path, text, message):
    (tmp_path / "b.yaml").write_text(text)
    with pytest.raises(pycontext.InputError, match=re.escape(message)):
        Budget.from_yaml(tmp_path / "b.yaml")


def check_loop(transcript, model, window, tmp_path):
    budget = replace(
        Budget.from_yaml(ROOT / "examples/budget.yaml"), model=str(model), window=window
    )
    with Store(tmp_path / "a.sqlite") as store:
        sent = [
            fitted.request for fitted in agent_loop.run(transcript, budget, store.conversation("a"))
        ]
    answers = sum(message["role"] == "assistant" for message in transcript["messages"])
    assert len(sent) == answers + 1
    pycontext.analyze(sent, model=model, per_request=tmp_path / "rows")
    totals = [json.loads(line)["total"] for line in (tmp_path / "rows").read_text().splitlines()]
    assert (
        max(totals) <= budget.limit < window < pycontext.count(transcript, model=model).tokens.total
    )
    for body in sent:
        assert_valid(body)
    read_back = next(
        m for body in sent for m in body["messages"] if m.get("tool_call_id") == "call_read_back"
    )
    assert read_back["content"] in [message["content"] for message in transcript["messages"]]


def test_the_example_loop(model, tmp_path):
    check_loop(agent(60), model, 9000, tmp_path)


def test_the_example_loop_on_the_longest_coding_transcript(shared, qwen3, tmp_path):
    sessions = [
        s for path in (shared / "data/sessions").glob("mini_swe*") for s in read_lines(path)
    ]
    check_loop(
        max(sessions, key=lambda session: len(json.dumps(session["messages"]))),
        qwen3,
        16_000,
        tmp_path,
    )
