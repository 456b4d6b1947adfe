import json

import pytest

import pycontext
from pycontext import InputError
from tests.test_hosted import LONG, MARK, claude, gpt, text
from tests.traffic import agent_log, assistant, system, user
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


MARKED = [text(LONG, **MARK)]
NEXT_TURN = [user("Tide?"), assistant("Low."), user("Later?")]


@pytest.mark.parametrize(
    ("a", "b", "cause", "hits"),
    [
        (claude(user("Tide?"), **MARK), claude(user("Wind?"), **MARK), "breakpoint", False),
        (claude(user("Tide?"), **MARK), claude(*NEXT_TURN, **MARK), None, True),
        (claude(user("Tide?")), claude(*NEXT_TURN), "breakpoint", False),
        (claude(user("Tide?"), system=MARKED), claude(user("Wind?"), system=MARKED), None, True),
        (
            claude(user("Tide?"), **MARK),
            claude(*NEXT_TURN, **MARK, speed="fast"),
            "parameter-change",
            False,
        ),
        (claude(user("Tide?"), **MARK), claude(*NEXT_TURN, **MARK, speed="standard"), None, True),
        (gpt(user("Tide?")), gpt(user("Wind?")), "breakpoint", False),
        (gpt(user("Tide?"), model="gpt-4o"), gpt(user("Wind?"), model="gpt-4o"), None, True),
    ],
)
def test_it_agrees_with_analyze_on_hosted_caches(a, b, cause, hits):
    result, log = pycontext.diff(a, b), pycontext.analyze([a, b], replay=False)
    assert (result.reusable_tokens, result.reusable_tokens > 0) == (log.cache.hit_tokens, hits)
    assert [found.cause for found in log.breaks] == [cause] * bool(cause)
    if cause == "breakpoint":
        assert (result.is_break, result.notes[-1].kind) == (False, "lacks_marker")
    else:
        assert (result.is_break, result.lost_tokens) == (bool(cause), log.misses.break_)
        assert (result.difference and result.difference.cause) == cause


def test_nothing_is_reusable_below_the_minimum():
    request = claude(user("Tide?"), model="claude-haiku-4-5", system=LONG[:6000], **MARK)
    result = pycontext.diff(request, request)
    assert (result.reusable_tokens, result.is_break) == (0, False)


@pytest.mark.parametrize("field", ["prompt", "prompt_token_ids"])
def test_completions_of_token_ids(tmp_path, field):
    ids = list(range(1000, 1300))
    for name, prompt in ("a", ids), ("b", [*ids[:100], 1101, *ids[101:]]):
        (tmp_path / name).write_text(json.dumps({field: prompt}, indent=1))
    result = pycontext.diff(tmp_path / "a", tmp_path / "b", block_size=16)
    assert (result.exact, result.tokens_b, result.reusable_tokens) == (True, 300, 96)
    assert (result.is_break, result.difference.token) == (True, 100)
    assert result.difference.cause not in ("counter", "identifier")


@pytest.mark.parametrize(("fields", "path"), [({}, None), ({"model": "m"}, "prompt")])
def test_a_prompt_field_makes_a_request_only_in_a_call(tmp_path, fields, path):
    for name in "ab":
        (tmp_path / name).write_text(json.dumps({"prompt": f"{name}. {LONG}", **fields}))
    found = pycontext.diff(tmp_path / "a", tmp_path / "b").difference
    assert (found.path and found.path.partition(".")[0]) == path


def test_text_files_need_no_marker(tmp_path):
    (tmp_path / "a").write_text(LONG)
    (tmp_path / "b").write_text(f"{LONG} More.")
    result = pycontext.diff(tmp_path / "a", tmp_path / "b", cache="anthropic")
    assert not result.is_break
    assert result.reusable_tokens == pytest.approx(result.tokens_a, abs=10)
