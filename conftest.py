import importlib.util
import sys
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--core", type=Path, help="a folder with another build of the native core")
    parser.addoption("--refresh-golden", action="store_true", help="rewrite the golden files")
    parser.addoption("--docs", type=Path, help="another checkout, whose docs' examples are run")
    parser.addoption(
        "--log", type=Path, action="append", help="bench: a log of your own to measure"
    )
    parser.addoption("--tree", type=Path, action="append", help="bench: a folder to lint")
    parser.addoption("--trace-file", type=Path, help="bench: a Mooncake trace to repeat")
    parser.addoption("--pipe", help="bench: a command that prints a long log")
    parser.addoption("--large", action="store_true", help="bench: also the largest logs")
    parser.addoption("--kvlint", help="bench: that tool's program, to measure it too")
    parser.addoption("--ccusage", help="bench: that tool's program, to measure it too")
    parser.addoption("--claude-folder", type=Path, help="bench: a folder of Claude Code's")
    parser.addoption(
        "--tokenizer", type=Path, action="append", help="bench: a model to time beside --model"
    )
    parser.addoption("--release", type=Path, help="bench: the Python that has the last release")
    parser.addoption("--model", help="bench: a hub id or folder to count with")


def pytest_configure(config):
    if folder := config.getoption("--core"):
        (library,) = folder.glob("_core.*.so")
        spec = importlib.util.spec_from_file_location("pycontext._core", library)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        importlib.import_module("pycontext")._core = sys.modules[spec.name]
