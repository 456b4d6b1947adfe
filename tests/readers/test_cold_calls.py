"""Why a coding agent's call did not read what its conversation had sent."""

import copy
import json
import re

import pytest

import pycontext
from pycontext import _core
from pycontext.findings.signs import SIGNS
from pycontext.report.drill_down import Page
from tests.readers import agents
from tests.readers.exports import START, Transcript, codex_line, write

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
TEXT = {"type": "text", "text": "Done."}
OLD_MODEL = "claude-sonnet-4-5"


def session(between=None, *, first=None, read=5000, size=30_300, long=False, **second):
    """Two calls. `first` and `second` are more fields for their lines, as dotted paths."""
    log = Transcript(version="2.1.0")
    log.say("One.")
    log.answer("m1", 5000, 25_000, long=long)
    put(log.lines, first or {})
    if between:
        between(log)
    log.say("Two.")
    log.answer("m2", read, size - read, long=long)
    put(log.lines[-2:], second)
    return log.lines


def put(lines, fields):
    for line in lines:
        for path, value in fields.items():
            *above, key = path.split(".")
            holder = line if line["type"] == "assistant" or not above else {}
            for name in above:
                holder = holder.setdefault(name, {})
            holder[key] = value


def causes(log, **options):
    cold = pycontext.analyze(log, **options).from_usage.cold_calls
    return ["probably " * call.inferred + call.cause for call in cold]


def wait(seconds):
    return lambda log: setattr(log, "time", log.time + seconds)


def attach(kind, **fields):
    return lambda log: log.add("attachment", attachment={"type": kind, **fields})


def says(content):
    return lambda log: log.say(content)


def system(subtype, parent=..., **fields):
    return lambda log: log.add("system", parent, subtype=subtype, **fields)


def changed(path, before, after):
    return {"first": {path: before}, path: after}


def stated(reason):
    return {"message.diagnostics.cache_miss_reason.type": reason}


LOADED = [{"type": "tool_reference", "tool_name": "WebFetch"}]
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
THOUGHT_FIRST = {"message.content": [THOUGHT, TEXT]}
CASES = [
    ("unknown", {}),
    ("unknown", {"between": wait(2000), "long": True}),
    ("unknown", {"between": attach("hook_success", hookName="SessionStart:startup")}),
    ("unknown", {"between": says("Why does <command-name>/mcp</command-name> fail?")}),
    ("unknown", changed("gitBranch", "main", "fix")),
    ("unknown", {"effort": "low"}),
    ("unknown", {"message.content": [THOUGHT]}),
    ("pause", {"between": wait(400)}),
    ("pause", {"between": wait(4000), "long": True, "version": "2.2.0"}),
    ("probably pause", {"between": wait(400), "first": {"message.usage.cache_creation": None}}),
    ("model-change", {"message.model": "claude-opus-4-6", "between": wait(400)}),
    ("compaction", {"between": system("compact_boundary", None), "size": 9000}),
    ("results-cleared", {"between": system("microcompact_boundary"), "size": 20_000}),
    ("probably version-change", {"version": "2.2.0", "sessionId": "t"}),
    ("probably resume", {"sessionId": "t"}),
    ("probably resume", {"between": attach("hook_success", hookName="SessionStart:resume")}),
    ("probably rewind", {"between": lambda log: log.say("Rather this.", None), "size": 20_000}),
    ("probably mode-change", changed("effort", "high", "low")),
    ("probably mode-change", changed("message.usage.speed", "standard", "fast")),
    ("probably mode-change", changed("permissionMode", "default", "plan")),
    ("probably mode-change", changed("thinkingMetadata", {"level": "none"}, {"level": "high"})),
    ("probably mode-change", {"between": attach("plan_mode")}),
    ("probably mode-change", {"between": says("<command-name>/effort</command-name>")}),
    ("probably tool-change", {"between": says("<command-name>/mcp</command-name>")}),
    ("probably tool-change", {"between": attach("deferred_tools_delta", removedNames=["a"])}),
    ("probably tool-change", {"between": attach("mcp_instructions_delta", addedNames=["a"])}),
    ("probably tool-change", {"between": attach("skill_listing")}),
    ("probably tool-change", {"between": says([{"type": "tool_result", "content": LOADED}])}),
    ("probably parameter-change", {"message.usage.cache_creation.ephemeral_1h_input_tokens": 9}),
    ("probably parameter-change", {"between": says([IMAGE])}),
    ("probably timestamp", {"between": attach("date_change", newDate="2027-01-02")}),
    ("probably notification", {"between": says("<task-notification>done")}),
    ("probably retry", {"between": system("api_error")}),
    ("probably history-edited", {"size": 20_000}),
    ("probably history-edited", {"size": 29_000}),
    ("probably history-edited", {"size": 20_000, "first": THOUGHT_FIRST}),
    ("probably reasoning-dropped", {"size": 29_000, "first": THOUGHT_FIRST}),
    ("system-edit", stated("system_changed") | changed("effort", "high", "low")),
    ("tool-change", stated("tools_changed") | {"between": attach("skill_listing")}),
    ("probably version-change", stated("system_changed") | {"version": "2.2.0"}),
]


