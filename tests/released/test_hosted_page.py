"""Follows docs/hosted.md from top to bottom, against a provider that really caches."""

import json
import runpy
import shlex
from pathlib import Path
from unittest.mock import patch

import anthropic
import httpx2

from tests.conftest import ROOT
from tests.golden.command_line import isolate, run_in_process
from tests.released.examples import examples_in
from tests.test_hosted import LONG


def caching_client():
    """It stores each prompt, and reads the longest stored one that a prompt starts with."""
    stored = [""]

    def respond(request):
        body = json.loads(request.content)
        prompt = body["system"] + "".join(message["content"] for message in body["messages"])
        read = max(len(earlier) for earlier in stored if prompt.startswith(earlier)) // 4
        stored.append(prompt)
        usage = {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = len(prompt) // 4 - read
        content = [{"type": "text", "text": "At noon."}]
        return httpx2.Response(200, json={"type": "message", "content": content, "usage": usage})

    transport = httpx2.MockTransport(respond)
    return anthropic.Anthropic(api_key="none", http_client=httpx2.Client(transport=transport))


def test_the_page_ends_with_a_fixed_cache(tmp_path, monkeypatch, capfd):
    isolate(monkeypatch, tmp_path)
    Path("handbook.txt").write_text(LONG)
    Path("questions.txt").write_text("".join(f"When is ferry {n}?\n" for n in range(10)))
    steps = [step for step in examples_in(ROOT) if step.place.startswith("hosted.md")]
    assert [step.language for step in steps] == ["python", "sh", "text", "python", "sh", "sh"]
    for step in steps:
        if step.language == "python":
            Path("app.py").write_text(step.code)
            with caching_client() as client, patch("anthropic.Anthropic", lambda: client):
                runpy.run_path("app.py")
        elif step.language == "sh":
            code, output, errors = run_in_process(shlex.split(step.code)[1:], capfd)
            assert code == 0, output + errors
        else:
            assert all(line in output for line in step.code.splitlines()), output
    assert run_in_process(["analyze", "before.jsonl", "--fail-under", "80%"], capfd)[0] == 1
