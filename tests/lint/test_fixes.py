"""`lint` on a program and `analyze` on the requests that it sends give the same advice."""

import pickle
import random
import subprocess
import sys

import pytest

import pycontext
from pycontext.findings.causes import Cause
from pycontext.linter.rules import RULES
from tests.conftest import ROOT
from tests.traffic import agent_log, prose

PROGRAM = """\
import uuid
from datetime import datetime
def ask(history, question, allowed):
    for step in range(30):
        client.messages.create(model="m", {arguments})
"""


def prefix_system_prompt(text_for):
    def plant(request, number):
        first, *rest = request["messages"]
        request["messages"] = [
            {**first, "content": f"{text_for(number)} {first['content']}"},
            *rest,
        ]

    return plant


def put_clock_in_tool(request, number):
    request["tools"][1]["function"]["description"] += f" Data as of 10:{number:02}."


def reverse_tools(request, number):
    request["tools"] = request["tools"][:: -1 if number % 2 else 1]


def drop_tool(request, number):
    request["tools"] = request["tools"][number % 2 :]


def slide_window(request, number):
    first, *rest = request["messages"]
    request["messages"] = [first, *rest[-7:]]


def edit_old_messages(request, number):
    first, *rest = request["messages"]
    cleared = [{**message, "content": "[cleared]"} for message in rest[:-4]]
    request["messages"] = [first, *cleared, *rest[-4:]]


FAULTS = {
    Cause.TIMESTAMP: (
        'system=f"It is {datetime.now()}. {RULES}", messages=history',
        prefix_system_prompt(lambda number: f"It is 10:{number:02}."),
    ),
    Cause.IDENTIFIER: (
        'system=f"Request {uuid.uuid4()}. {RULES}", messages=history',
        prefix_system_prompt(lambda number: f"Request {random.Random(number).randbytes(8).hex()}."),
    ),
    Cause.COUNTER: (
        'system=f"Step {step}. {RULES}", messages=history',
        prefix_system_prompt(lambda number: f"Step {number}."),
    ),
    Cause.CONTENT_ORDER: (
        'system=f"{store.similarity_search(question)} {RULES}", messages=history',
        prefix_system_prompt(lambda number: prose(random.Random(number), 80)),
    ),
    "timestamp in a tool": (
        'tools=[{"name": "a", "description": f"As of {datetime.now()}"}], messages=history',
        put_clock_in_tool,
    ),
    Cause.TOOL_ORDER: (
        "tools=[SCHEMAS[name] for name in set(allowed)], messages=history",
        reverse_tools,
    ),
    Cause.TOOL_CHANGE: (
        'tools=[tool for tool in TOOLS if tool["name"] in question], messages=history',
        drop_tool,
    ),
    Cause.HISTORY_TRUNCATED: ("system=RULES, messages=history[-7:]", slide_window),
    Cause.HISTORY_EDITED: (
        'messages=[{**old, "content": "[cleared]"} for old in history[:-4]] + history[-4:]',
        edit_old_messages,
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_lint_and_analyze_give_the_same_fix(fault, tmp_path):
    arguments, plant = FAULTS[fault]
    (tmp_path / "app.py").write_text(PROGRAM.format(arguments=arguments))
    log = agent_log(conversations=1)
    for number, request in enumerate(log):
        plant(request, number)
    costliest = pycontext.analyze(log).breaks[0]
    assert fault.startswith(costliest.cause)
    assert {finding.fix for finding in pycontext.lint(tmp_path).findings} == {costliest.fix}


@pytest.mark.parametrize("cause", Cause)
def test_a_cause_reads_as_its_name_and_its_fixes_fit_a_line(cause):
    assert (str(cause), repr(cause)) == (cause.value, repr(cause.value))
    assert Cause(cause.value) is pickle.loads(pickle.dumps(cause)) is cause
    assert cause.subject
    assert all(0 < len(cause.fix(section)) <= 78 for section in ("", "tools", "history"))


def test_every_rule_names_a_cause():
    assert all(isinstance(rule.cause, Cause) for rule in RULES.values())


def test_the_linter_runs_without_the_core():
    code = (
        "import sys, pycontext; sys.modules['pycontext._core'] = None; pycontext.lint('examples')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
