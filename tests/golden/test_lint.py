import json
import subprocess
from pathlib import Path

import pytest

SOURCES = {
    "agent.py": """\
import uuid
from datetime import datetime

def ask(client, history):
    system = f"It is {datetime.now()}. {HANDBOOK}"
    return client.messages.create(model=MODEL, system=system, messages=history)

def retry(client, history, allowed):
    tools = [SCHEMAS[name] for name in set(allowed)]
    return client.messages.create(model=MODEL, tools=tools, messages=history[-40:])
""",
    "chat.ts": """\
export async function ask(client, history) {
  const system = `Request ${crypto.randomUUID()}. ${HANDBOOK}`;
  return client.messages.create({ model: MODEL, system, messages: history });
}
""",
    "system_prompt.j2": "You are a ferry clerk. Today is {{ current_date }}.\n"
    + "Never guess at the tide.\n" * 40,
}


def git(*arguments):
    settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], check=True, capture_output=True)


@pytest.fixture
def sources(golden):
    Path("src").mkdir()
    for name, text in SOURCES.items():
        Path("src", name).write_text(text)
    return "src --jobs 1"


def without_version(sarif):
    document = json.loads(sarif)
    document["runs"][0]["tool"]["driver"]["version"] = "<version>"
    return document


def test_formats(golden, sources):
    golden.run(f"lint {sources}", exits=1)
    golden.run(f"lint {sources} --format github", exits=1)
    golden.run(f"lint {sources} --format json", exits=1, parse=json.loads)
    golden.run(f"lint {sources} --format sarif", exits=1, parse=without_version)
    golden.assert_unchanged()


def test_options(golden, sources):
    golden.run(f"lint {sources} --select random-in-prefix --fail-on never")
    golden.run(f"lint {sources} --select random-in-prefix --exclude '*.ts'")
    golden.run(f"lint {sources} --select absent-rule", exits=2)
    golden.run("lint --explain clock-in-prefix")
    golden.assert_unchanged()


def test_against(golden, sources):
    git("init")
    git("add", "src")
    git("commit", "--no-verify", "--message", "First")
    prompt = Path("src/system_prompt.j2")
    prompt.write_text(prompt.read_text().replace("ferry clerk", "ferry  clerk"))
    golden.run(f"lint {prompt} --jobs 1 --against HEAD", exits=1)
    golden.run(f"lint {prompt} --jobs 1 --against HEAD --json", exits=1)
    golden.assert_unchanged()
