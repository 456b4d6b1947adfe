"""`count` and `diff`, which take single requests."""

from pathlib import Path

import pytest

from tests import dialects, planting
from tests.golden import logs

APIS = {
    "chat": dict,
    "responses": dialects.responses,
    "anthropic": logs.marked_anthropic,
    "converse": dialects.converse,
    "gemini": dialects.gemini,
}


@pytest.mark.parametrize("api", APIS)
def test_count_and_diff(golden, api):
    first, *_, last = logs.requests(planting.identifier, conversations=1, turns=3)
    logs.write_json(APIS[api](first), "a.json")
    logs.write_json(APIS[api](last), "b.json")
    for options in ("", "--json", "--model model", "--model model --json"):
        golden.run(f"count b.json {options}")
        golden.run(f"diff a.json b.json {options}", exits=1)
    golden.assert_unchanged()


def test_diff_without_a_break(golden):
    first, *_, last = logs.requests(conversations=1)
    logs.write_json(first, "a.json")
    logs.write_json(last, "b.json")
    golden.run("diff a.json a.json")
    golden.run("diff a.json b.json --model model")
    golden.run("diff a.json b.json --model model --json")
    golden.assert_unchanged()


def test_diff_of_text_files(golden):
    text = "You are a ferry clerk.\n" + "Never guess at the tide.\n" * 40
    Path("a.txt").write_bytes(text.encode())
    Path("b.txt").write_bytes(text.replace("ferry clerk", "ferry\u00a0clerk").encode())
    golden.run("diff a.txt b.txt", exits=1)
    golden.run("diff a.txt b.txt --json", exits=1)
    golden.assert_unchanged()


def test_errors(golden):
    logs.write_json({"level": "info"}, "other.json")
    golden.run("count other.json", exits=2)
    golden.run(f"count {logs.write(logs.requests())}", exits=2)
    golden.run("diff other.json absent.json", exits=2)
    golden.assert_unchanged()
