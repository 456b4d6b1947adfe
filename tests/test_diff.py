import json

import pytest

import pycontext
from pycontext import InputError
from tests.traffic import agent_log, system, user
from tests.twins import counting
from tests.twins.caches import common_prefix


def test_two_requests(model):
    a, b = agent_log(conversations=1)[2:4]
    opening = b["messages"][0]["content"]
    b["messages"][0]["content"] = opening[:900] + "\u200b" + opening[900:]
    result = pycontext.diff(a, b, model=model, block_size=16)
    ids_a, ids_b = counting.token_ids(model, [a, b])
    shared = common_prefix(ids_a, ids_b)
    found = result.difference
    assert (result.is_break, found.path, found.offset) == (True, "messages[0].content", 900)
    assert (found.token, found.block, result.reusable_tokens) == (
        shared,
        shared // 16,
        shared // 16 * 16,
    )
    assert result.lost_tokens == pytest.approx(len(ids_a) - result.reusable_tokens, abs=3)


def test_what_is_no_break(model):
    a, b = agent_log(conversations=1)[2:4]
    for later in (a, b):
        result = pycontext.diff(a, later, model=model)
        assert (result.is_break, result.difference, result.lost_tokens) == (False, None, 0)
    one, other = ({"messages": [system("Be brief."), user(f"Tide at {hour}?")]} for hour in (6, 7))
    result = pycontext.diff(one, other, model=model)
    assert (result.is_break, result.difference.path) == (False, "messages[1].content")


def test_a_break_in_a_short_prompt_still_counts():
    one, other = ({"messages": [system(f"It is {hour}."), user("Tide?")]} for hour in (6, 7))
    assert pycontext.diff(one, other).is_break
    assert pycontext.diff({**one, "model": "a"}, {**one, "model": "b"}).difference.path == "model"


@pytest.mark.parametrize(
    ("a", "b", "offset"),
    [
        ("one\ntwo", "one\r\ntwo", 3),
        ("one two", "\ufeffone two", 0),
        ("caf\u00e9 au lait", "cafe\u0301 au lait", 3),
        ("\u00e9", "\u00e8", 1),
        ("one two", "one", 3),
        ("one", "", 0),
        ('{"a": 1}', '{"a": 2}', 6),
        ("one", "ones", None),
        ("", "", None),
    ],
)
def test_two_text_files(tmp_path, a, b, offset):
    (tmp_path / "a").write_bytes(a.encode())
    (tmp_path / "b").write_bytes(b.encode())
    result = pycontext.diff(tmp_path / "a", tmp_path / "b")
    assert result.is_break == (offset is not None)
    assert (result.difference and result.difference.offset) == offset


def test_a_broken_request_is_not_taken_for_text(tmp_path):
    (tmp_path / "a").write_text(json.dumps(agent_log()[0])[:-9])
    (tmp_path / "b").write_text("plain")
    with pytest.raises(InputError, match="line 1"):
        pycontext.diff(tmp_path / "a", agent_log()[0])
    with pytest.raises(InputError, match="plain text"):
        pycontext.diff(tmp_path / "b", agent_log()[0])
