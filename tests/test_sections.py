"""A section of the report is one file, and its figures are part of a plain result."""

import difflib
import importlib
import json
import pickle
import random
import subprocess
import sys
import typing

import pytest

import pycontext
from pycontext import sections
from pycontext.findings.advice import AdviceKind
from pycontext.findings.causes import Cause
from pycontext.report.analysis import show_analysis
from pycontext.report.json import as_json
from pycontext.report.terminal import make_console, print_blocks
from pycontext.sections.section import find_sections
from pycontext.sections.tools import LEAST_SIMILARITY, find_nearest
from tests.conftest import ROOT, example_under
from tests.traffic import agent_log

EXAMPLE = ROOT / "examples/support_agent.jsonl"
MARKUP = "<b>[red]\x1b[2J"
NEW_SECTION = """
from pycontext.sections.blocks import Chart, Heading, Line, Table
from pycontext.sections.section import Section

def measure(run):
    return {"mean_prompt": {name: model.tokens // model.requests
                            for (name, _), model in run.core.by_model.items()}}

def show(report):
    means = report.result.extra["mean_prompt"]
    yield Heading("Mean prompt")
    yield from means
    yield from map(Line, means)
    yield Table(["Model", "mean"], [[name, report.tokens(mean)] for name, mean in means.items()])
    yield Chart("The means", lambda axes, _: axes.plot(list(means.values()), label="mean"))

SECTION = Section(measure, details={35: show}, page={95: show})
"""


@pytest.fixture
def result_with_new_section(tmp_path, monkeypatch):
    (tmp_path / "mean_prompt.py").write_text(NEW_SECTION)
    monkeypatch.setattr(sections, "__path__", [*sections.__path__, str(tmp_path)])
    find_sections.cache_clear()
    yield pycontext.analyze([{**request, "model": MARKUP} for request in agent_log()])
    find_sections.cache_clear()
    del sys.modules["pycontext.sections.mean_prompt"], sections.mean_prompt


def test_a_new_section_is_in_the_result_and_last_in_the_json(result_with_new_section):
    result = result_with_new_section
    means = {MARKUP: result.tokens.total // result.requests}
    assert result.extra == {"mean_prompt": means}
    *_, before_last, last = json.loads(as_json(result)).items()
    assert (before_last[0], last) == ("skipped_lines", ("mean_prompt", means))
    assert pickle.loads(pickle.dumps(result)) == result


def test_the_documented_section_works(result_with_new_section, tmp_path, capsys):
    (tmp_path / "documented.py").write_text(example_under("Adding a report section"))
    (tmp_path / "mean_prompt.py").unlink()
    importlib.invalidate_caches()
    find_sections.cache_clear()
    result = pycontext.analyze(EXAMPLE)
    print_blocks(make_console(), show_analysis(result, details=True))
    assert f"~{result.tokens.total // result.requests} tokens a request." in capsys.readouterr().out


def test_a_new_section_is_in_the_terminal_as_text(result_with_new_section, capsys):
    print_blocks(make_console(), show_analysis(result_with_new_section, details=True))
    before, after = capsys.readouterr().out.split("Mean prompt")
    assert "mean result" in before
    assert after.partition("hit rate")[0].count("<b>[red]\\x1b[2J") == 3
    assert "\x1b" not in before + after


def test_a_new_section_is_in_the_page_as_text(result_with_new_section, tmp_path):
    pycontext.write_html(result_with_new_section, tmp_path / "page.html")
    before, after = (tmp_path / "page.html").read_text("utf-8").split("<h2>Mean prompt</h2>")
    section = after.partition("<h2>Models")[0]
    assert "<h2>Tools</h2>" in before
    assert section.count("&lt;b&gt;[red]\\x1b[2J") == 3
    assert section.count("<svg") == 1


def test_causes_and_advice_are_enums_that_survive_pickling():
    result = pycontext.analyze(EXAMPLE)
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result
    assert copy.breaks[0].cause is Cause.TIMESTAMP
    assert copy.advice[0].kind is AdviceKind.FIX_CACHE
    assert typing.get_type_hints(type(result))["cache"] is type(result.cache)


def test_the_docs_list_every_kind_of_advice():
    page = (ROOT / "docs/report.md").read_text("utf-8")
    assert [kind for kind in AdviceKind if f"| `{kind}` |" not in page] == []


def test_every_public_name_loads_and_is_known_to_type_checkers():
    source = (ROOT / "pycontext/__init__.py").read_text("utf-8")
    assert source.count(" as ") == len(pycontext.__all__)
    for name in pycontext.__all__:
        assert f"from {getattr(pycontext, name).__module__} import {name} as {name}\n" in source


@pytest.mark.parametrize("command", ["analyze", "simulate", "compare"])
def test_json_loads_nothing_that_draws(command, tmp_path):
    (tmp_path / "log").write_text(EXAMPLE.read_text("utf-8") + "junk\n", "utf-8")
    arguments = [sys.executable, "-X", "importtime", "-m", "pycontext", command, "log", "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "skipped:" in done.stderr
    assert {"rich", "jinja2", "matplotlib"}.isdisjoint(done.stderr.split())


def test_the_nearest_tool_is_the_one_that_difflib_finds():
    rng = random.Random(0)
    for _ in range(300):
        name, *others = ("".join(rng.choices("abc_de", k=rng.randint(1, 12))) for _ in range(9))
        (plain,) = difflib.get_close_matches(name, others, 1, LEAST_SIMILARITY) or [""]
        assert find_nearest(name, others) == plain