@pytest.mark.parametrize(("cause", "how"), CASES)
def test_a_cold_call_gets_the_cause_that_its_transcript_shows(cause, how):
    found = pycontext.analyze(session(**how))
    (call,) = found.from_usage.cold_calls
    assert "probably " * call.inferred + call.cause == cause
    assert bool(call.evidence) == (cause != "unknown")
    assert sum(vars(found.misses).values()) == found.tokens.total - found.cache.hit_tokens
    assert (found.skipped, found.breaks, found.conversations.count) == (0, [], 1)
    if cause != "compaction":
        assert causes(session(**how | {"read": how.get("size", 30_300) - 300})) == []


def test_every_sign_of_the_core_has_its_wording():
    assert set(_core.SIGNS) == set(SIGNS)


def test_a_sign_explains_only_the_next_call_of_its_own_conversation():
    log = Transcript()
    log.say("One.")
    log.answer("m1", 0, 30_000)
    attach("plan_mode")(log)
    log.answer("m2", 30_000, 10)
    for mode in ("default", "plan", "default"):
        log.add("user", message={"role": "user", "content": "So?"}, permissionMode=mode)
    helper = Transcript(agentId="a", isSidechain=True)
    attach("skill_listing")(helper)
    log.answer("m3", 0, 30_100)
    assert causes([*log.lines[:-1], *helper.lines, log.lines[-1]]) == ["unknown"]


@pytest.mark.parametrize(
    ("model", "read", "cause"),
    [
        (OLD_MODEL, 5000, "probably reasoning-dropped"),
        (OLD_MODEL, 0, "unknown"),
        ("claude-opus-4-6", 5000, "unknown"),
    ],
)
def test_a_question_drops_reasoning_only_on_some_models(model, read, cause):
    thinks = {"message.model": model, "message.content": [THOUGHT, TEXT]}
    assert causes(session(first=thinks, read=read, **thinks)) == [cause]


def test_a_read_that_stops_where_the_reasoning_began_shows_a_hidden_reminder():
    def log_reading(read):
        log = Transcript()
        log.say("One.")
        for n, sizes in enumerate([(0, 20_000), (20_000, 9000), (read, 29_500 - read)]):
            log.answer(f"m{n}", *sizes, THOUGHT, {"type": "tool_use", "id": f"t{n}", "name": "ls"})
            log.say([{"type": "tool_result", "tool_use_id": f"t{n}", "content": "a"}])
        put(log.lines, {"message.model": OLD_MODEL})
        return log.lines

    assert causes(log_reading(20_000)) == ["probably reasoning-dropped"]
    assert causes(log_reading(19_000)) == ["unknown"]


def test_the_advice_for_an_unknown_cause_goes_by_what_was_read(tmp_path):
    def advice(*reads):
        logs = [
            write(tmp_path / f"{read}.jsonl", session(read=read, **{"message.id": f"m{read}"}))
            for read in reads
        ]
        found = pycontext.analyze(logs, drill_down=True)
        assert sorted(call.read_tokens for call in found.from_usage.cold_calls) == list(reads)
        (cause,), page = found.from_usage.causes, Page(found)
        assert page.fix_for(page.lists["cold-unknown"]) == cause.fix
        return re.findall(r"another machine|text that the log lacks|\d calls?", cause.fix)

    assert advice(0) == ["another machine"]
    assert advice(5000) == ["text that the log lacks"]
    assert advice(0, 4000, 5000) == [
        "text that the log lacks",
        "2 calls",
        "another machine",
        "1 call",
    ]


