"""Words what limits a result."""

from pycontext import _core
from pycontext.analysis.result import Note

MESSAGES = {
    "without_tokenizer": "Counts are estimates; for exact ones pass --model, a hub id or folder",
    "scaled": "Estimates are scaled to the usage in the log",
    "with_media": "Images and other media cannot be counted, so the result is an estimate",
    "with_lone_surrogate": "Half a surrogate pair was counted as U+FFFD, which is an estimate",
    "late": "Piped lines came later than --reorder-window allows: the hit rate is an estimate",
    "tools_dropped": "The chat template drops the tools, so the model never sees them",
    "tool_calls_dropped": "The chat template drops the tool calls, so the model never sees them",
    "origins_searched": "jinja2 had to render these: totals are exact, buckets approximate",
    "unlike_reported": "Counts differ from the logged usage: is this the right model and template?",
    "unreadable_times": "A time is neither ISO 8601 nor a Unix time, so its line kept its place",
    "maybe_forgotten": "Breaks may be missed: the turn before was forgotten, or is not in the log",
}


def notes_for(remarks: _core.Remarks, **others: int) -> list[Note]:
    counts = {kind: others.get(kind, getattr(remarks, kind, 0)) for kind in MESSAGES}
    return [Note(kind, count, MESSAGES[kind]) for kind, count in counts.items() if count]
