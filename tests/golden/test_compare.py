from pathlib import Path

import pytest

from tests import dialects, planting
from tests.golden import logs
from tests.golden.normalise import html_text, log_text

VARIANTS = [
    "stable-first",
    "markers",
    "window:size=6",
    "mask:keep=1,stride=2",
    "user-only:keep=2,stride=2",
    "compact:window=3000",
    "notes:stride=2+window:size=6",
    "pin",
    "trim-tools",
    "used-tools",
    "tools-on-demand",
    "scope:turns=0/1",
]
SECTIONS = """\
sections:
  - {name: clock, changes: request, text: "It is 09:41:07 on Monday."}
  - {name: profile, changes: user, tokens: 300}
  - {name: rules, changes: never, tokens: 1500}
  - history
traffic: {model: claude-sonnet-4-6, users: 3, conversations: 6, turns: 3}
"""
OWN_POLICY = """\
def shorten(request):
    return {**request, "messages": [request["messages"][0], request["messages"][-1]]}
"""
APIS = {"chat": ("house-7b", dict), "anthropic": (logs.CLAUDE, logs.marked_anthropic)}


def standing_rule(request, number, rng):
    """Gives `notes` and `pin` something to keep."""
    request["messages"][1]["content"] += ". Never quote a fare over 40 euros."


def long_log(api, *faults):
    model, rewrite = APIS[api]
    requests = logs.requests(standing_rule, *faults, model=model, turns=11, tools=5)
    return logs.write(logs.timed(map(rewrite, requests)))


def test_defaults(golden):
    log = long_log("chat", planting.clock)
    golden.run(f"compare {log} --model model --html page.html")
    golden.show("page.html", html_text)
    golden.assert_unchanged()


@pytest.mark.parametrize("api", APIS)
def test_every_policy(golden, api):
    command = f"compare {long_log(api)} --variant {' --variant '.join(VARIANTS)}"
    golden.run(command)
    golden.run(f"{command} --json")
    golden.assert_unchanged()


def test_sweep(golden):
    command = f"compare {long_log('anthropic')} --variant mask --variant window:size=8 --sweep"
    golden.run(command)
    golden.run(f"{command} --json")
    golden.assert_unchanged()


@pytest.mark.parametrize("api", APIS)
def test_written_logs(golden, api):
    model, rewrite = APIS[api]
    requests = logs.requests(planting.clock, model=model, conversations=1, turns=3, tools=1)
    records = [
        record | {"team": "billing", "response": logs.chat_usage(1300, 0)}
        for record in logs.timed(map(rewrite, requests))
    ]
    variant = "stable-first+mask:keep=1,stride=1+markers"
    golden.run(f"compare {logs.write(records)} --variant {variant} --write out")
    for path in sorted(Path("out").iterdir()):
        golden.show(path, log_text)
    golden.assert_unchanged()


def test_five_apis_in_one_log(golden):
    apis = [dict, dialects.anthropic, dialects.responses, dialects.converse, dialects.gemini]
    log = logs.write(api(request) for api in apis for request in logs.requests(planting.clock))
    golden.run(f"compare {log} --variant stable-first --variant trim-tools --json")
    golden.assert_unchanged()


def test_own_policy(golden):
    Path("policy.py").write_text(OWN_POLICY)
    golden.run(f"compare {logs.write(logs.requests(tools=0))} --variant policy.py:shorten")
    golden.assert_unchanged()


def test_sections(golden):
    Path("sections.yaml").write_text(SECTIONS)
    golden.run("compare sections.yaml")
    golden.run("compare sections.yaml --json")
    golden.assert_unchanged()


def test_errors(golden):
    log = logs.write(map(dialects.anthropic, logs.requests()))
    Path("sections.yaml").write_text("sections: [{name: rules, changes: often, tokens: 9}]")
    for variant in ("shrink", "mask:depth=2", "mask:keep=many", "absent.py:shorten"):
        golden.run(f"compare {log} --variant {variant}", exits=2)
    golden.run("compare sections.yaml", exits=2)
    golden.assert_unchanged()
