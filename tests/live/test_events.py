"""What `follow` reports while a log grows, and that it ends as a plain run does."""

import csv
import io
import json
import random
import shlex
import sqlite3
import threading
import time
from pathlib import Path

import pytest

import pycontext
from pycontext import InputError, _core
from pycontext.commands.analyze import Task
from pycontext.commands.events import Notice
from pycontext.logs.live import copies, listing, scanning
from pycontext.report.events import EventView
from tests import planting
from tests.golden import logs
from tests.live.writing import append, lines, of_type
from tests.readers import exports
from tests.traffic import jsonl

BROKEN = lines(planting.clock, conversations=2, turns=5)
WHOLE_FILES = ("sharegpt", "parquet")


@pytest.fixture
def reads_once(monkeypatch):
    """Fails a run that reads the logs again at its end."""
    monkeypatch.setattr(Task, "run", lambda *_: pytest.fail("read again"))
    return monkeypatch.undo


def test_a_break_comes_with_its_line_and_the_result_needs_no_second_reading(reads_once, tmp_path):
    log = tmp_path / "log.jsonl"
    log.touch()
    found = []
    with pycontext.follow(log, ttl="5m", per_request=tmp_path / "live.csv") as live:
        assert [(event.type, event.requests) for event in live.poll()] == [("ready", 0)]
        for number, line in enumerate(BROKEN, 1):
            append(log, line)
            found += (events := live.poll())
            assert all(event.line == number and not event.backlog for event in events)
        result = live.finish()
    reads_once()
    assert result == pycontext.analyze(log, ttl="5m", per_request=tmp_path / "plain.csv")
    assert (tmp_path / "live.csv").read_text() == (tmp_path / "plain.csv").read_text()
    (whole,) = result.breaks
    assert len(found) == found[-1].total_requests == whole.requests > 5
    assert sum(event.lost_tokens for event in found) == whole.lost_tokens
    assert (found[0].example, found[0].fix) == (whole.example, whole.fix)
    last = found[-1].example
    places = f"{last.previous_file}:{last.previous_line}", f"{last.file}:{last.line}"
    assert pycontext.diff(*places).difference.cause == found[-1].cause == "timestamp"


def test_the_backlog_gives_one_event_to_a_break():
    append("log.jsonl", *BROKEN)
    with pycontext.follow("log.jsonl") as live:
        earlier, ready = live.poll()
        assert (earlier.backlog, ready.type, ready.requests) == (True, "ready", len(BROKEN))
        assert earlier.requests == live.finish().breaks[0].requests


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("options", [{}, {"request_field": "request"}])
def test_a_record_may_be_cut_anywhere(indent, options):
    records = [json.dumps(json.loads(line), indent=indent, ensure_ascii=False) for line in BROKEN]
    text, rng = "\n".join(records).encode(), random.Random(0)
    within_characters = [at + 1 for at in range(len(text)) if text[at] == "日".encode()[0]]
    cuts = sorted([1, 9, *rng.sample(range(len(text)), 30), *within_characters, len(text)])
    append("log.jsonl")
    events = []
    with pycontext.follow("log.jsonl", **options) as live:
        for start, end in zip([0, *cuts], cuts, strict=False):
            append("log.jsonl", text[start:end])
            events += live.poll()
        result = live.finish()
    assert result == pycontext.analyze("log.jsonl", **options)
    assert not of_type("notice", events)
    assert sum(event.requests for event in of_type("break", events)) == result.breaks[0].requests


def test_a_table_may_be_cut_inside_a_cell_of_many_lines():
    table = csv.writer(text := io.StringIO())
    table.writerow(["timestamp", "request"])
    for record in map(json.loads, BROKEN):
        table.writerow([record["timestamp"], json.dumps(record["request"], indent=0)])
    append("log.csv")
    whole, events = text.getvalue().encode(), []
    with pycontext.follow("log.csv") as live:
        for start in range(0, len(whole), 3001):
            append("log.csv", whole[start : start + 3001])
            events += live.poll()
        assert live.finish() == pycontext.analyze("log.csv")
    assert {event.type for event in events[1:]} <= {"break", "ready"}
    for event in of_type("break", events):
        assert whole.splitlines()[event.line - 1].startswith(str(exports.START)[:5].encode())
    assert of_type("break", events)[-1].total_requests == len(BROKEN) - 1


def test_bad_lines_are_told_of_and_a_last_half_line_is_skipped():
    append("log.jsonl", *BROKEN)
    with pycontext.follow("log.jsonl") as live:
        live.poll()
        append("log.jsonl", b"Traceback\n", BROKEN[0][:50])
        (notice,) = live.poll()
        assert notice.line == len(BROKEN) + 1
        result = live.finish()
    assert result == pycontext.analyze("log.jsonl")
    assert result.skipped == 2


