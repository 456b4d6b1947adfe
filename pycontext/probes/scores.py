"""Scores answers, and gives a confidence interval for a count of correct ones."""

import math
import re
from collections.abc import Iterable

Z = 1.959963984540054
MIN_CONTROL_SCORE = 0.8
IGNORANCE = re.compile(
    r"\b(?:(?:do|did|does|can|could|was|were|is|are|have|has)(?: ?not|n['\u2019]t) (?:\w+ ){0,2}"
    r"(?:know|have|see|find|recall|remember|tell|told|say|provide|give|mention|list|specif|answer"
    r"|help|share|disclose|access|includ|appear|contain|availab|determine|state)"
    r"|can['\u2019]t|unable to|not sure|no (?:\w+ )?(?:information|record|mention|idea|access)"
    r"|not (?:\w+ )?(?:provided|given|mentioned|listed|specified|found|available|told|able|aware)"
    r"|unknown|never (?:told|gave|mentioned))",
    re.IGNORECASE,
)


def wilson(correct: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval. With no trials it is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    middle = (correct + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(correct * (trials - correct) / trials + Z**2 / 4) / (trials + Z**2)
    return middle - reach if correct else 0.0, middle + reach if correct < trials else 1.0


def passes_control(correct: int, trials: int) -> bool:
    return correct >= MIN_CONTROL_SCORE * max(trials, 1)


def normalize(text: str) -> str:
    """Case, spacing and the commas in a number make no difference."""
    return re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", " ".join(text.casefold().split()))


def any_of(values: Iterable[str]) -> str:
    """A pattern for whole values. It avoids word boundaries, which some scripts lack."""
    choices = "|".join(
        map(re.escape, sorted({*map(normalize, values)}, key=lambda text: (-len(text), text)))
    )
    return rf"(?<![a-z\d])(?<!\d\.)(?:{choices})(?![a-z\d]|\.\d)"


def first_among(values: Iterable[str], answer: str) -> str | None:
    """The first of the values that occurs in the answer."""
    found = re.search(any_of(values), normalize(answer))
    return found[0] if found else None