def test_a_changed_snapshot_shows_a_change_of_instructions():
    lines = session(attach("prompt_snapshot", systemPrompt=["Be bold."]))
    snapshot = {"type": "prompt_snapshot", "systemPrompt": ["Be brief."]}
    start = lines[0] | {"type": "attachment", "uuid": "start", "attachment": snapshot}
    lines[0]["parentUuid"] = "start"
    assert causes([start, *lines]) == ["probably system-edit"]


def test_a_session_that_goes_on_in_a_new_file_was_resumed_and_a_backup_was_not(tmp_path):
    lines = session()
    write(tmp_path / "a.jsonl", lines[:2])
    write(tmp_path / "b.jsonl", [line | {"sessionId": "t"} for line in lines])
    assert causes(tmp_path) == ["probably resume"]
    write(tmp_path / "b.jsonl", lines)
    assert causes(tmp_path) == ["unknown"]


def test_odd_values_in_the_lines_that_hold_signs_lose_no_call():
    for odd in (None, 7, "text", '["a"]', [None, 3], {"a": []}):
        fields = ("version", "effort", "permissionMode", "thinkingMetadata", "cwd")
        lines = session(
            attach("deferred_tools_delta", addedNames=odd), **dict.fromkeys(fields, odd)
        )
        lines[-2]["message"]["content"] = [{"type": "tool_result", "content": json.dumps(odd)}]
        lines[-1]["message"]["context_management"] = {"applied_edits": odd}
        found = pycontext.analyze(lines)
        assert (found.requests, found.skipped) == (2, 0)


def codex(*between, cached=0, pause=0):
    def call(number, cached):
        last = {"input_tokens": 30_000 + number, "cached_input_tokens": cached}
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": number}}
        lines = [
            codex_line("event_msg", type="task_started"),
            codex_line("response_item", type="message", role="user", content=f"Q{number}"),
            codex_line("response_item", type="message", role="assistant", content="A"),
            codex_line("event_msg", type="token_count", info=info),
        ]
        return [line | {"timestamp": START + pause * number} for line in lines]

    context = {"model": "gpt-5", "effort": "high", "collaboration_mode": {"mode": "default"}}
    start = [
        codex_line("session_meta", id="s", cli_version="1"),
        codex_line("turn_context", **context),
    ]
    return [*start, *call(1, 0), *between, *call(2, cached)]


@pytest.mark.parametrize(
    ("cause", "line"),
    [
        ("unknown", codex_line("turn_context", effort="high")),
        ("model-change", codex_line("turn_context", model="gpt-5-mini")),
        ("probably mode-change", codex_line("turn_context", effort="low")),
        ("probably mode-change", codex_line("turn_context", collaboration_mode={"mode": "plan"})),
        ("probably resume", codex_line("session_meta", id="s", cli_version="1")),
        ("probably version-change", codex_line("session_meta", id="s", cli_version="2")),
        ("probably rewind", codex_line("event_msg", type="thread_rolled_back", num_turns=1)),
        ("compaction", codex_line("compacted", message="The summary.")),
    ],
)
def test_codex(cause, line):
    assert causes(codex(line)) == [cause]


def test_a_lifetime_that_is_only_typical_makes_a_pause_a_guess():
    assert causes(codex(pause=600)) == causes(codex(pause=6000)) == ["probably pause"]


@pytest.fixture
def cold_third_call(monkeypatch):
    uses = [*agents.USES[:2], agents.USES[2]._replace(read=0, written=5500)]
    monkeypatch.setattr(agents, "USES", uses)