@pytest.mark.parametrize("is_timed", [True, False])
def test_files_that_interleave_and_lag(is_timed):
    written = lines(logs.late_clock, is_timed=is_timed, conversations=3, turns=3)
    Path("logs").mkdir()
    with pycontext.follow("logs", ttl=25, per_request="live.csv") as live:
        for name, first in (("z.jsonl", 2), ("new/deep/a.jsonl", 0), ("m.jsonl", 1)):
            for line in written[first::3]:
                append(f"logs/{name}", line)
                live.poll()
        append("logs/notes.txt", b"no log")
        assert live.finish() == pycontext.analyze("logs", ttl=25, per_request="plain.csv")
    assert Path("live.csv").read_text() == Path("plain.csv").read_text()


def test_a_glob_may_match_nothing_at_first():
    with pycontext.follow("*/*.jsonl") as live:
        live.poll()
        append("a/log.jsonl", *BROKEN)
        append("a/log.txt", *BROKEN)
        assert of_type("break", live.poll())[0].file == "a/log.jsonl"
        assert live.finish() == pycontext.analyze("*/*.jsonl")


@pytest.mark.parametrize("name", [name for name in logs.FORMATS if name not in WHOLE_FILES])
def test_every_format_ends_as_a_plain_run(name):
    log, *words = shlex.split(logs.FORMATS[name]())
    options = {
        key[2:].replace("-", "_"): words[at + 1] for at, key in enumerate(words) if not at % 2
    }
    plain = pycontext.analyze(log, replay=False, **options)
    files = sorted(Path(log).iterdir()) if Path(log).is_dir() else [Path(log)]
    texts = {file: file.read_bytes() for file in files}
    for file in files:
        file.write_bytes(b"")
    with pycontext.follow(log, replay=False, **options) as live:
        events = live.poll()
        for file, text in texts.items():
            for line in text.splitlines(keepends=True):
                append(file, line)
                events += live.poll()
        assert live.finish() == plain
    if not name.startswith("batch"):
        assert {e.cause for e in of_type("break", events)} == {b.cause for b in plain.breaks}


def test_secrets_are_masked():
    def greet(request, number, rng):
        request["messages"][0]["content"] = f"For ann{number}@example.org. " + "Be kind. " * 400

    append("log.jsonl", *lines(greet))
    with pycontext.follow("log.jsonl") as live:
        shown = repr(of_type("break", live.poll()))
    assert "[email#1]" in shown
    assert "example.org" not in shown


@pytest.mark.parametrize("readers", [0, 16])
def test_a_rebuilt_cache_shows_at_the_first_line_of_its_call(readers, monkeypatch):
    monkeypatch.setattr(scanning, "FEWEST_READERS", readers)
    monkeypatch.setattr(scanning, "MOST_READERS", readers)
    session, blocks = exports.Transcript(), [{"type": "text", "text": word} for word in "abc"]
    for number, (read, written) in enumerate([(0, 9000), (9000, 100), (0, 9200), (9200, 50)]):
        session.say(f"Question {number}")
        session.answer(f"answer-{number}", read, written, *blocks)
    Path("projects").mkdir()
    events = []
    with pycontext.follow("projects") as live:
        live.poll()
        for number, line in enumerate(session.lines, 1):
            append("projects/app/s.jsonl", jsonl([line]).encode())
            Path("projects/app/index.json").write_text(json.dumps({"entries": [0] * number}))
            events += [(number, found) for found in live.poll()]
        result = live.finish()
    assert result == pycontext.analyze("projects")
    assert result.reported.output_tokens == 4 * len(blocks)
    ((number, event),) = events
    assert (number, event.line, event.type, event.kind) == (10, 10, "cold_call", "rebuilt")
    assert event.tokens == result.from_usage.rebuilt_tokens


def database():
    sqlite3.connect("log.db").execute("CREATE TABLE calls (body)").connection.close()
    return "log.db"


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (logs.sharegpt, "is a JSON array, which cannot be followed"),
        (logs.parquet_table, "is a Parquet file, which cannot be followed"),
        (database, "is a database, which cannot be followed"),
        (lambda: "memory://logs/", "needs local files"),
        (lambda: "absent.jsonl", "no such file"),
        (lambda: logs.write([{"level": "info"}] * 200), "no usable request"),
        (lambda: [{"messages": []}], "analyze takes requests"),
    ],
)
def test_what_cannot_be_followed_is_refused_at_once(write, reason):
    with pytest.raises(InputError, match=reason), pycontext.follow(write()) as live:  # noqa: PT012
        list(live)
        live.finish()


