"""`analyze --source`."""

import json
import random
import uuid

import pytest

import pycontext
from pycontext.linter.values import Const

HANDBOOK = " ".join(
    f"Rule {n}: weigh the {thing} before it leaves the yard."
    for n, thing in enumerate(["gravel", "timber", "slate", "sand"] * 20)
)


def log(system_of, turns=4):
    history, requests = [], []
    for turn in range(turns):
        history.append({"role": "user", "content": f"Where is load {turn}? " * 30})
        messages = [{"role": "system", "content": system_of(turn)}, *history]
        requests.append({"model": "m", "messages": messages})
        history.append({"role": "assistant", "content": f"Load {turn} is on its way. " * 30})
    return requests


def clock(turn):
    return f"You run the depot.\nYard clock: Thursday 10:0{turn}:11\n{HANDBOOK}"


@pytest.fixture
def traced(tmp_path, monkeypatch):
    def run(requests, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.chdir(tmp_path)
        source = pycontext.analyze(requests, source=".").breaks[0].source
        return source and (source.file, source.line, source.basis)

    return run


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.py", 'x = 1\ns = f"""You run the depot.\nYard clock: {stamp()}\n{BOOK}"""', 3),
        ("a.py", 's = "You run the depot.\\n"\ns += "Yard clock: " + stamp()\ns += BOOK', 2),
        ("a.py", 's = (\n"You run the depot.\\n"\n"Yard clock: %s\\n"\n) % stamp()', 3),
        ("a.ts", "const s = [\n'You run the depot.',\n`Yard clock: ${at}`,\nBOOK].join('\\n')", 3),
        ("a.go", 'package a\nvar s = fmt.Sprintf("You run the depot.\\nYard clock: %s\\n", t)', 2),
        ("a.j2", "You run the depot.\nYard clock: {{ at }}\n{% include 'book' %}", 2),
        ("a.yaml", "a: 1\ntext: |\n  You run the depot.\n  Yard clock: {at}\n", 4),
    ],
)
def test_a_value_is_traced_by_the_words_in_front_of_it(traced, name, text, line):
    others = {
        "book.md": HANDBOOK,
        "README.md": "You run the depot.\nYard clock: shown at the gate.",
        "tests/test_a.py": 'assert s == f"You run the depot.\\nYard clock: {t}\\n"',
        "logs.py": 'log.info(f"Yard clock: {t}")',
    }
    assert traced(log(clock), {name: text, **others}) == (name, line, "text")


def test_a_value_at_the_very_start_is_traced_by_what_follows(traced):
    chance = random.Random(1)
    requests = log(
        lambda _: f"[{uuid.UUID(int=chance.getrandbits(128))}] You run the depot. {HANDBOOK}"
    )
    files = {"a.rb": 'x = 1\ns = "[#{id}] You run the depot. #{book}"'}
    assert traced(requests, files) == ("a.rb", 2, "text")


def test_the_text_around_a_value_may_be_in_another_file(traced):
    code = 'BOOK = open("book.md").read()\ndef f(h, x):\n    s = BOOK + str(x)\n'
    code += '    c.messages.create(model="m", system=s, messages=h)\n'
    requests = log(lambda turn: f"{HANDBOOK} 10:0{turn}:11")
    assert traced(requests, {"a.py": code, "book.md": HANDBOOK}) == ("a.py", 3, "text")


def test_an_edit_is_traced_to_the_text_itself(traced):
    old, new = (
        f"You run the depot.\nClose at dusk.\n{verb} visitors.\n{HANDBOOK}"
        for verb in ("Greet", "Count")
    )
    requests = log(lambda turn: old if turn < 3 else new, turns=5)
    assert traced(requests, {"system.md": new}) == ("system.md", 3, "text")


def test_a_break_without_text_goes_by_the_only_finding_of_its_kind(traced):
    requests = log(lambda _: HANDBOOK, turns=6)
    for request in requests:
        request["messages"][1:] = request["messages"][1:][-5:]
    code = 'def f(h):\n    c.messages.create(model="m", system=S, messages=h[-5:])\n'
    assert traced(requests, {"a.py": code}) == ("a.py", 2, "rule")
    assert traced(requests, {"b.py": code}) is None


def test_other_source_gives_no_line(traced):
    assert traced(log(clock), {"a.py": 's = f"You bake bread. Oven: {t}"'}) is None


def test_the_command_shows_it_and_does_not_search_the_log(cli, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(log(clock)))
    (tmp_path / "a.py").write_text('s = f"You run the depot.\\nYard clock: {t}\\n{BOOK}"')
    assert (
        "Written at a.py:1"
        in cli("analyze", "log.json", "--source", ".", "--html", "p.html").stdout
    )
    assert "Written at a.py:1" in (tmp_path / "p.html").read_text()
    missing = cli("analyze", "log.json", "--source", "nowhere")
    assert (missing.returncode, "no folder nowhere" in missing.stderr) == (2, True)


CLOCK = 's = f"You run the depot.\\nYard clock: {t}\\n{BOOK}"'


@pytest.mark.parametrize(
    "name",
    [
        "tests/a.py",
        "a_test.go",
        "DepotTest.java",
        "docs/a.md",
        "README.md",
        "examples/a.py",
        "build/lib/a.py",
        "a_old.py",
        "a copy.py",
    ],
)
def test_a_file_that_is_not_run_is_never_named(traced, name):
    assert traced(log(clock), {name: CLOCK}) is None
    assert traced(log(clock), {"depot.py": CLOCK}) == ("depot.py", 1, "text")


def test_only_folders_within_the_source_count(tmp_path):
    (folder := tmp_path / "examples").mkdir()
    (folder / "a.py").write_text(CLOCK)
    assert pycontext.analyze(log(clock), source=folder).breaks[0].source.line == 1


def test_two_files_with_the_same_text_give_neither(traced):
    assert traced(log(clock), {"north.py": CLOCK, "south.py": CLOCK}) is None


@pytest.mark.parametrize(
    "text",
    [
        's = f"You bake bread.\\nCurrent time: {t}\\nMind the oven."',
        'label = f"Current time: {t}"',
        'log.info(f"You run the depot.\\nCurrent time: {t}")',
        '# s = f"You run the depot.\\nCurrent time: {t}"',
        's = f"You run the depot.\\n{rest}"',
        "from datetime import datetime\ndef f(h):\n"
        '    s = f"You bake bread at {datetime.now()}. {RECIPES}"\n'
        '    c.messages.create(model="m", system=s, messages=h)',
    ],
)
def test_another_clock_is_not_named(traced, text):
    requests = log(lambda turn: f"You run the depot.\nCurrent time: 10:0{turn}:11\n{HANDBOOK}")
    assert traced(requests, {"other.py": text}) is None
    own = 's = f"You run the depot.\\nCurrent time: {t}\\n{BOOK}"'
    found = traced(requests, {"depot.py": own})
    assert found == ("depot.py", 1, "text")


@pytest.mark.parametrize(
    "text",
    [
        'prompt += f"Current time: {t}"',
        f's += f"Current time: {{t}}"\nif rules:\n    s = s + more(yard, "{HANDBOOK[:200]}")',
    ],
)
def test_a_common_label_is_enough_in_a_file_that_writes_the_prompt(traced, text):
    requests = log(lambda turn: f"You run the depot.\nCurrent time: 10:0{turn}:11\n{HANDBOOK}")
    assert traced(requests, {"a.py": text}) == ("a.py", 1, "text")


def test_an_edit_is_not_traced_to_the_old_text_or_to_a_log(traced):
    old, new = (f"You run the depot.\n{verb} visitors.\n{HANDBOOK}" for verb in ("Greet", "Count"))
    requests = log(lambda turn: old if turn < 3 else new, turns=5)
    assert traced(requests, {"v1.md": old, "calls.json": json.dumps(requests)}) is None
    assert traced(requests, {"v2.md": new}) == ("v2.md", 2, "text")


def test_a_condition_keeps_a_number_that_no_later_one_gets():
    assert len({Const(at).number for at in range(100)}) == 100
