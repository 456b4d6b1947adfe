"""How times, ids and numbers are written."""

import re

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DAY = r"\d{1,2}(?:st|nd|rd|th)?"
MOMENTS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:t(?=\d))?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d",
    r"\d{4}年\d\d?月\d\d?日",
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?(?:z|[+-]\d\d:?\d\d)?",
    r"20\d{6}[t_-]?\d{6}z?",
    r"1[5-9]\d{8}(?:\.\d+|\d{3}|\d{6}|\d{9})?",
    rf"{DAY}\.? (?:of )?{MONTH}(?:,? \d{{4}})?|{MONTH} {DAY}\b(?:,? \d{{4}})?|{MONTH} \d{{4}}",
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:mon|tue|wed|thu|fri|sat|sun)(?=,? +\w{2,3} )",
    r"\d+ ?(?:s|m|h|(?:sec|second|min|minute|hour|day)s?) ago|\d\d? ?[ap]m",
]
VOLATILE = re.compile(
    rf"(?<![a-z\d])(?:(?P<timestamp>(?:(?:{'|'.join(MOMENTS)})){{1,2}})"
    r"|(?P<uuid>[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    r"|(?P<number>\d+(?:[.,]\d+)*(?:st|nd|rd|th|ms|s|k)?)"
    r"|(?P<code>[a-z]*\d[a-z\d]*|[a-f]{8,}))(?![a-z\d])",
    re.IGNORECASE | re.ASCII,
)
