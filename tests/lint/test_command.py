import json
import re
import subprocess
import sys

import pytest

import pycontext
from pycontext.linter.reader import SUFFIXES
from pycontext.linter.rules import RULES
from pycontext.report import lint as report
from tests.conftest import ROOT

BREAKER = '''\
from datetime import date, datetime
def ask(history):
    system = f"""You are a clerk.
It is {datetime.now()}. {RULES}"""
    client.messages.create(model="m", system=system, messages=history)
'''
DATED = BREAKER.replace("datetime.now", "date.today")
FIXED = BREAKER.replace("It is {datetime.now()}. ", "")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return pycontext.lint(".", **options)

    return write


def test_what_the_user_sees(project, cli):
    project({"app.py": BREAKER})
    done = cli("lint")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "app.py:4:8: error[clock-in-prefix] The time changes on every request, "
        "and comes before the whole history.",
        '  4 | It is {datetime.now()}. {RULES}"""',
        "    |        ^^^^^^^^^^^^^^",
        "    path: app.py:4 > 5",
        "    fix: Move it after the history, to the newest turn, and keep it there from then on.",
        "",
        "1 error in 1 file. 1 prompt understood. `pycontext lint --explain RULE` says more.",
    ]


def test_warnings_fail_only_when_configured(project, cli):
    project({"app.py": DATED})
    assert cli("lint", "app.py").returncode == 0
    project({"pyproject.toml": '[tool.pycontext.lint]\nfail-on = "warning"'})
    done = cli("lint", "--format", "json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["findings"][0]["severity"] == "warning"
    assert cli("lint", "--ignore", "clock-in-prefix").returncode == 0


def test_files_that_do_not_parse_are_named_and_the_rest_checked(project):
    broken = {
        "a.py": "def f(:",
        "b.ts": "const = {",
        "c.j2": "{% if %}",
        "d.hbs": "{{#if a}}",
        "e.yaml": 'system_prompt: "open',
        "f.json": '{"system_prompt": ',
        "g.toml": "system_prompt = ",
        "h.py": b"x = 1\0",
        "i.py": "#" * (5 << 20),
        "j.py": "x = " + "[" * 5000,
    }
    result = project({**broken, "app.py": BREAKER, "chart.yaml": "{{ if }}: [", "x.txt": b"\0\1"})
    assert [unparsed.file for unparsed in result.unparsed] == list(broken)
    assert [finding.file for finding in result.findings] == ["app.py"]


@pytest.mark.parametrize(
    "saved",
    [
        BREAKER.replace("\n", "\r\n").encode(),
        BREAKER.replace("\n", "\r").encode(),
        BREAKER.encode("utf-8-sig"),
        BREAKER.encode("utf-16"),
        BREAKER.replace("clerk", "commis à").encode("latin-1"),
    ],
)
def test_a_file_as_people_save_it(project, saved):
    assert [(f.line, f.column) for f in project({"APP.PY": saved}).findings] == [(4, 8)]


def test_columns_count_characters(project):
    (found,) = project({"app.py": BREAKER.replace("It is", "时间 é")}).findings
    assert found.text[found.column - 1 : found.end_column - 1] == "datetime.now()"


def test_ignored_and_excluded_files(project):
    names = ["a.py", "out/a.py", "src/gen.py", "src/keep/gen.py", "old/a.py", "node_modules/a.py"]
    ignores = {".gitignore": "out/\ngen.py\n", "src/keep/.gitignore": "!gen.py\n", ".git/HEAD": ""}
    result = project({**dict.fromkeys(names, BREAKER), **ignores}, exclude=["/old"])
    assert [finding.file for finding in result.findings] == ["a.py", "src/keep/gen.py"]
    assert [finding.file for finding in pycontext.lint("src").findings] == ["src/keep/gen.py"]
    assert pycontext.lint(["out", "src/gen.py"]).files == 2
    assert pycontext.lint("old/a.py", exclude=["old"]).files == 0
    assert project({}, per_file_ignores={"*.py": ["clock-in-prefix"]}).findings == []
    assert project({}, select=["sliding-window"]).findings == []


TEMPLATE = "Be brief.\nIt is {{ now }}. Answer in plain words, and never guess at a price.\n"


@pytest.mark.parametrize(
    ("name", "text", "is_silent"),
    [
        ("a.py", BREAKER.replace('}"""', '}"""  # pycontext: ignore[clock-in-prefix]'), True),
        ("a.py", BREAKER.replace("    system =", "    # pycontext: ignore\n    system ="), True),
        ("a.py", "# pycontext: ignore-file[content-order, clock-in-prefix]\n" + BREAKER, True),
        ("a.py", BREAKER.replace('}"""', '}"""  # pycontext: ignore[sliding-window]'), False),
        ("a.py", "# pycontext: ignore\n" + BREAKER, False),
        ("system.j2", TEMPLATE.replace("It", "{# pycontext: ignore #}\nIt"), True),
        ("system.j2", "{# pycontext: ignore #}\n" + TEMPLATE, False),
        (
            "a.yaml",
            "model: m\nsystem: |  # pycontext: ignore\n  " + TEMPLATE.replace("\n", "\n  "),
            True,
        ),
        ("a.toml", f'model = "m"\n# pycontext: ignore\nsystem = """\n{TEMPLATE}"""', True),
    ],
)
def test_suppression(project, name, text, is_silent):
    assert project({name: re.sub("pycontext: ignore", "", text)}).findings
    assert (project({name: text}).findings == []) is is_silent


@pytest.mark.parametrize(
    ("imported", "callee"),
    [
        ("house.llm import ask as a", "a"),
        ("house.llm import ask", "ask"),
        ("house import llm", "llm.ask"),
    ],
)
def test_the_users_own_sinks_and_names(project, imported, callee):
    code = f"from {imported}\ndef f(past):\n    {callee}(past, brief=f'Load {{gauge.read()}}')\n"
    sinks = {"house.llm.ask": {"messages": 0, "system": "brief"}}
    assert project({"a.py": code}, sinks=sinks).findings == []
    assert project({}, volatile=["gauge.read"]).findings == []
    (found,) = project({}, sinks=sinks, volatile=["gauge.read"]).findings
    assert (found.rule, found.line, found.severity) == ("live-state-in-prefix", 3, "error")
    assert project({"system.j2": TEMPLATE}, volatile={"now": "never"}).findings == []
    assert [project({}, **given).failed for given in ({}, {"volatile": ["now"]})] == [False, True]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('select = ["clock"]', "did you mean clock-in-prefix"),
        ('ignore = "content-order"', "ignore must be a list"),
        ("sink = []", "unknown key 'sink'"),
        ('volatile = { x = "often" }', "volatile.x must be one of"),
        ("sinks = { llm.ask = { system = 0 } }", "quote a name"),
        ('fail-on = "always"', "fail-on must be one of"),
    ],
)
def test_a_bad_setting_is_named(project, cli, config, message):
    project({"pycontext.toml": f"[lint]\n{config}"})
    done = cli("lint")
    assert (done.returncode, message in done.stderr) == (2, True)


