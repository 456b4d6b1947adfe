"""Runs the command line in this process, which spares an interpreter's start for each command."""

import gc
import os
import sys
from unittest.mock import patch

import pytest

from pycontext.cli import main

PREFIXES_OF_SETTINGS = ("PYCONTEXT_", "OPENAI_", "ANTHROPIC_", "GIT_", "TTY_", "FORCE_COLOR")


def isolate(monkeypatch, folder):
    """Works in `folder`, on a plain terminal of 80 columns, with none of the user's settings."""
    monkeypatch.chdir(folder)
    for name in list(os.environ):
        if name.startswith(PREFIXES_OF_SETTINGS):
            monkeypatch.delenv(name)
    settings = {"COLUMNS": "80", "LINES": "24", "NO_COLOR": "1", "PYTHONUTF8": "1"}
    for name, value in (settings | {"XDG_CACHE_HOME": str(folder / ".cache")}).items():
        monkeypatch.setenv(name, value)


def run_in_process(arguments, capfd):
    """Gives the exit code, the standard output and the standard error."""
    capfd.readouterr()
    thresholds = gc.get_threshold()
    with patch.object(sys, "argv", ["pycontext", *arguments]), pytest.raises(SystemExit) as ended:
        main()
    gc.set_threshold(*thresholds)
    code, (output, errors) = ended.value.code, capfd.readouterr()
    if isinstance(code, str):  # Python prints such a reason, and exits with 1.
        return 1, output, f"{errors}{code}\n"
    return code or 0, output, errors
