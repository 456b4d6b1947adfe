"""Keeps secrets out of what a report quotes."""

import re
from dataclasses import dataclass

from pycontext import _core

LEAD = 32
TRAIL = 48
MASK = "•"

SECRET_WORDS = (
    r"(?:api|access|secret|private|auth)?[_ -]?(?:key|token|secret|passw(?:or)?d|pwd|credential)"
)
SECRETS = [
    re.compile(pattern, flags)
    for pattern, flags in (
        (r"([\w.%+-]{1,64}(?:@|%40)[\w-]+(?:\.[\w-]+)+)", 0),
        (
            r"(?<![A-Za-z\d])((?:[sprw]k|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|pplx|npm|whsec)[-_][\w-]{8,})",
            0,
        ),
        (
            r"((?:AKIA|ASIA)[A-Z\d]{12,}|AIza[\w-]{20,}|ya29\.[\w-]+|eyJ[\w-]{8,}(?:\.[\w-]*){0,2})",
            0,
        ),
        (r"\b(?:bearer|basic) +([\w.~+/=-]{12,})", re.IGNORECASE),
        (
            rf"{SECRET_WORDS}\\?[\"']?(?:\s*[:=]|\s+is\b)\s*\\?[\"']?([^\s\"'\\,;&]{{4,}})",
            re.IGNORECASE,
        ),
        (r"://[^\s/:@]*:([^\s/@]+)@", 0),
        (r"PRIVATE KEY-----([^-]+)", 0),
        # Long and random. A UUID has hyphens, is rarely secret, and is often the change itself.
        (r"(?<![A-Za-z\d])((?=[A-Za-z+/]*\d)(?=[\d+/]*[A-Za-z])[A-Za-z\d+]{28,}[A-Za-z\d+/=]*)", 0),
    )
]


def masked(text: str) -> str:
    """Keys, tokens and e-mail addresses become dots, one for each character."""
    characters = list(text)
    for pattern in SECRETS:
        for found in pattern.finditer(text):
            characters[found.start(1) : found.end(1)] = MASK * len(found[1])
    return "".join(characters)


@dataclass(frozen=True)
class Quote:
    before: str
    after: str
    lead: int


def quote(excerpt: _core.Excerpt, *, mask: bool) -> Quote:
    """Masks before it cuts, since half a secret is not recognised."""
    texts = [masked(text) if mask else text for text in (excerpt.before, excerpt.after)]
    start = max(excerpt.lead - LEAD, 0)
    # What is a secret in one text may be only the start of one in the other.
    leads = zip(*(text[start : excerpt.lead] for text in texts), strict=True)
    lead = "".join(MASK if MASK in pair else pair[0] for pair in leads)
    before, after = (lead + text[excerpt.lead :][:TRAIL] for text in texts)
    return Quote(before, after, len(lead))
