"""What an install needs, and what the demo shows."""

import re
import subprocess
import sys
import tomllib

import pytest

from pycontext import InputError
from pycontext.runtime.export import EXPORTER, find_graph
from pycontext.runtime.model import cache_folder
from tests.conftest import ROOT

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def requirements_of(extra):
    for requirement in EXTRAS[extra]:
        if included := re.fullmatch(r"pycontext-llm\[(.*)]", requirement):
            for name in included[1].split(","):
                yield from requirements_of(name)
        else:
            yield requirement


def modules_of(extra):
    return {re.match(r"[\w-]+", text)[0].replace("-", "_") for text in requirements_of(extra)}


@pytest.fixture
def without_exporter(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for module in EXPORTER:
        monkeypatch.setitem(sys.modules, module, None)


def test_only_the_onnx_extra_has_the_exporter_and_it_pins_nothing():
    assert modules_of("onnx-run") == {"onnxruntime", "starlette", "uvicorn"}
    assert modules_of("onnx") == modules_of("onnx-run") | set(EXPORTER)
    assert not any("==" in requirement for requirement in requirements_of("onnx"))


@pytest.mark.usefixtures("without_exporter")
def test_existing_exports_are_found_without_the_exporter(tmp_path):
    (tmp_path / "model.onnx").touch()
    assert find_graph(str(tmp_path), print) == (tmp_path / "model.onnx", tmp_path)
    (cached := cache_folder() / "onnx/owner--name").mkdir(parents=True)
    assert find_graph("owner/name", print) == (cached / "model.onnx", cached)


@pytest.mark.usefixtures("without_exporter")
def test_a_missing_exporter_says_what_to_install(tmp_path):
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match=r"exporting it needs .*torch.*'pycontext-llm\[onnx\]'"):
        find_graph(str(tmp_path), print)


def test_the_demo_shows_money():
    command = [sys.executable, "-m", "pycontext", "analyze", "support_agent.jsonl"]
    shown = subprocess.check_output(command, cwd=ROOT / "examples", text=True)
    assert re.search(r"\$\d", shown)
    assert "Cost unknown" not in shown