def test_in_a_folder_an_array_is_counted_at_the_end():
    append("logs/a.jsonl", *BROKEN[:4])
    with pycontext.follow("logs") as live:
        events = []
        for end in (6, 9):
            Path("logs/b.json").write_bytes(b"[" + b",".join(BROKEN[4:end]) + b"]")
            events += live.poll()
        assert [notice.file for notice in of_type("notice", events)] == ["logs/b.json"]
        assert live.finish() == pycontext.analyze("logs")


@pytest.mark.parametrize("start", [b"[null, ", b"\n[\n"])
def test_a_file_that_turns_out_to_be_an_array_is_told_of(start):
    append("log.json")
    with pycontext.follow("log.json") as live:
        Path("log.json").write_bytes(start + b",".join(BROKEN) + b"]")
        (notice,) = of_type("notice", live.poll())
        assert "is a JSON array, which cannot be followed" in notice.message


@pytest.mark.parametrize("before", [BROKEN[0], b" " * 5000])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_after_the_start_of_a_file_is_read_at_once(before, indent):
    append("log.jsonl", before)
    with pycontext.follow("log.jsonl") as live:
        append("log.jsonl", json.dumps(list(map(json.loads, BROKEN[1:])), indent=indent).encode())
        assert of_type("break", live.poll())
        assert live.finish() == pycontext.analyze("log.jsonl")


def test_a_large_folder_is_watched_by_the_system(monkeypatch):
    monkeypatch.setattr(listing, "LONGEST_PAUSE", 0)
    monkeypatch.setattr(listing, "PAUSE_FOR_COST_IF_TOLD", 1e12)  # So no look at all files helps.
    append("logs/a.jsonl", *BROKEN[:2])
    deadline, watched = time.monotonic() + 60, listing.Listing(["logs"])

    def wait_for(is_there):
        while not is_there(watched.look(at_once=False)):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    wait_for(lambda _: watched._folders._due > deadline)
    append("logs/new/b.jsonl", BROKEN[2])
    wait_for(lambda changes: "logs/new/b.jsonl" in changes)
    append("logs/a.jsonl", BROKEN[3])
    wait_for(lambda changes: "logs/a.jsonl" in changes)
    Path("logs/a.jsonl").unlink()
    wait_for(lambda changes: changes.get("logs/a.jsonl", 0) is None)
    watched.close()


def test_another_thread_can_stop_the_loop():
    append("log.jsonl", *BROKEN[:1])
    with pycontext.follow("log.jsonl") as live:
        kinds = []
        for event in live:
            kinds.append(event.type)
            if event.type == "ready":
                append("log.jsonl", *BROKEN[1:])
                threading.Thread(target=live.stop).start()
        assert set(kinds) == {"ready", "break"}
        assert live.finish().requests == len(BROKEN)


def test_the_terminal_is_not_flooded():
    append("log.jsonl")
    now, shown = 0, []
    view = EventView(clock=lambda: now)
    with pycontext.follow("log.jsonl") as live:
        live.poll()
        for number, line in enumerate(BROKEN, 1):
            now += 60 * (number == len(BROKEN))
            append("log.jsonl", line)
            shown += [list(view.show(event)) for event in live.poll()]
    assert [min(len(blocks), 2) for blocks in shown] == [2, 1, 1, *[0] * (len(shown) - 4), 1]
    assert f"{len(shown)} requests so far" in shown[-1][0].text
    notices = [Notice(file="a", line=1, message="bad")] * 50
    assert sum(len(list(view.show(notice))) for notice in notices) == 5


@pytest.mark.parametrize("cache", ["vllm", "anthropic"])
def test_tables_on_disk_change_no_answer(cache, monkeypatch):
    monkeypatch.setattr(copies, "BYTES_IN_MEMORY", 100_000)
    bodies = logs.requests(logs.late_clock, conversations=150, turns=3, tools=1)
    records = logs.timed(map(logs.marked_anthropic, bodies), seconds=1)
    logs.write([record | {"request_id": f"{n % 550}"} for n, record in enumerate(records * 2)])
    plain = pycontext.analyze("log.jsonl", cache=cache, ttl=200, replay=False)
    monkeypatch.setattr("pycontext.commands.follow.TABLE_SHARE", 1 << 22)
    with pycontext.follow("log.jsonl", cache=cache, ttl=200, replay=False) as live:
        assert live.finish() == plain


def test_a_spilling_map_equals_a_dict():
    usual, rng = _core.exchange_table_bytes(2000), random.Random(0)
    try:
        owners, twin = _core.Owners(), {}
        pairs = [(rng.randrange(-20_000, 20_000), rng.randrange(3)) for _ in range(60_000)]
        expected = [twin.setdefault(call, place) == place for call, place in pairs]
        assert [owners.is_first(*pair) for pair in pairs] == expected
    finally:
        _core.exchange_table_bytes(usual)
