"""The scanner reads what `json.loads` reads."""

import json
import re
from dataclasses import dataclass
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pycontext import _core
from pycontext.report.json import as_json

TEXTS = st.text(st.characters() | st.sampled_from('"\\/\n\x00\x7f\ud800\udc00é😀'), max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)
FRAGMENTS = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \n\t-+.eE0179u\x00\x80\xc3\xa9\xed\xa0\xf4\x90\xff'),
    *[b"true", b"null", b"NaN", b"Infinity", b'"a"', b'"a":', b"\\ud83d", b"\\ude00", b"\\u00e9"],
]


def check(data):
    try:
        value = json.loads(data.decode())
    except ValueError:
        with pytest.raises(_core.JsonError):
            _core.rewrite_json(data)
    else:
        expected = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False))
        assert json.dumps(json.loads(_core.rewrite_json(data))) == json.dumps(json.loads(expected))
        assert "\ufffd" in expected or _core.rewrite_json(data) == expected


@settings(max_examples=300)
@given(VALUES, st.booleans(), st.sampled_from([None, 0, 2]))
def test_any_value(value, ensure_ascii, indent):
    check(
        json.dumps(value, ensure_ascii=ensure_ascii, indent=indent).encode(errors="surrogatepass")
    )


@settings(max_examples=500)
@given(
    VALUES, st.integers(0, 200), st.integers(0, 3), st.lists(st.sampled_from(FRAGMENTS), max_size=3)
)
def test_damaged_values(value, at, removed, inserted):
    data = json.dumps(value).encode()
    at %= len(data) + 1
    check(data[:at] + b"".join(inserted) + data[at + removed :])


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_long_texts_with_escapes_anywhere(ensure_ascii, monkeypatch):
    monkeypatch.setattr("pycontext.report.json.LONG_TEXT", 0)
    random = Random(0)
    for _ in range(200):
        plain = random.choice([1, 30, 300])
        weights = [plain, 3, 3, 3, *[random.choice([0, 1])] * 4]
        text = "".join(random.choices('u\\"\n\x01\x7fé😀', weights, k=random.randrange(3000)))
        check(json.dumps(text, ensure_ascii=ensure_ascii).encode())
        assert as_json(Inner(text)) == json.dumps({"schema": 1, "break": text}, indent=2)


@settings(max_examples=300)
@given(st.from_regex(r"-?[0-9]{1,25}(\.[0-9]{0,25})?([eE][-+]?[0-9]{0,4})?", fullmatch=True))
def test_number_spellings(number):
    check(number.encode())


@pytest.mark.parametrize("count", [3, 100])
def test_a_repeated_key_keeps_its_first_place_and_last_value(count):
    check(("{" + ",".join(f'"k{n % (count - 1)}":{n}' for n in range(count)) + "}").encode())


@pytest.mark.parametrize(
    "text", [b"\xc0\x80", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xc3"]
)
def test_invalid_utf8(text):
    check(b'"0123456789' + text + b'"')


def test_depth_limit():
    check(b"[" * 256 + b"]" * 256)
    with pytest.raises(_core.JsonError, match="limit of 256"):
        _core.rewrite_json(b"[" * 1_000_000)


@settings(max_examples=100)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), min_size=1, max_size=4), st.data())
def test_repeated_messages_are_found_wherever_the_input_is_cut(extras, data):
    pool = [{"role": "user", **extra} for extra in extras]
    histories = data.draw(
        st.lists(st.lists(st.sampled_from(pool), min_size=1, max_size=4), max_size=5)
    )
    indent = data.draw(st.sampled_from([None, 0, 1]))
    log = "".join(json.dumps({"messages": h}, indent=indent) + "\n" for h in histories).encode()
    reader = _core.RequestReader(_core.Reading(data.draw(st.sampled_from([1, 1 << 20]))), 0)
    batch, used = _core.Batch(), 0
    for end in sorted(data.draw(st.lists(st.integers(0, len(log)), max_size=6))):
        used += reader.read(log[used:end], False, batch)
    reader.read(log[used:], True, batch)
    found = [[json.loads(message) for message in request.messages] for request in batch.requests]
    assert (json.dumps(found), batch.skipped) == (json.dumps(histories), [])


@dataclass
class Inner:
    break_: object


@pytest.mark.parametrize("text", ["caf\u00e9 \U0001f44d \x7f\x00\u2028", "caf\udce9.jsonl"])
def test_a_result_is_written_as_python_would(text, monkeypatch):
    monkeypatch.setattr("pycontext.report.json.LONG_TEXT", 0)
    values = [text, [], {}, (1, None), {3: 1e-7, None: 2.0**70}, 10**30, float("inf")]
    expected = {"schema": 1, "break": [{"break": value} for value in values]}
    assert as_json(Inner(list(map(Inner, values)))) == json.dumps(expected, indent=2)