@pytest.mark.usefixtures("cold_third_call")
def test_the_other_agents():
    def edited(lines, at, *more, **fields):
        lines = copy.deepcopy(lines)
        lines[at].get("info", lines[at]).update(fields)
        return [*lines[:at], *more, *lines[at:]]

    for lines in (agents.pi(), agents.opencode_list(), agents.cline(), agents.qwen()):
        assert causes(lines) == ["unknown"]
    pi = edited(agents.pi(), 0, thinkingLevel="off")
    level = {"type": "thinking_level_change", "id": "x", "thinkingLevel": "high"}
    assert causes(edited(pi, 5, level)) == ["probably mode-change"]
    assert causes(edited(pi, 0, parentSession="old.jsonl")) == ["unknown"]
    forked = edited(edited(pi, 0, parentSession="old.jsonl"), 5, timestamp=agents.iso(2))
    assert causes(forked) == ["probably resume"]
    summary = {"type": "compaction", "id": "c", "summary": "So far."}
    aborted = agents.pi_answer(9, "c", agents.Use(0, 0, 0, 0, 0), stopReason="aborted")
    assert causes(edited(pi, 5, summary, aborted, parentId="a9")) == ["compaction"]

    opencode = edited(agents.opencode_list(), 3, agent="plan")
    assert causes(edited(opencode, 5, agent="build")) == ["probably mode-change"]
    opencode[1]["parts"][0]["state"]["time"] = {"compacted": agents.ms(1, 5000)}
    assert causes(opencode) == ["results-cleared"]
    reopened = {"ts": agents.ms(1, 5000), "type": "ask", "ask": "resume_task"}
    assert causes(edited(agents.cline(), 4, reopened)) == ["probably resume"]
    qwen = edited(edited(agents.qwen(), 0, version="1"), 6, version="2")
    assert causes(qwen) == ["probably version-change"]
    mode = agents.copilot_event("session.mode_changed", 2, previousMode="plan", newMode="auto")
    assert causes(edited(agents.copilot(), 7, mode)) == ["probably mode-change"]
    gemini = [agents.gemini_lines()[0], *agents.gemini_messages()]
    assert causes(edited(gemini, 6, model="gemini-2.5-pro")) == ["model-change"]
    assert causes(edited(gemini, 5, {"$rewindTo": "q1"})) == ["probably rewind"]


def test_the_cause_reaches_the_row_and_the_totals_and_is_no_new_break(rows_of):
    lines = session(version="2.2.0")
    columns = ("cause", "cause_inferred", "cold_tokens", "lost_tokens", "path")
    assert [[row[name] for name in columns] for row in rows_of(lines)] == [
        [None, False, 0, 0, None],
        ["version-change", True, 25_000, 0, None],
    ]
    found = pycontext.analyze(lines, baseline=pycontext.analyze(session(read=30_000)))
    (total,) = found.from_usage.causes
    assert (total.requests, total.inferred_requests, total.tokens) == (1, 1, 25_000)
    assert total.cost == pytest.approx(found.cost.avoidable)
    assert total.cost == pytest.approx(25_000 * (3.75 - 0.3) / 1e6, rel=1e-4)
    assert total.example.evidence == ["the agent's version changed (2.1.0 to 2.2.0)"]
    assert (found.baseline.new_breaks, found.baseline.gone_breaks) == ([], [])


