"""One record among many: by where it stands, and by how many there are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.findings.notes import Note
from pycontext.probes.asking import RunOptions, asking, open_model
from pycontext.probes.records import Record, Records
from pycontext.probes.result import Cell, RecordProbe
from pycontext.probes.scores import IGNORANCE, LEAST_ON_CONTROL, any_of, first_among, plain, wilson
from pycontext.runtime.model import Model, Question, Reply

DEFAULTS = {
    "position": ((25,), tuple(step / 8 for step in range(9)), 32),
    "length": ((1, 3, 8, 25, 60, 140), (0.5,), 20),
}
CONTROL = (1, 0.0)
MOST_QUESTIONS = 100_000
TOKENS_BESIDE_THE_VALUE = 60


@dataclass(frozen=True)
class _Trial:
    question: Question
    value: str
    values: list[str]

    def verdict(self, reply: Reply | None) -> str:
        if reply is None:
            return "failed"
        if (found := first_among(self.values, reply.text)) is not None:
            return "correct" if found == plain(self.value) else "other_record"
        return "refused" if IGNORANCE.search(reply.text) else "neither"


def _trial(
    records: Records, drawn: tuple[Record, list[Record]], depth: float, model: Model
) -> _Trial:
    target, others = drawn
    at = int(depth * len(others) + 0.5)
    text = "\n".join(each.text for each in (*others[:at], target, *others[at:]))
    content = records.wording.prompt.format(records=text, question=target.question)
    # An answer that repeats the question has given no value by that.
    given = (each.value for each in others if not first_among([each.value], target.question))
    values = [target.value, *given]
    question = Question(
        {"messages": [{"role": "user", "content": content}]},
        len(target.value) + TOKENS_BESIDE_THE_VALUE,
        target.start if model.takes_start else "",
        _enough(values, has_start=bool(target.start)),
    )
    return _Trial(question, target.value, values)


def _enough(values: list[str], *, has_start: bool) -> re.Pattern[str]:
    """Once a value is whole. Behind the start of an answer, the end of the sentence will do too."""
    ended = rf"{any_of(values)}(?:[^\w.,\s]|[.,]\D|\n)"
    return re.compile(ended + r"|\w\.?\n|\w\. " * has_start, re.IGNORECASE)


def probe_records(
    kind: str,
    *,
    records: int | Sequence[int] | None = None,
    depths: Sequence[float] | None = None,
    trials: int | None = None,
    seed: int = 0,
    similarity: str = "medium",
    records_file: StrPath | None = None,
    **options: Unpack[RunOptions],
) -> RecordProbe:
    usual_counts, usual_depths, usual_trials = DEFAULTS[kind]
    source = Records(records_file, similarity, units.count("seed", seed, 0))
    if records is None:
        records = [min(each, len(source)) for each in usual_counts]
    counts = [
        units.count("records", n) for n in ([records] if isinstance(records, int) else records)
    ]
    shares = [units.share("a depth", each) for each in depths or usual_depths]
    places = sorted({(count, depth) for count in counts for depth in shares})
    trials = usual_trials if trials is None else units.count("trials", trials)
    if not 0 < len(places) * trials <= MOST_QUESTIONS:
        raise InputError(f"a probe asks from 1 to {MOST_QUESTIONS:,} questions: lower --trials")
    longest = [source.draw(trial, max(counts)) for trial in range(trials)]
    model = open_model(options)
    for drawn in longest:
        _check_size(model, _trial(source, drawn, 0, model).question, max(counts))

    verdicts: dict[tuple[int, float], Counter[str]] = {p: Counter() for p in (CONTROL, *places)}
    sizes: dict[tuple[int, float], list[int | None]] = {place: [] for place in verdicts}
    with asking(model, [kind, places, seed, similarity, records_file], options) as asker:
        asker.expected = len(verdicts) * trials
        # Depth after depth, so that each prompt reuses the records ahead of the last one's target.
        for number in range(trials):
            draws = {count: source.draw(number, count) for count in {1, *counts}}
            for count, depth in verdicts:
                trial = _trial(source, draws[count], depth, model)
                reply = asker.ask(trial.question)
                verdicts[count, depth][trial.verdict(reply)] += 1
                sizes[count, depth] += [reply.prompt_tokens] if reply else []
    cells = {place: _cell(*place, verdicts[place], sizes[place]) for place in verdicts}
    control, notes = cells[CONTROL], asker.notes()
    if not any(each.trials for each in cells.values()):
        raise InputError(f"every call failed: {asker.failures[-1]}")
    if source.wording.start is not None and not model.takes_start:
        message = "The endpoint cannot be given the start of an answer, so it was asked without"
        notes.append(Note("no_start", asker.expected, message))
    if trials > len(source):
        message = f"There are only {len(source)} records, so targets repeat"
        notes.append(Note("repeated", asker.expected, message))
    wording = source.wording if model.takes_start else replace(source.wording, start=None)
    return RecordProbe(
        probe=kind,
        model=model.name,
        endpoint=model.endpoint,
        seed=seed,
        similarity=similarity,
        wording=wording,
        start_given=wording.start is not None,
        control=control,
        control_passed=control.correct >= LEAST_ON_CONTROL * max(control.trials, 1),
        cells=[cells[place] for place in places],
        notes=notes,
    )


def _check_size(model: Model, question: Question, count: int) -> None:
    size = model.size(question.request) + len(question.start) + question.most_tokens
    if model.window is not None and size > model.window:
        raise InputError(
            f"{count} records and the answer take about {size:,} tokens, and the window of "
            f"{model.name} is {model.window:,}: lower --records, or use another model"
        )


def _cell(records: int, depth: float, verdicts: Counter[str], sizes: list[int | None]) -> Cell:
    trials = verdicts.total() - verdicts["failed"]
    low, high = wilson(verdicts["correct"], trials)
    is_known = sizes and None not in sizes
    return Cell(
        records=records,
        depth=depth,
        trials=trials,
        correct=verdicts["correct"],
        other_record=verdicts["other_record"],
        neither=verdicts["neither"] + verdicts["refused"],
        refused=verdicts["refused"],
        failed=verdicts["failed"],
        low=low,
        high=high,
        prompt_tokens=round(sum(filter(None, sizes)) / trials) if is_known else None,
    )
