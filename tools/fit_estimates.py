"""Fits the estimate to recorded API calls, and reports its error on recordings left out.

    python tools/fit_estimates.py RECORDINGS [--write FAMILY...]

RECORDINGS is a folder of JSONL files whose lines have `source`, `request`, `usage` and `flags`.
A FAMILY is a key of `families.json`, or `claude` for all of Claude's, which needs that extra.
"""

import argparse
import json
import statistics
import zlib
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear
from xopen import xopen

import pycontext
from pycontext import _core
from pycontext.logs.single import request_from
from pycontext.tokens import families
from pycontext.tokens.claude_vocabulary import ClaudeVocabulary
from pycontext.tokens.counters import count_call

UNCOUNTABLE = {"media", "builtin_tools", "server_state", "text_redacted"}
NAMES = list(families.GENERIC)
# Large enough that the rounding of one probe does not matter.
PROBE = 16
TOOL_COSTS = ["other_tools", "forced_tool", "tool_call", "tool_result"]
# For each Claude family: the one that it starts from, what is known to differ, and what to fit.
# A bare message takes ctok's 11 or 6 tokens. The tool preambles are on Anthropic's pricing page.
CLAUDE = {
    "claude-4.5": (None, {}, [*TOOL_COSTS, "request", "message", "tool", "thinking", "schema"]),
    "claude-3": ("claude-4.5", {}, TOOL_COSTS),
    "claude-4.7": (
        "claude-4.5",
        {"message": 4, "other_tools": 675, "forced_tool": 129},
        TOOL_COSTS[2:],
    ),
    "claude-4.8": (
        "claude-4.7",
        {"message": 1, "request": 2, "other_tools": 290, "forced_tool": 120},
        [],
    ),
    "claude-sonnet-5": ("claude-4.8", {"other_tools": 354}, []),
}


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


def features(pair, numbers, names, encoder_of):
    """The count is linear in the numbers, so one probe for each name gives its coefficient."""
    lowest = {name: int(name in families.WEIGHTS) for name in names}

    def total(**changes):
        probe = numbers | lowest | changes
        counter = _core.Counter(_core.Layout.generic(probe), encoder_of(probe), False, 1 << 24)
        return sum(count_call(counter, read(pair)).buckets)

    base = total()
    row = [(total(**{name: PROBE + lowest[name]}) - base) / PROBE for name in names]
    return row, base - np.dot(row, list(lowest.values()))


def fit(samples, numbers, prior, encoder_of, noise=0.03):
    """Least relative error, reweighted to discount errors above `noise`.

    `prior` has a column for each name to fit, which draws it to its value in `numbers`.
    """
    names, pull = list(prior), np.array(list(prior.values())).T
    found = (features(pair, numbers, names, encoder_of) for pair, _ in samples)
    rows, constants = zip(*found, strict=True)
    targets = np.array([target for _, target in samples], dtype=float)
    design = np.array(rows) / targets[:, None]
    wanted = 1 - np.array(constants) / targets
    trust = np.ones(len(samples))
    for _ in range(20):
        system = np.vstack([design * trust[:, None], pull])
        goal = np.append(wanted * trust, pull @ [numbers[name] for name in names])
        solution = lsq_linear(system, goal, (0, np.inf)).x
        trust = np.sqrt(noise / np.maximum(np.abs(design @ solution - wanted), noise))
    return numbers | {
        name: round(float(value), 3) if name in families.WEIGHTS else round(value)
        for name, value in zip(names, solution, strict=True)
    }


def weak_prior(names, strength):
    return dict(zip(names, strength * np.eye(len(names)), strict=True))


def fit_family(samples, family):
    """Weights stay near their own mean."""
    is_weight = np.isin(NAMES, families.WEIGHTS)
    spread = np.diag(is_weight) - np.outer(is_weight, is_weight) / is_weight.sum()
    prior = weak_prior(NAMES, 1e-4)
    prior |= {name: 0.5 * spread[NAMES.index(name)] for name in families.WEIGHTS}
    # Most recordings have one tool, which cannot tell a preamble from a cost for each tool.
    prior["tool"] *= 100
    numbers = families.numbers_of(family) | dict.fromkeys(NAMES, 0)
    return fit(samples, numbers, prior, _core.Encoder.estimator)


def fit_claude(by_family):
    """With the text counted by ctok, what is left is the overheads."""
    table = {}
    blank = families.numbers_of("claude-4.5") | dict.fromkeys(NAMES, 0)
    for family, (like, known, names) in CLAUDE.items():
        samples, numbers = by_family[family], table.get(like, blank) | known
        if names:
            numbers = fit(samples, numbers, weak_prior(names, 1e-6), teacher(family), noise=1e-3)
        if like is None:
            # The spaces that Anthropic adds to a schema, which the n-grams do not see.
            estimator = partial(families.estimator_of, family)
            numbers = fit(samples, numbers, weak_prior(["schema_other"], 1e-6), estimator)
        table[family] = numbers | {"chat_tools": numbers["other_tools"]}
    return table


def teacher(family):
    vocabulary = ClaudeVocabulary(family)
    token_starts = vocabulary.token_starts
    vocabulary.token_starts = cache(lambda text: list(token_starts(text)))  # Probes repeat texts.
    return lambda _numbers: _core.Encoder.tokenizer(vocabulary, None)


def write_table(samples, chosen):
    by_family = defaultdict(list)
    for pair, target in samples:
        by_family[families.family_of(request_from(pair).requests[0].model)].append((pair, target))
    table = dict(families.load_fitted())
    for family in chosen:
        is_claude = family == "claude"
        fitted = (
            fit_claude(by_family) if is_claude else {family: fit_family(by_family[family], family)}
        )
        for name, numbers in fitted.items():
            table[name] = {
                key: numbers[key] for key in NAMES if numbers[key] != families.GENERIC[key]
            }
    Path(families.__file__).with_suffix(".json").write_text(json.dumps(table, indent=2) + "\n")
    families.load_fitted.cache_clear()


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
    parser.add_argument("--write", nargs="+", metavar="FAMILY", help="refit these in the package")
    arguments = parser.parse_args()
    by_api = usable_samples(arguments.recordings)
    if arguments.write:
        samples = (sample for samples in by_api.values() for sample in samples)
        write_table([sample for sample in samples if not is_left_out(sample[0])], arguments.write)
    for api, samples in by_api.items():
        if found := sorted(errors([sample for sample in samples if is_left_out(sample[0])])):
            median, ninth = statistics.median(found), found[int(0.9 * len(found))]
            print(f"{api:<26}{len(found):>4} calls  median {median:6.1%}  90th {ninth:6.1%}")


if __name__ == "__main__":
    main()
