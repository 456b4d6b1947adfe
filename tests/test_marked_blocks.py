"""Changes that cost little in other caches, and the whole entry in one that goes by markers."""

import random
import uuid

import pytest

from pycontext.testing import assert_prefix_stable
from tests.test_hosted import LONG, MARK, POINT, TOOL, analyze, claude, gpt, text
from tests.traffic import assistant, prose, system, user

QUESTIONS = ["When is high water?", "Is the lock open?", "Any fog?", "Where may I moor?"]
VALUES = {
    "timestamp": lambda n: f"It is 2026-11-17 13:0{n}:00",
    "identifier": lambda n: f"Trace: {uuid.UUID(int=random.Random(n).getrandbits(128))}",
    "counter": lambda n: f"Calls so far: {10**n}",
    "content-order": lambda n: f"You speak with {['Ada', 'Bo', 'Cy', 'Di'][n]}",
}
CACHE_POINT = {"cachePoint": {"type": "default"}}
PLACES = {
    "system[0].text": lambda end, ask: claude(user(ask), system=[text(LONG + end, **MARK)]),
    "tools[0].description": lambda end, ask: claude(
        user(ask), system="Be brief.", tools=[TOOL | MARK | {"description": LONG + end}]
    ),
    "messages[0].content[0].text": lambda end, ask: claude(
        user([text(LONG + end, **MARK), text(ask)]), system="Be brief."
    ),
    "converse system[0].text": lambda end, ask: {
        "modelId": "anthropic.claude-sonnet-4-6",
        "system": [{"text": LONG + end}, CACHE_POINT],
        "messages": [user([{"text": ask}])],
    },
    "openai messages[0].content[0].text": lambda end, ask: {
        "model": "gpt-5.6",
        "messages": [system([text(LONG + end, **POINT)]), user(ask)],
    },
}


def breaks(requests):
    return analyze(*requests, replay=False).breaks


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("cause", VALUES)
def test_a_value_at_the_end_of_a_marked_block_is_the_cause(cause, place):
    (found,) = breaks(PLACES[place](f"\n{VALUES[cause](n)}", q) for n, q in enumerate(QUESTIONS))
    expected = "tool-change" if (cause, place[:5]) == ("content-order", "tools") else cause
    assert (found.cause, found.path, found.requests) == (expected, place.split()[-1], 3)
    assert found.lost_tokens > 3 * 2000
    assert ("marked block" in found.fix) == (
        place.startswith("messages") or expected == "content-order"
    )


def test_so_is_one_in_a_marked_block_of_its_own():
    (found,) = breaks(
        claude(user(q), system=[text(LONG), text(VALUES["timestamp"](n), **MARK)])
        for n, q in enumerate(QUESTIONS)
    )
    assert (found.cause, found.path) == ("timestamp", "system[1].text")


@pytest.mark.parametrize(
    "build",
    [
        lambda n, ask: claude(user([text(ask, **MARK)])),
        lambda n, ask: claude(user([text(f"Question {n}", **MARK)])),
        lambda n, ask: claude(user(f"{LONG} {ask}"), **MARK),
        lambda n, ask: claude(user(ask), system=f"{LONG} {VALUES['timestamp'](n)}"),
        lambda n, ask: claude(user("Go."), tools=[TOOL], system=[text(ask, **MARK)]),
        lambda n, ask: gpt(user(ask)),
    ],
)
def test_a_marker_is_still_missing_ahead_of_a_question_or_where_there_is_none(build):
    (found,) = breaks(build(n, question) for n, question in enumerate(QUESTIONS))
    assert found.cause == "breakpoint"


REMINDERS = {
    "block": lambda ask, note: [user([text(ask), text(note)])],
    "first block": lambda ask, note: [user([text(note), text(ask)])],
    "suffix": lambda ask, note: [user(f"{ask}\n\n{note}")],
    "message": lambda ask, note: [user(ask), user(note)],
    "first message": lambda ask, note: [user(note), user(ask)],
}


def conversation(build, newest, *, keeps=False):
    history = []
    for n, question in enumerate(QUESTIONS):
        yield build(*history, *newest(question))
        history += newest(question) if keeps else [user(question)]
        history.append(assistant(prose(random.Random(n), 200)))


@pytest.mark.parametrize("form", REMINDERS)
@pytest.mark.parametrize(
    "note", ["Answer in two sentences.", prose(random.Random(9), 400)], ids=len
)
@pytest.mark.parametrize("build", [lambda *turns: claude(*turns, **MARK), gpt])
def test_a_reminder_that_is_gone_from_the_next_request_is_an_edit(form, note, build):
    def newest(question):
        return REMINDERS[form](question, note)

    found = breaks(conversation(build, newest))
    assert {(each.cause, "reminder" in each.fix) for each in found} == {("history-edited", True)}
    assert sum(each.requests for each in found) == 3
    assert breaks(conversation(build, newest, keeps=True)) == []


def test_so_is_one_that_rides_on_a_tool_result():
    def step(n, note=""):
        call = {"type": "tool_use", "id": f"t{n}", "name": "look", "input": {"n": n}}
        found = prose(random.Random(n), 200) + note
        return [
            assistant([call]),
            user([{"type": "tool_result", "tool_use_id": f"t{n}", "content": found}]),
        ]

    (found,) = breaks(
        claude(
            user("Go."),
            *(turn for k in range(n) for turn in step(k)),
            *step(n, f"\nIt is 10:0{n}."),
            **MARK,
        )
        for n in range(4)
    )
    assert (found.cause, found.requests, "reminder" in found.fix) == ("history-edited", 3, True)


def test_and_one_in_a_marked_system_message():
    found = breaks(
        conversation(claude, lambda ask: [user(ask), system([text("Be brief.", **MARK)])])
    )
    assert [(each.cause, each.requests) for each in found] == [("history-edited", 3)]


def test_a_reminder_after_the_marker_is_no_break():
    def newest(marked):
        return lambda ask: [
            user([text(ask, **marked), text("Be brief.", **({} if marked else MARK))])
        ]

    assert breaks(conversation(claude, newest(MARK))) == []
    assert_prefix_stable(conversation(claude, newest(MARK)))
    with pytest.raises(AssertionError, match="Keep the reminder"):
        assert_prefix_stable(conversation(claude, newest({})))
