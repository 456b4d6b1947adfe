"""Fits the estimate of Claude's text to ctok, or reports its error. Needs the `claude` extra.

    python tools/fit_ngrams.py FOLDER... --write
    python tools/fit_ngrams.py FOLDER...

Each folder holds UTF-8 files of one kind, such as code or prose. Report on other sources than
those fitted to. Run `fit_estimates.py` after a fit.
"""

import argparse
import re
import zlib
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import lsqr, norm

from pycontext import _core
from pycontext.tokens import families
from pycontext.tokens.claude_vocabulary import ClaudeVocabulary
from pycontext.tokens.counters import total_tokens

PASSAGE = re.compile(r".{1,3000}[^\n]{0,3000}", re.DOTALL)
# A count for each short stretch says far more than one for the passage.
STRETCH = re.compile(rb".{1,30}\S{0,40}", re.DOTALL)
PAIRS = 256 * 256
# How strongly a pair is drawn to the usual weight of its second byte, and a triple to nothing.
RIDGE = 1.0
# Rarer pairs and triples are not fitted.
FEWEST = 20
# How strongly the usual weight of a byte is drawn to a whole token.
DOUBT = 30


def passages(folder):
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file():
            yield from PASSAGE.findall(path.read_bytes().decode())


def equations(text, vocabulary):
    """For each stretch of the text: how often each pair and triple occurs, and its tokens."""
    encoded = text.encode()
    ends = [stretch.end() for stretch in STRETCH.finditer(encoded)]
    rows = np.repeat(np.arange(len(ends)), np.diff([0, *ends]))
    counts = sparse.csr_matrix(
        (np.ones(2 * len(rows)), (rows.repeat(2), _core.Ngrams.indices(encoded))),
        (len(ends), _core.Ngrams.SIZE),
    )
    characters = np.flatnonzero(np.frombuffer(encoded, np.uint8) >> 6 != 2)
    starts = characters[list(vocabulary.token_starts(text))]
    return counts, np.bincount(rows[starts], minlength=len(ends))


def fit(texts, vocabulary):
    counts, tokens = zip(*(equations(text, vocabulary) for text in texts), strict=True)
    counts, tokens = sparse.vstack(counts).tocsr(), np.concatenate(tokens)
    trust = 1 / np.sqrt(np.maximum(tokens, 10))
    design, wanted = sparse.diags(trust) @ counts, tokens * trust

    by_byte = design[:, :PAIRS] @ sparse.vstack([sparse.eye(256)] * 256)
    usual = nnls((by_byte.T @ by_byte).toarray() + DOUBT * np.eye(256), by_byte.T @ wanted + DOUBT)
    weights = np.append(np.tile(usual[0], 256), np.zeros(_core.Ngrams.SIZE - PAIRS))

    common = np.flatnonzero(np.asarray(counts.sum(0)) >= FEWEST)
    weights[common] += ridge(design[:, common], wanted - design @ weights)
    return np.round(weights * _core.Ngrams.STEPS).astype(np.int16).tobytes()


def ridge(design, wanted):
    system = sparse.vstack([design, RIDGE * sparse.eye(design.shape[1])]).tocsr()
    scale = 1 / norm(system, axis=0)  # It converges far sooner on columns of one size.
    goal = np.append(wanted, np.zeros(len(scale)))
    return scale * lsqr(system @ sparse.diags(scale), goal, iter_lim=200)[0]


def estimates(texts, family):
    counter = _core.Counter(
        _core.Layout.plain(),
        families.estimator_of(family, families.numbers_of(family)),
        False,
        1 << 24,
    )
    return [total_tokens(counter, {"model": family, "prompt": text}) for text in texts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="replace the package's tables")
    arguments = parser.parse_args()
    kinds = {folder: list(passages(folder)) for folder in arguments.folders}
    for family in sorted(set(families.VOCABULARIES.values())):
        vocabulary = ClaudeVocabulary(family)
        if arguments.write:
            table = fit([text for texts in kinds.values() for text in texts], vocabulary)
            families.ngram_file(family).write_bytes(zlib.compress(table, 9))
            continue
        for folder, texts in kinds.items():
            exact = [len(list(vocabulary.token_starts(text))) for text in texts]
            errors = abs(np.divide(estimates(texts, family), exact) - 1)
            shown = "median {:6.1%}  90th {:6.1%}".format(*np.quantile(errors, [0.5, 0.9]))
            print(f"{family:<12}{folder.name:<12}{len(texts):>5}  {shown}")


if __name__ == "__main__":
    main()