def test_source_text_stays_text(project):
    result = project({"a,b:%\x1b.py": BREAKER.replace("It is", "\x1b[2J")})
    assert "\x1b" not in report.as_text(result, colour=False)
    assert report.as_github(result).startswith("::error file=a%2Cb%3A%25\\x1b.py,line=4,col=7,")


def test_sarif_places_each_finding(project):
    result = project({"my app.py": BREAKER, "b.py": "def f(:"})
    (run,) = json.loads(report.as_sarif(result, "1"))["runs"]
    (found,) = run["results"]
    assert run["tool"]["driver"]["rules"][found["ruleIndex"]]["id"] == found["ruleId"]
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20app.py"},
        "region": {"startLine": 4, "startColumn": 8, "endColumn": 22},
    }
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1


@pytest.mark.parametrize("name", [name for name, rule in RULES.items() if rule.check])
def test_a_rules_examples_do_as_its_text_says(project, name):
    def findings(example):
        body = "".join(f"    {line}\n" for line in example.splitlines())
        code = f"import uuid\nfrom datetime import datetime\ndef f(history, question):\n{body}"
        return {finding.rule for finding in project({"a.py": code}).findings}

    breaks, keeps = re.findall(r"```python\n(.*?)```", RULES[name].doc, re.DOTALL)
    assert (findings(breaks), findings(keeps)) == ({name}, set())


def test_the_page_of_rules_is_what_explain_prints(cli):
    page = (ROOT / "docs/rules.md").read_text()
    assert page.endswith("\n".join(map(report.explanation, RULES)))
    assert cli("lint", "--explain", "sliding-window").stdout in page


def test_nothing_heavy_is_loaded(project):
    project({"app.py": BREAKER})
    command = [sys.executable, "-X", "importtime", "-m", "pycontext", "lint", "app.py"]
    loaded = set(
        re.findall(r"\| +(\S+)", subprocess.run(command, capture_output=True, text=True).stderr)
    )
    assert "pycontext.linter.checker" in loaded
    assert not loaded & {"rich", "jinja2", "yaml", "numpy", "tokenizers", "pycontext._core"}
    assert not loaded & {"pycontext.base.settings", "pycontext.cli.options"}


def test_a_misspelt_command_is_refused_and_help_lists_them_all(cli):
    done = cli("lnit")
    assert (done.returncode, "No such command 'lnit'" in done.stderr) == (2, True)
    listed = re.findall(r"(?m)^  (\w+)  ", cli("--help").stdout)
    sources = (ROOT / "pycontext/cli").glob("*.py")
    assert listed == sorted(path.stem for path in sources if "@click.command" in path.read_text())


def test_a_folder_with_nothing_of_a_known_kind_is_refused(project, cli):
    others = ["ruby/a.rb", "ruby/node_modules/a.js", "ruby/env/pyvenv.cfg", "ruby/env/bin/a.py"]
    project(dict.fromkeys([*others, "plain/deep/A.PY"], ""))
    done = cli("lint", "plain", "ruby")
    assert (done.returncode, done.stdout) == (2, "")
    assert "the folder ruby has no file" in done.stderr
    assert set(SUFFIXES) <= set(done.stderr.split())
    assert (pycontext.lint("plain").files, pycontext.lint("plain").failed) == (1, False)
    for paths in ("plain", ["ruby/a.rb", "plain/deep/A.PY"]):
        result = pycontext.lint(paths, exclude=["deep"])
        assert (result.files, result.failed) == (0, False)


def test_a_folder_of_test_data_is_left_out_wherever_it_is(tmp_path):
    (tmp_path / "test-data").mkdir()
    (tmp_path / "test-data" / "broken.py").write_text("def (")
    (tmp_path / "app.py").write_text("")
    assert pycontext.lint(tmp_path).files == 1
    assert pycontext.lint(tmp_path / "test-data" / "broken.py").unparsed
