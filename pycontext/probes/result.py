"""What the probes return. The JSON output has the same names."""

from dataclasses import dataclass

from pycontext.commands.comparison import Recall
from pycontext.findings.notes import Note
from pycontext.probes.records import Wording


@dataclass(frozen=True)
class Cell:
    records: int
    depth: float
    trials: int
    """The trials that were answered: `correct`, `other_record` and `neither` sum to it."""
    correct: int
    other_record: int
    neither: int
    refused: int
    """A part of `neither`."""
    failed: int
    low: float
    high: float
    prompt_tokens: int | None
    """The mean, if the model reports it."""


@dataclass(frozen=True)
class RecordProbe:
    probe: str
    model: str
    endpoint: str | None
    seed: int
    similarity: str
    wording: Wording
    start_given: bool
    control: Cell
    control_passed: bool
    cells: list[Cell]
    notes: list[Note]


@dataclass(frozen=True)
class PolicyRow:
    name: str
    recall: Recall
    input_tokens: int | None
    """Sent in the conversation's calls, without the probe's questions. None if a summary failed."""
    hit_tokens: int | None
    overhead_tokens: int | None
    """Read and written for summaries and notes."""
    billed_tokens: int | None
    summary_seconds: float | None
    summary_share: float | None
    """Their share of the conversation's time, estimated from the speeds that this run measured."""


@dataclass(frozen=True)
class RecallProbe:
    probe: str
    model: str
    endpoint: str | None
    seed: int
    turns: int
    prompt_tokens: int
    """The size of the whole transcript."""
    exact: bool
    wording: dict[str, list[str]]
    """For the rule and for the fact: what was planted, and then the questions."""
    control: Recall
    control_passed: bool
    variants: list[PolicyRow]
    notes: list[Note]
