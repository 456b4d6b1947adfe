"""Claude Code and Codex, and what their usage and times show."""

import gzip
import json

import pytest

import pycontext
from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.logs.opening import open_logs
from pycontext.logs.scanning import Scanner
from tests.policies.transcripts import agent
from tests.readers import exports
from tests.readers.exports import Transcript, codex_line, token_count, write


def requests_in(log):
    scanner = Scanner(open_logs(log, Settings()), 1 << 20)
    scanner.reading.keeps_records = True
    return [_core.ValueConverter(0).record_of(call)["request"] for call in scanner.requests()]


def call(name):
    return {"type": "tool_use", "id": name, "name": "read", "input": {}}


def result(name):
    return [{"type": "tool_result", "tool_use_id": name, "content": name}]


def test_blocks_are_one_call_and_parallel_results_all_come_back():
    log = Transcript()
    log.say("Read both.")
    first, second = log.answer("m1", 0, 9000, call("a"), call("b"))
    log.say(result("a"), first)
    log.say(result("b"), second)
    log.add("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": ["Help."]})
    log.answer("m2", 9000, 50)
    log.add("assistant", message={"id": "m3", "model": "<synthetic>", "usage": {"input_tokens": 0}})
    _, last = requests_in(log.lines)
    assert [record["content"] for record in last["messages"][1:]] == [
        [call("a"), call("b")],
        result("a") + result("b"),
    ]
    assert last["system"][0]["text"] == "Help."
    found = pycontext.analyze(log.lines)
    assert (found.requests, found.tokens.total, found.cache.hit_tokens) == (2, 18_054, 9000)
    assert (found.tools[0].calls, found.breaks) == (2, [])


@pytest.mark.parametrize(
    ("pause", "long", "kind"),
    [
        (400, False, "expired"),
        (400, True, "rebuilt"),
        (4000, True, "expired"),
        (5, False, "rebuilt"),
    ],
)
def test_a_cold_call_has_expired_only_after_the_lifetime_in_force(pause, long, kind):
    log = Transcript()
    log.say("One.")
    log.answer("m1", 5000, 25_000, long=long)
    log.time += pause
    log.say("Two.")
    log.answer("m2", 5000, 25_300, long=long)
    found = pycontext.analyze(log.lines)
    assert [(cold.kind, cold.tokens, cold.line) for cold in found.from_usage.cold_calls] == [
        (kind, 25_000, 4)
    ]
    assert (found.misses.expired, found.misses.new, found.breaks) == (
        25_000 * (kind == "expired"),
        300,
        [],
    )
    assert sum(vars(found.misses).values()) == found.tokens.total - found.cache.hit_tokens


def test_compaction_starts_the_prompt_afresh_in_the_same_conversation():
    log = Transcript()
    log.say("One.")
    log.answer("m1", 0, 90_000)
    log.add("system", None, subtype="compact_boundary")
    log.say("The summary.")
    log.lines += log.lines[:2]
    log.add("user", log.lines[3]["uuid"], message={"content": "Go on."})
    log.answer("m2", 5000, 4000)
    log.say("More.")
    log.answer("m3", 9000, 10)
    assert [len(body["messages"]) for body in requests_in(log.lines)] == [1, 2, 4]
    found = pycontext.analyze(log.lines)
    assert ([cold.kind for cold in found.from_usage.cold_calls], found.conversations.count) == (
        ["compacted"],
        1,
    )


def test_a_folder_of_projects(tmp_path, cli):
    main = exports.claude_code("s", agent(4))
    helper = Transcript("s", agentId="a", isSidechain=True)
    helper.say("Look.")
    helper.answer("h1", 0, 3000)
    write(tmp_path / "p/s.jsonl", [{"type": "summary", "summary": "", "leafUuid": "x"}, *main])
    write(tmp_path / "p/s/subagents/agent-a.jsonl", helper.lines)
    write(tmp_path / "p/resumed.jsonl", [line | {"requestId": "other"} for line in main])
    write(tmp_path / "p/s/subagents/agent-a.meta.json", [{"agentType": "Explore"}])
    write(tmp_path / "p/s/tool-results/1.json", [{"messages": [{"role": "user", "content": "x"}]}])
    (tmp_path / "p/empty.jsonl").touch()
    found = pycontext.analyze(tmp_path / "p", group_by="agentId")
    assert (found.requests, found.skipped, found.conversations.count) == (5, 0, 2)
    assert len(found.groups["agentId"]) == 2
    shown = cli("analyze", "p", "--details", "--html", "page.html").stdout
    assert "as reported" in shown
    assert "No breaks" not in shown
    compared = pycontext.compare(tmp_path / "p", "mask:keep=1,stride=1")
    assert (compared.requests, "abridged" in [note.kind for note in compared.notes]) == (5, True)
    assert compared.variants[1].input_tokens < compared.variants[0].input_tokens


def test_a_cut_archive_gives_the_calls_ahead_of_the_cut(tmp_path):
    text = "".join(json.dumps(line) + "\n" for line in exports.claude_code("s", agent(300)))
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode())[:-200])
    found = pycontext.analyze(tmp_path / "a.gz")
    assert (found.requests > 100, "unreadable" in found.skipped_lines[-1].reason) == (True, True)


def test_codex_counts_a_call_once_and_follows_compaction():
    def said(role, text):
        return codex_line("response_item", type="message", role=role, content=text)

    def usage_record(name, tokens):
        given = {"input_tokens": tokens, "cached_input_tokens": 0}
        return codex_line("token_usage_record", response_id=name, usage=given)

    log = [
        codex_line("session_meta", id="t", base_instructions={"text": "Help."}),
        codex_line("event_msg", type="token_count", info=None),
        *[said("user", "1"), said("assistant", "a"), token_count(100, 100), token_count(100, 100)],
        *[
            said("user", "2"),
            said("assistant", "b"),
            token_count(200, 300),
            usage_record("r2", 200),
        ],
        codex_line("compacted", replacement_history=[{"role": "user", "content": "so far"}]),
        *[
            said("assistant", "c"),
            usage_record("r3", 50),
            token_count(50, 350),
            usage_record("r3", 50),
        ],
    ]
    inputs = [[item["content"] for item in body["input"]] for body in requests_in(log)]
    assert inputs == [["1"], ["1", "a", "2"], ["so far"]]
    assert pycontext.analyze(log).reported.prompt_tokens == 350


def test_a_codex_fork_does_not_count_its_parents_calls_again(tmp_path):
    parent = exports.codex("parent", agent(3))
    write(tmp_path / "a.jsonl", parent)
    fork = codex_line("session_meta", id="fork", forked_from_id="parent")
    write(tmp_path / "b.jsonl", [fork, *parent, token_count(9500, 99_000)])
    write(tmp_path / "c.jsonl", exports.codex("unrelated", agent(3)))
    assert pycontext.analyze(tmp_path).requests == 3 + 1 + 3


def test_a_sub_agent_counts_once_from_its_own_file_or_its_parents_progress(tmp_path):
    helper, main = Transcript(agentId="a", isSidechain=True), Transcript()
    helper.say("Look.")
    helper.answer("h1", 0, 3000)
    for line in helper.lines:
        inner = {key: line[key] for key in ("type", "uuid", "timestamp", "message")}
        main.add("progress", data={"type": "agent_progress", "agentId": "a", "message": inner})
    write(tmp_path / "s.jsonl", main.lines)
    assert pycontext.analyze(tmp_path).tokens.total == 3002
    write(tmp_path / "s/subagents/agent-a.jsonl", helper.lines)
    assert pycontext.analyze(tmp_path).tokens.total == 3002
