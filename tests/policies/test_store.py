import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pycontext import InputError
from pycontext.policies import Notes, Store
from tests.conftest import ROOT
from tests.policies.transcripts import agent, output

# Prints each reference only once the policy has returned it.
WRITER = """
import sys
from pycontext.policies import Mask, Store
from tests.policies.transcripts import request, results, step
path, start, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
conversation = Store(path).conversation("shared")
for number in range(start, start + count):
    reference = results(Mask(1, 1, store=conversation)(request(step(number), step(-1))))[0]
    conversation.note(f"note {number}")
    print(number, reference.split()[1], flush=True)
"""
# The file as version 1 writes it. Later versions must open this.
VERSION_1 = """
PRAGMA application_id = 1887003508; PRAGMA user_version = 1;
CREATE TABLE results (conversation TEXT NOT NULL, id TEXT NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (conversation, id));
CREATE TABLE notes (number INTEGER PRIMARY KEY, holder TEXT NOT NULL, lifetime TEXT NOT NULL,
    text TEXT NOT NULL, UNIQUE (holder, lifetime, text));
INSERT INTO results VALUES ('["conversation", "a"]', 'r1', '"text"');
INSERT INTO notes VALUES (1, '["owner", "o"]', 'durable', '"a note"');
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.sqlite"


def writer(path, start, count):
    command = [sys.executable, "-c", WRITER, path, str(start), str(count)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def assert_all_are_there(path, lines):
    with Store(path) as store:
        conversation = store.conversation("shared")
        for number, name in map(str.split, lines):
            assert conversation.result(name) == output(int(number))
            assert f"note {number}" in conversation.notes()


def test_a_killed_process_loses_nothing_that_it_acknowledged(path):
    with writer(path, 0, 10**6) as process:
        lines = [process.stdout.readline() for _ in range(25)]
        process.kill()
        lines += [line for line in process.stdout if line.endswith("\n")]
    assert_all_are_there(path, lines)


def test_two_processes_write_at_once(path):
    with writer(path, 0, 40) as one, writer(path, 40, 40) as other:
        lines = [*one.stdout, *other.stdout]
    assert len(lines) == 80
    assert_all_are_there(path, lines)


def test_any_content_comes_back_and_only_to_its_conversation(path):
    contents = {"r1": "\0 \ud800 é\r\n'; DROP TABLE results", "r2": [{"type": "text", "text": "a"}]}
    with Store(path) as store:
        store.conversation("a", "o").keep(contents)
        assert {
            name: store.conversation("a").answer(f'{{"id": "{name}"}}') for name in contents
        } == contents
        for arguments in ('{"id": "r1"}', "{", "[]", {"id": 5}, {"id": "\ud800"}):
            assert store.conversation("b", "o").answer(arguments).startswith("Error")
    assert path.stat().st_mode & 0o077 == 0


def test_notes_expire_by_their_lifetimes(path):
    with Store(path) as store:
        conversation = store.conversation("a", owner="o")
        for lifetime in ("turn", "conversation", "durable"):
            conversation.note(f"for a {lifetime}", lifetime)
        conversation.keep({"r1": "text"})
        sent = Notes(store=conversation)(agent(1))["messages"]
        assert ("for a durable" in sent[1]["content"], "for a turn" in sent[-1]["content"]) == (
            True,
            True,
        )
        assert store.conversation("b", owner="o").notes() == ["for a durable"]
        assert store.conversation("o").notes() == store.conversation("c", owner="a").notes() == []
        conversation.end_turn()
        assert conversation.notes() == ["for a conversation", "for a durable"]
        conversation.end()
        assert conversation.notes() == ["for a durable"]
        assert conversation.answer({"id": "r1"}).startswith("Error")
        conversation.forget("for a durable")
        assert conversation.notes() == []


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_version_1_opens(path):
    run_sql(path, VERSION_1)
    with Store(path) as store:
        conversation = store.conversation("a", "o")
        assert (conversation.result("r1"), conversation.notes()) == ("text", ["a note"])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (VERSION_1 + "PRAGMA user_version = 2", "newer pycontext"),
        ("CREATE TABLE a (b)", "not a pycontext store"),
    ],
)
def test_another_file_is_refused_and_left_as_it_is(path, script, message):
    run_sql(path, script)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Store(path)
    assert path.read_bytes() == before
