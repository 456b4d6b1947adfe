"""Each quick way of reading gives what the plain way does."""

import json
import random

import pytest
from hypothesis import given, settings

import pycontext
from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.logs import loose_json, opening
from pycontext.logs.formats import attributes, chat
from pycontext.logs.formats.claude_code import ClaudeCode
from pycontext.report.json import as_json
from tests.readers import agents, exports
from tests.readers.test_odd_records import ODD_VALUES, places
from tests.test_json import VALUES
from tests.traffic import ODD_TEXTS, conversation, make_tools, requests_of, system

EXPORTS = [
    *(exports.plain, exports.litellm, exports.spend_log, exports.langfuse, exports.gen_ai),
    *(exports.otlp, exports.open_inference, exports.bedrock, exports.cloudwatch),
]


def session(seed):
    rng = random.Random(seed)
    tools = make_tools(rng, 3)
    return list(requests_of([system("Be brief."), *conversation(rng, tools, 6)], tools))


def outcome(log, **options):
    return as_json(pycontext.analyze(log, max_skipped=1, **options))


def wandering_transcript(seed):
    """With branches, compactions, results that come late, and some values of the wrong kind."""
    rng, log = random.Random(seed), exports.Transcript(f"s{seed}", cwd="/code/app")
    log.say("Start.")
    for number in range(60):
        earlier = rng.choice([..., ..., rng.choice(log.lines)["uuid"]])
        text, call = rng.choice(ODD_TEXTS), f"c{rng.randrange(number + 1)}"
        use = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {"path": text}}
        log.answer(f"m{seed // 2}-{number}", rng.randrange(9000), 100, use, parent=earlier)
        log.say([{"type": "tool_result", "tool_use_id": call, "content": text}])
        log.lines[-1]["toolUseResult"] = {"stdout": text, "lines": [1.5, None, {}]}
        if rng.random() < 0.1:
            log.add("system", None, subtype="compact_boundary")
        if rng.random() < 0.1:
            cleared = {"compactedToolIds": [call]}
            log.add("system", subtype="microcompact_boundary", microcompactMetadata=cleared)
    lines = json.loads(json.dumps(log.lines))
    for line in rng.sample(lines[1:], 12):
        holder, key = rng.choice(list(places(line)))
        holder[key] = rng.choice(ODD_VALUES)
    return lines


@pytest.mark.parametrize("seed", range(0, 12, 2))
def test_a_transcript_as_bytes_and_as_records(seed, tmp_path, monkeypatch):
    for copy in (seed, seed + 1):
        exports.write(tmp_path / f"{copy}.jsonl", wandering_transcript(copy))
    scanned = outcome(tmp_path)
    monkeypatch.setattr(ClaudeCode, "is_native", False)
    assert scanned == outcome(tmp_path)
    assert json.loads(scanned)["requests"] > 100


def test_files_that_start_alike_are_recognised_as_each_is_alone(tmp_path, monkeypatch):
    for copy, request in enumerate(session(0)[:3], 10):
        made = {shape.__name__: [shape(copy, request)] for shape in EXPORTS}
        made |= {name: make() for name, make in agents.SESSIONS.items()}
        made |= {"claude": exports.claude_code(f"s{copy}", request), "bare": [request]}
        made |= {"codex": exports.codex(f"s{copy}", request), "other": [{"level": copy}]}
        for name, records in made.items():
            lines = records if isinstance(records, list) else [records]
            exports.write(tmp_path / f"{name}-{copy}.jsonl", lines)

    def recognised():
        logs = opening.open_logs(tmp_path, Settings())
        return [(log.source.name, log.reader, log.is_recognised, log.request_path) for log in logs]

    opened, alone = [], opening.open_source
    monkeypatch.setattr(opening, "open_source", lambda *given: opened.append(1) or alone(*given))
    quick, quickly_opened = (recognised(), outcome(tmp_path)), len(opened)
    monkeypatch.setattr(opening, "_survey", lambda *_: {})
    assert quick == (recognised(), outcome(tmp_path))
    assert quickly_opened < len(opened) - quickly_opened


@pytest.mark.parametrize("shape", [exports.langfuse, exports.gen_ai, exports.open_inference])
def test_a_repeated_message_is_converted_once(shape, tmp_path, monkeypatch):
    requests = [request for pair in zip(session(1), session(2), strict=False) for request in pair]
    log = exports.write(tmp_path / "log", (shape(*call) for call in enumerate(requests)))
    shared = outcome(log)
    for module in (chat, attributes):
        monkeypatch.setattr(module, "each", lambda make, items: list(map(make, items)))
    monkeypatch.setattr(loose_json, "LONG_TEXT", 1 << 30)
    assert shared == outcome(log)
    assert json.loads(shared)["requests"] == len(requests)


@settings(max_examples=200)
@given(VALUES, VALUES)
def test_shared_values_are_those_of_the_json(first, second):
    messages = [{"a": first}, {"a": second}, {"a": first}, first]
    for value in (messages, {"messages": messages[1:]}, messages):
        text = json.dumps(value)
        assert json.dumps(_core.decode(text)) == json.dumps(json.loads(text))