@pytest.mark.usefixtures("cold_third_call")
def test_count_opens_each_place_that_is_printed(tmp_path, shown_by):
    folder = tmp_path / ("long-" * 20)
    write(folder / "claude.jsonl", session(version="2.2.0"))
    write(folder / "opencode.json", agents.opencode_export())
    usage = {"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 0}}
    asked = {"model": "gpt-4o", "messages": [{"role": "user", "content": "word " * 3000}]}
    unasked = {
        "model": "gpt-4o",
        "messages": [{"role": "tool", "tool_call_id": "a", "content": ""}],
    }
    write(folder / "chat.jsonl", [unasked, *[asked | {"usage": usage}] * 2])
    shown = shown_by("analyze", folder.name, "--details", "--html", "page.html")
    places = set(re.findall(rf"{folder.name}/([\w.]+[:\d]+)", shown))
    starts = {"claude.jsonl:2", "opencode.json:1", "chat.jsonl:2"}  # Of conversations.
    assert places - starts == {
        "claude.jsonl:4",
        "opencode.json:1:3",
        "chat.jsonl:1",
        "chat.jsonl:3",
    }
    for place in places:
        assert pycontext.count(f"{folder}/{place}").tokens.total > 0
    for text in (shown, (tmp_path / "page.html").read_text()):
        assert "probably version-change, 1 call" in text


def test_diff_compares_the_text_that_a_transcript_has(tmp_path, shown_by):
    log = write(tmp_path / "log.jsonl", session())
    found = pycontext.diff(f"{log}:2", f"{log}:4")
    assert (found.is_break, found.difference, found.exact) == (False, None, False)
    assert (found.tokens_a, found.tokens_b, found.reported_cached_tokens) == (30_002, 30_302, 5000)
    assert found.reusable_tokens is found.lost_tokens is None
    assert "No break in the text that the log has" in shown_by("diff", f"{log}:2", f"{log}:4")

    edited = session()
    edited[0]["message"]["content"] = "Once."
    found = pycontext.diff(f"{log}:4", f"{write(tmp_path / 'edited.jsonl', edited)}:4")
    assert (found.is_break, found.difference.offset, found.difference.token) == (True, 2, None)
    assert (found.difference.path[:11], found.difference.cause) == ("messages[0]", None)

    with pytest.raises(pycontext.InputError, match="lacks some of its prompt"):
        pycontext.diff(f"{log}:2", {"messages": [{"role": "user", "content": "One."}]})


def test_a_page_names_no_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/srv/people/ada")
    log = Transcript(cwd="/home/ada/shop")
    log.say("One.")
    inputs = [
        {"file_path": "/home/ada/shop/a.py"},
        {"file_path": "C:\\Users\\ada\\b.py"},
        {"file_path": "/srv/people/ada/c.py"},
        {"command": "cd /Users/ada && cat /tmp/-Users-ada-shop/d"},
        {"pattern": "e", "path": "/mnt/c/Users/ada"},
        {"url": "https://example.com/home/news"},
    ]
    for n, given in enumerate(inputs):
        log.answer(
            f"m{n}", 0, 9000 + n, {"type": "tool_use", "id": f"t{n}", "name": "a", "input": given}
        )
        log.say([{"type": "tool_result", "tool_use_id": f"t{n}", "content": "word " * 50}])
    log.answer("last", 0, 9900)
    found = pycontext.analyze(log.lines, group_by="project", drill_down=True)
    pycontext.write_html(found, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert not re.search(r"[/\\-]ada\b", page)
    for name in ("file ~/shop/a.py", "b.py", "~/c.py", "e in ~", "project: ~/shop", "/home/news"):
        assert name in page
    assert "/home/ada/shop/a.py" in [one.name for one in found.result_costs.costliest]


def test_a_call_across_midnight_is_on_the_day_of_its_usage_and_keeps_its_pause():
    lines = session()
    clock = ["01T18:29:00", "01T18:35:00", "01T18:35:01", "01T18:35:09"]
    for line, time in zip(lines, clock, strict=True):
        line["timestamp"] = f"2026-12-{time}Z"
    found = pycontext.analyze(lines, group_by="day", timezone="Asia/Kolkata")
    assert [(day.value, day.requests) for day in found.groups["day"]] == [("2026-12-02", 2)]
    assert [(call.cause, call.pause_seconds) for call in found.from_usage.cold_calls] == [
        ("pause", 361)
    ]


def test_a_project_is_the_folder_that_its_session_began_in(tmp_path, shown_by):
    name = "0b9d6e0a-5f0c-4d57-9d5e-3c1f7a2b8e41"
    lines = session(first={"cwd": "/home/me/my_app"}, cwd="/home/me/my_app/src")
    log = write(tmp_path / "-home-me-my-app/s.jsonl", [x | {"sessionId": name} for x in lines])
    groups = pycontext.analyze(log, group_by=["project", "session"]).groups
    assert [[group.value for group in groups[key]] for key in groups] == [
        ["/home/me/my_app"],
        [name],
    ]
    assert re.search(
        rf"{name[:20]}\S* +2 +~60,304 ", shown_by("analyze", log, "--group-by", "session")
    )


def test_a_sub_agent_in_its_parents_file_has_that_project():
    parent, helper = Transcript(cwd="/work/shop"), Transcript()
    helper.say("Look.")
    helper.answer("h1", 0, 3000)
    parent.say("One.")
    parent.answer("m1", 0, 5000)
    for line in helper.lines:
        told = {key: line[key] for key in ("type", "uuid", "timestamp", "message")}
        parent.add("progress", data={"type": "agent_progress", "agentId": "a", "message": told})
    found = pycontext.analyze(parent.lines, group_by="project")
    assert [(one.value, one.requests) for one in found.groups["project"]] == [("/work/shop", 2)]
    assert found.conversations.count == 2


def test_every_cold_call_of_the_real_transcripts_has_a_cause(shared):
    found = pycontext.analyze(shared / "data/logs/claude_code").from_usage.causes
    assert {total.cause: total.requests for total in found} == {"tool-change": 3, "pause": 1}


def test_the_causes_of_expired_and_rebuilt_calls_stand_under_neither_total(tmp_path, shown_by):
    log = Transcript(version="2.1.0")
    for number, pause in enumerate((0, 7200, 0)):
        log.time += pause
        log.say(f"Question {number}.")
        log.answer(f"m{number}", 5000, 25_000 + 300 * number)
    lines = shown_by("analyze", write(tmp_path / "claude.jsonl", log.lines)).splitlines()
    after = lines[next(at for at, line in enumerate(lines) if "rebuilt the cache" in line) + 1]
    assert after.startswith("Why: ")
