import json
from collections import OrderedDict

from pycontext.base import repeats

ALIKE = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, [1], [1.0], [True], [0.0], [-0.0], "\ud800"]


def test_equal_values_that_are_written_differently_stay_apart():
    dumped = repeats.once_for_each_value(json.dumps)
    values = [*ALIKE, OrderedDict(b=2, a=1)] * 2
    assert list(map(dumped, values)) == list(map(json.dumps, values))


def test_a_value_is_worked_on_again_only_once_it_was_forgotten(monkeypatch):
    monkeypatch.setattr(repeats, "MAX_BYTES", 100)
    seen = []
    size = repeats.once_for_each_value(lambda value: seen.append(value) or len(value))
    assert [size(value) for value in (["a"], ["a"], "b" * 100, ["a"])] == [1, 1, 100, 1]
    assert seen == [["a"], "b" * 100, ["a"]]
