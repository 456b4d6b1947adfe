"""Small sources, many to a file. Each starts at `== name.ext: what it shows`.

A line that must be reported starts with `!rule! `, or `?rule? ` for a warning. No other may be.
`-- other.ext` starts a further file of the same case.
"""

import re
from pathlib import Path

import pytest

MARK = re.compile(r"([!?])([a-z-]+)\1 ")
FOLDER = Path(__file__).with_name("snippets")


def load(name):
    preamble, *cases = re.split(r"^== ", (FOLDER / name).read_text(), flags=re.MULTILINE)
    for case in cases:
        title, _, body = case.partition("\n")
        first, _, label = title.partition(": ")
        pieces = re.split(r"^-- (\S+)\n", preamble + body, flags=re.MULTILINE)
        files = dict(zip([first, *pieces[1::2]], pieces[::2], strict=True))
        yield pytest.param(files, id=label)


def write(folder, files):
    """Gives what is expected, as (file, line, rule, severity)."""
    expected = set()
    for name, text in files.items():
        lines = text.split("\n")
        for number, line in enumerate(lines, 1):
            if found := MARK.match(line):
                expected.add((name, number, found[2], "error" if found[1] == "!" else "warning"))
                lines[number - 1] = line[found.end() :]
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines))
    return expected
