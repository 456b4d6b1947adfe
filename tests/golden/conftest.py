"""Each test runs some commands, and compares all that they print and write with a file in
`expected/`. After a deliberate change, run `make golden` and read the diff."""

import difflib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.golden import normalise
from tests.golden.command_line import isolate, run_in_process

EXPECTED = Path(__file__).with_name("expected")
# Prices and context windows would otherwise come from a list that changes with each update.
CONFIG = """
[prices."claude* | gpt* | gemini* | house*"]
input = 3.0
read = 0.3
output = 15.0

[rules."claude* | gpt* | house*"]
context_window = 200000

[rules."gemini*"]
context_window = 200000
minimum = 1024  # The logs are too short for its own.
"""


class Transcript:
    def __init__(self, expected, capfd, *, refresh):
        self._expected, self._capfd, self._refresh = expected, capfd, refresh
        self._parts = []
        self._placeholders = {str(Path.cwd()): "<folder>"}

    def run(self, command, *, exits=0, stdin=None, parse=None):
        """The exit code is given here, so that a refresh cannot pin a new failure unnoticed."""
        arguments = shlex.split(command)
        if stdin is None:
            code, output, errors = run_in_process(arguments, self._capfd)
        else:
            done = subprocess.run(
                [sys.executable, "-m", "pycontext", *arguments],
                input=Path(stdin).read_bytes(),
                capture_output=True,
            )
            code, output, errors = done.returncode, done.stdout.decode(), done.stderr.decode()
        assert code == exits, f"pycontext {command}\n{output}{errors}"
        if output and (parse or "--json" in arguments):
            output = normalise.json_text((parse or json.loads)(output))
        pipe = f"cat {stdin} | " if stdin else ""
        part = f"$ {pipe}pycontext {command}\n{output}"
        part += f"[stderr]\n{errors}" if errors else ""
        self._parts.append(part + (f"[exit {code}]\n" if code else ""))

    def show(self, name, as_text=normalise.json_lines_text):
        self._parts.append(f"[file {name}]\n{as_text(Path(name).read_text('utf-8'))}")

    def hide(self, text, placeholder):
        self._placeholders[text] = placeholder

    def assert_unchanged(self):
        actual = "\n".join(self._parts)
        for text, placeholder in self._placeholders.items():
            actual = actual.replace(text, placeholder)
        # Tables are padded with spaces that editors and git would strip.
        actual = re.sub(r" +$", "", actual, flags=re.MULTILINE)
        if self._refresh:
            self._expected.parent.mkdir(parents=True, exist_ok=True)
            self._expected.write_text(actual, "utf-8")
        expected = self._expected.read_text("utf-8") if self._expected.exists() else ""
        if actual != expected:
            lines = difflib.unified_diff(
                expected.splitlines(), actual.splitlines(), "expected", "actual", lineterm="", n=1
            )
            advice = f"{self._expected.name} differs. If that is meant, run `make golden`."
            pytest.fail("\n".join([advice, *lines]), pytrace=False)


@pytest.fixture
def golden(request, tmp_path, monkeypatch, capfd, model):
    isolate(monkeypatch, tmp_path)
    Path("pycontext.toml").write_text(CONFIG)
    Path("model").symlink_to(model)
    group = request.path.stem.removeprefix("test_")
    name = request.node.name.removeprefix("test_").replace("[", "-").removesuffix("]")
    refresh = request.config.getoption("--refresh-golden")
    return Transcript(EXPECTED / group / f"{name}.txt", capfd, refresh=refresh)
