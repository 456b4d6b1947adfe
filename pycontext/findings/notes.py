"""Words what limits a result."""

from collections import Counter
from collections.abc import Iterable

from pycontext import _core
from pycontext.caches.rules import Rules
from pycontext.engine.log_pass import LogPass
from pycontext.sections.figures import Note

MESSAGES = {
    "without_tokenizer": "Counts are estimates; for exact ones pass --model, a hub id or folder",
    "scaled": "Estimates are scaled to the usage in the log",
    "with_media": "Media, encrypted text and built-in tools cannot be counted: an estimate",
    "partial": "The server holds a part of the prompt that the log lacks: an estimate",
    "abridged": "The log lacks text, so hits are as reported, and no break is looked for",
    "without_cached": "With neither the text nor cache figures, hits are unknown and count as none",
    "visible_only": "Only the text that the log has is replayed, so the hit rates are too low",
    "retold": "A tracer rewrote the messages, so they are only close to those that were sent",
    "with_assumed_marker": "The log keeps no cache markers: one at the end of each is assumed",
    "in_batch": "A batch has half the price, and runs in an order that is not known",
    "expanded": "Conversations were made into requests, in a made-up order and only appending",
    "left_out": "Failed calls, embeddings and hits in a response cache are left out",
    "with_lone_surrogate": "Half a surrogate pair was counted as U+FFFD, which is an estimate",
    "with_unknown_parameter": "An unknown parameter may affect the cache, so hits are estimates",
    "upper_bound": "This provider does not publish its rules, so its hits are an upper bound",
    "assumed_rules": "A model is newer than the rules, so its hits are estimates; see [rules]",
    "late": "Piped lines came too late for --reorder-window or --memory: hits are an estimate",
    "grown": "A file is still being written: it was read as far as it went at the start",
    "without_time": "Without times in the log, nothing expires",
    "too_large": "A prompt that is larger than the capacity is never served or stored",
    "capacity_ignored": "A hosted cache has no capacity to set; --cache vllm has",
    "tools_dropped": "The chat template drops the tools, so the model never sees them",
    "tool_calls_dropped": "The chat template drops the tool calls, so the model never sees them",
    "origins_searched": "jinja2 had to render these: totals are exact, buckets approximate",
    "unlike_reported": "Counts differ from the logged usage: is this the right model and template?",
    "unreadable_times": "A time is not ISO 8601 or Unix, so it was ignored; see --time-format",
    "maybe_forgotten": "Breaks may be missed: the turn before is not in the log, or in --memory",
    "no_such_field": "No request has a field that --group-by names",
    "subagents_left_out": "The trace's sub-agents are left out",
}
INEXACT = {"upper_bound", "assumed_rules", "late"}


def notes_for(remarks: _core.Remarks, **others: int) -> list[Note]:
    counts = {kind: others.get(kind, getattr(remarks, kind, 0)) for kind in MESSAGES}
    messages = dict(MESSAGES)
    if counts["scaled"] == counts["without_tokenizer"]:
        del counts["without_tokenizer"]
    messages["with_unknown_parameter"] += f": {', '.join(sorted(remarks.unknown_parameters))[:60]}"
    return [Note(kind, count, messages[kind]) for kind, count in counts.items() if count]


def notes_of_pass(
    log: LogPass,
    remarks: _core.Remarks,
    caches: Iterable[tuple[Rules, int]],
    *,
    has_capacity: bool,
    **others: int,
) -> tuple[list[Note], bool]:
    """Also returns whether the result is exact. `caches` come with their numbers of requests."""
    counts = Counter({**others, "late": log.late, "unreadable_times": log.scanner.unreadable_times})
    counts["left_out"] = log.scanner.left_out
    has_grown = any(each.has_grown for each in log.scanner.sources)
    is_expanded = all(each.format == "conversations" for each in log.scanner.sources)
    for rules, requests in caches:
        counts["expanded"] += requests * is_expanded
        counts["grown"] += requests * has_grown
        counts["upper_bound"] += requests * rules.flag("is_upper_bound")
        counts["assumed_rules"] += requests * rules.flag("assumed")
        counts["capacity_ignored"] += requests * (has_capacity and not rules.is_engine)
    is_exact = remarks.estimated == 0 and not any(counts[kind] for kind in INEXACT)
    return notes_for(remarks, **counts), is_exact
