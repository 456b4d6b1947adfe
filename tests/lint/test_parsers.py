"""Properties of the template parsers, and of the front ends on damaged files."""

import json
import random
import string
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import pycontext
from pycontext.linter.layout import Layout
from pycontext.linter.names import Names
from pycontext.linter.prompt import Kind
from pycontext.linter.source import Files, SourceFile
from pycontext.linter.templates.data_files import read_json
from pycontext.linter.templates.dialects import Templates
from pycontext.linter.values import Literal
from pycontext.linter.walks import walk
from tests.lint.test_cases import CASES

SPELLINGS = {
    "jinja": "{{ %s }}",
    "handlebars": "{{%s}}",
    "braces": "{%s}",
    "dollars": "${%s}",
    "percents": "%%(%s)s",
}
TEXT = st.text(" \nab é时.:", min_size=1, max_size=8)
NAME = st.sampled_from(["a", "ab", "b_1"])


def source(text):
    return SourceFile(Path("a"), text.encode())


@given(st.sampled_from(list(SPELLINGS)), st.lists(st.tuples(TEXT, NAME), max_size=6))
def test_text_and_placeholders_come_back_in_order_and_in_place(dialect, pairs):
    text, offsets = "", []
    for piece, name in pairs:
        offsets.append(len(text + piece))
        text += piece + SPELLINGS[dialect] % name
    file, layout = source(text), Layout()
    layout.add_text(
        Templates(Names({}), Files()).parse(Literal(text, file.span_at(0)), dialect), ""
    )
    assert [part.text for part in layout.parts if part.text] == [
        text for pair in pairs for text in pair
    ]
    places = [file.offset_of(part.span) for part in layout.parts if part.kind is Kind.VALUE]
    assert all(0 <= place - offset <= 3 for place, offset in zip(places, offsets, strict=True))


@given(st.lists(st.text(string.printable + "é", max_size=9), max_size=5))
@settings(max_examples=50)
def test_each_json_string_has_its_place(texts):
    file = source(json.dumps({"a": texts}, indent=1))
    found = [value for value in walk(read_json(file), into_maps=True) if isinstance(value, Literal)]
    assert [(literal.text, literal.span.line) for literal in found] == list(
        zip(texts, range(3, 9), strict=False)
    )


def test_damaged_files_never_crash_it(tmp_path):
    chance = random.Random(5)
    for index, path in enumerate(sorted(path for path in CASES.rglob("*") if path.is_file()) * 4):
        pieces = path.read_text().replace("(", "( ").split(" ")
        for _ in range(chance.randint(1, 3)):
            pieces[chance.randrange(len(pieces))] = chance.choice(["", *pieces])
        (tmp_path / f"{index}_prompt{path.suffix}").write_text(" ".join(pieces))
    result = pycontext.lint(tmp_path)
    assert result.findings
    assert [unparsed for unparsed in result.unparsed if "pycontext failed" in unparsed.reason] == []
