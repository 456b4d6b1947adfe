"""Fits the estimate to recorded API calls, and reports its error on recordings left out.

    python tools/fit_estimates.py RECORDINGS [--write]

RECORDINGS is a folder of JSONL files whose lines have `source`, `request`, `usage` and `flags`.
"""

import argparse
import json
import statistics
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear
from xopen import xopen

import pycontext
from pycontext import _core
from pycontext.tokens import families

UNCOUNTABLE = {"media", "builtin_tools", "server_state", "text_redacted"}
NAMES = list(families.GENERIC)
# Large enough that the rounding of one probe does not matter.
PROBE = 16


def is_left_out(pair):
    """A quarter of the cassettes, whole: the calls in one are nearly alike."""
    return zlib.crc32(pair["source"].encode()) % 4 == 0


def text_only_pairs(folder):
    for path in sorted(Path(folder).glob("*.jsonl*")):
        with xopen(path, "rt", threads=0) as file:
            for pair in map(json.loads, file):
                if UNCOUNTABLE.isdisjoint(pair["flags"]) and not path.name.startswith("count"):
                    yield path.name.partition(".")[0], pair


def read(pair):
    batch = _core.Batch()
    _core.RequestReader(_core.Reading(1 << 24), 0).read(json.dumps(pair).encode(), True, batch)
    return batch


def reported(pair):
    """None unless the call is usable, and all of its prompt is text in the log."""
    if not read(pair):
        return None
    result = pycontext.count(pair)
    is_whole = {"with_media", "partial"}.isdisjoint(note.kind for note in result.notes)
    return result.tokens.total if is_whole and "scaled" in [n.kind for n in result.notes] else None


def withheld(pair):
    return {"endpoint": pair["endpoint"], "request": pair["request"]}


def features(pair, family):
    """The count is linear in the numbers, so one probe for each gives its coefficient."""

    def total(**changes):
        numbers = (
            families.numbers_of(family)
            | dict.fromkeys(NAMES, 0)
            | dict.fromkeys(families.WEIGHTS, 1)
            | changes
        )
        counter = _core.Counter(
            _core.Layout.generic(numbers), _core.Encoder.estimator(numbers), False, 1 << 24
        )
        return sum(
            _core.CallCounter(lambda *_: (counter, False))
            .render(read(pair))
            .encode()
            .calls[0]
            .buckets
        )

    base = total()
    row = [(total(**{name: PROBE + (name in families.WEIGHTS)}) - base) / PROBE for name in NAMES]
    return row, base - sum(row[NAMES.index(name)] for name in families.WEIGHTS)


def fit(samples, family):
    """Least relative error, reweighted to discount outliers. Weights stay near their own mean."""
    rows, constants = zip(*(features(pair, family) for pair, _ in samples), strict=True)
    targets = np.array([target for _, target in samples], dtype=float)
    design = np.array(rows) / targets[:, None]
    wanted = 1 - np.array(constants) / targets
    is_weight = np.array([name in families.WEIGHTS for name in NAMES], dtype=float)
    prior = np.diag(is_weight) - np.outer(is_weight, is_weight) / is_weight.sum()
    prior = 0.5 * prior + np.diag(1e-4 * (1 - is_weight))
    # Most recordings have one tool, which cannot tell a preamble from a cost for each tool.
    prior[NAMES.index("tool"), NAMES.index("tool")] = 1e-2
    trust = np.ones(len(samples))
    for _ in range(20):
        system = np.vstack([design * trust[:, None], prior])
        solution = lsq_linear(
            system, np.append(wanted * trust, np.zeros(len(NAMES))), (0, np.inf)
        ).x
        trust = np.sqrt(0.03 / np.maximum(np.abs(design @ solution - wanted), 0.03))
    numbers = {
        name: round(float(value), 3) if name in families.WEIGHTS else round(value)
        for name, value in zip(NAMES, solution, strict=True)
    }
    return {name: value for name, value in numbers.items() if value != families.GENERIC[name]}


def errors(samples, **options):
    return [
        abs(pycontext.count(withheld(pair), **options).tokens.total / target - 1)
        for pair, target in samples
    ]


def usable_samples(folder):
    """By API: each call with its reported prompt tokens."""
    by_api = defaultdict(list)
    for api, pair in text_only_pairs(folder):
        if (target := reported(pair)) is not None:
            by_api[api].append((pair, target))
    return by_api


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's table")
    arguments = parser.parse_args()
    by_api = usable_samples(arguments.recordings)
    if arguments.write:
        by_family = defaultdict(list)
        for pair, target in (sample for samples in by_api.values() for sample in samples):
            if not is_left_out(pair):
                by_family[families.family_of(read(pair).requests[0].model)].append((pair, target))
        table = {family: fit(by_family[family], family) for family in families.load_fitted()}
        Path(families.__file__).with_suffix(".json").write_text(json.dumps(table, indent=2) + "\n")
        families.load_fitted.cache_clear()
    for api, samples in by_api.items():
        if found := sorted(errors([sample for sample in samples if is_left_out(sample[0])])):
            median, ninth = statistics.median(found), found[int(0.9 * len(found))]
            print(f"{api:<26}{len(found):>4} calls  median {median:6.1%}  90th {ninth:6.1%}")


if __name__ == "__main__":
    main()
