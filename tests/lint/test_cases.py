"""Whole files in many styles, with model-labelled results."""

import json
from pathlib import Path

import pytest

import pycontext

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())


def check(name, label):
    result = pycontext.lint(name)
    accepted = {line if isinstance(line, str) else f"{name}:{line}" for line in label["lines"]}
    found = {f"{finding.file}:{finding.line}" for finding in result.findings}
    assert (name, result.unparsed, bool(found), found - accepted) == (
        name,
        [],
        label["breaker"],
        set(),
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_own_case(name, monkeypatch):
    monkeypatch.chdir(CASES)
    check(name, EXPECTED[name])


def test_the_reference_cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases/lint")
    for name, label in json.loads(Path("expected.json").read_text()).items():
        check(name, label)


def test_processes_agree_with_one():
    alone = pycontext.lint(CASES)
    assert alone.findings
    assert pycontext.lint(CASES, jobs=2) == alone


@pytest.mark.full
def test_the_standard_library_has_no_finding():
    result = pycontext.lint(Path(json.__file__).parent.parent, jobs=2)
    assert result.findings == []
    assert not [unparsed for unparsed in result.unparsed if "pycontext failed" in unparsed.reason]
