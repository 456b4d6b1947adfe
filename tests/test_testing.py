import pytest

import pycontext
from pycontext.sections.breaks import explain
from pycontext.testing import assert_prefix_stable
from tests import planting
from tests.traffic import agent_log, assistant, system, user


@pytest.mark.parametrize("name", ["m", "gpt-4o", "gpt-5.6", "claude-opus-5"])
def test_it_passes_a_stable_prefix_and_fails_a_clock_at_any_length(name):
    def turns(*times):
        histories = [[user("Tide?")], [user("Tide?"), assistant("Low."), user("And later?")]]
        return [
            {
                "model": name,
                "messages": [system(f"It is {time}. You know the tides of every port."), *h],
            }
            for time, h in zip(times, histories, strict=True)
        ]

    assert_prefix_stable(turns("10:00", "10:00"))
    with pytest.raises(
        AssertionError, match=r"A timestamp in messages\[0\].content broke 1 request"
    ):
        assert_prefix_stable(turns("10:00", "10:05"))


def test_it_gives_the_explanation_of_analyze(model):
    log = planting.planted(agent_log(), planting.shuffled_tools)
    (found,) = pycontext.analyze(log, model=model, block_size=1).breaks
    with pytest.raises(AssertionError) as failure:
        assert_prefix_stable(log, model=model)
    assert str(failure.value).startswith(explain(found, exact=True))
    assert str(failure.value).endswith(found.fix)
    assert_prefix_stable(log, model=model, ignore=["tool-order"])


def test_short_first_requests_are_compared_too():
    def questions(*times):
        return [
            {"messages": [system(f"It is {time}. Be brief."), user(f"Tide at {n}?")]}
            for n, time in enumerate(times)
        ]

    assert_prefix_stable(questions("10:00", "10:00"))
    with pytest.raises(AssertionError, match="request 2: It is 10:05"):
        assert_prefix_stable(questions("10:00", "10:05"))


def test_markers_can_be_required():
    log = [{**request, "model": "claude-opus-5"} for request in agent_log()]
    with pytest.raises(AssertionError, match="missing cache marker"):
        assert_prefix_stable(log, ignore=[])


@pytest.mark.parametrize("requests", [[], agent_log()[:1], [agent_log()[0], {"prompt": "Hi"}]])
def test_it_never_passes_for_want_of_requests(requests):
    with pytest.raises(pycontext.InputError):
        assert_prefix_stable(requests)
