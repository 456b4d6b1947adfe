"""The notes that tell a user what limits a result, such as why it is an estimate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum

from pycontext.base.masking import masked

NAMES_SHOWN = 5
LONGEST_NAME = 60


@dataclass(frozen=True)
class Note:
    kind: str
    requests: int
    message: str


class Limit(Enum):
    """Each has its wording, after its `kind` in the JSON where that is not its name.

    A report lists them in this order.
    """

    WITHOUT_TOKENIZER = (
        "Counts are estimates; exact ones need --model, an open model's id or folder"
    )
    SCALED = "Estimates are scaled to the usage in the log"
    WITH_MEDIA = "Media, encrypted text and built-in tools cannot be counted: an estimate"
    PARTIAL = "The server holds a part of the prompt that the log lacks: an estimate"
    INCOMPLETE = (
        "abridged",
        "The log has token counts but not full prompts, so breaks cannot be located",
    )
    SUMMED = (
        "totals",
        "Some usage is logged only as totals, such as modelUsage. They are priced as short "
        "prompts, and are one request where the log has no count",
    )
    UNCOUNTED = "At least {} cannot be counted: {}"
    WITHOUT_CACHED = "With neither the text nor cache figures, hits are unknown and count as none"
    VISIBLE_ONLY = "Only the text that the log has is replayed, so the hit rates are too low"
    REFORMATTED = (
        "retold",
        "The log reformats the messages, so they differ a little from those sent",
    )
    WITH_ASSUMED_MARKER = (
        "The log has no cache markers, so one is assumed at the end of each prompt"
    )
    IN_BATCH = "A batch has its own rates, and runs in an order that is not known"
    ASSUMED_PRICES = "No price is listed for this model, platform, tier or date, so one is inferred"
    EXPANDED = "Requests were rebuilt from finished conversations, which show sizes and no breaks"
    LEFT_OUT = "Failed calls, embeddings and hits in a response cache are left out"
    WITH_LONE_SURROGATE = "Half a surrogate pair was counted as U+FFFD, which is an estimate"
    WITH_UNKNOWN_PARAMETER = "An unknown parameter may affect the cache, so hits are estimates: {}"
    UPPER_BOUND = "This provider does not publish its rules, so its hits are an upper bound"
    ASSUMED_RULES = "A model is newer than the rules, so its hits are estimates; see [rules]"
    UNKNOWN_ARCHITECTURE = "The model's architecture is not known, so its hits are estimates"
    STEP_DEPENDENT = (
        "With window or recurrent layers, the engine's step settings move the hits a little: "
        "an estimate"
    )
    OVERLAPPING = "With tiers or overlapping requests, timing moves the hits a little: an estimate"
    GUESSED_DURATIONS = "The log has no durations, so they are guessed from the token counts"
    TOO_SMALL = "Under {} tokens, the engine has no room for the longest request and refuses it"
    BEYOND_GPU = "A capacity is more than the {} that a replica has left after its weights"
    GUESSED_ENCODING = "A table seems to be in {}, so counts are estimates; --encoding settles it"
    PASSED_OVER = "Not read, since they do not seem to be logs: {}"
    GROWN = "A file is still being written: lines added since the start were not read"
    WITHOUT_TIME = "Without times in the log, nothing expires"
    TOO_LARGE = "A prompt that is larger than the capacity is never served or stored"
    CAPACITY_IGNORED = "--capacity does not apply to a hosted cache; try it with --cache vllm"
    TOOLS_DROPPED = "The chat template drops the tools, so the model never sees them"
    TOOL_CALLS_DROPPED = "The chat template drops the tool calls, so the model never sees them"
    ORIGINS_SEARCHED = "jinja2 or mistral-common rendered these: totals exact, buckets approximate"
    UNLIKE_REPORTED = "Counts differ from the logged usage: is this the right model and template?"
    UNREADABLE_TIMES = "A time is unclear, but no hit depends on it; see --time-format"
    UNDATED = "Requests with no time are in no range of time, and are left out"
    MORE_GROUPS = "Only the dearest {} groups are listed; --per-request has every row"
    NO_SUCH_FIELD = "No request has the field {} that --group-by names{}"
    SUBAGENTS_LEFT_OUT = "Sub-agents are left out, as in the trace's own published figures"

    # Of `diff`.
    LACKS_MARKER = "More would be served if a cache marker stood at the end of the shared text"

    # Of `compare`, and the second of `diff` too.
    NOT_REWRITTEN = "Plain completions and Gemini's Interactions are not rewritten"
    PARTLY_COMPARED = (
        "abridged",
        "The log lacks some of the prompt, such as the tools: only the rest is compared",
    )
    UNPAIRED = "Some requests are too far from the next to count as evidence: raise --memory"
    NO_NEXT_STEP = (
        "No request follows on from another, so evidence is not known. If each is a whole "
        "conversation, give --input-format conversations"
    )
    MADE_UP = "The traffic is made up from the file; the first order is as written"

    # Of `export`.
    TRACE_ESTIMATED = "estimated", "Lengths and blocks are estimates; for exact ones pass --model"
    TRACE_INCOMPLETE = (
        "abridged",
        "The log lacks the text, so ids repeat only where the usage shows a cache read",
    )
    TRACE_WITHOUT_TIME = "without_time", "Without a time, a request has that of the one before it"
    WITHOUT_OUTPUT = "The length of an answer is not in the log, and was written as 1"

    # Of the probes.
    FAILED = "Failed calls are not scored ({}): run the same command again to retry only those"
    MAYBE_TRUNCATED = (
        "The endpoint counted under a third of the tokens sent: it may be cutting "
        "prompts to its window"
    )
    NO_START = "The endpoint cannot be given the start of an answer, so none was given"
    REPEATED = "There are only {} records, so targets repeat"
    TOOLS_AS_TEXT = "The chat template has no tools, so they and their calls were spelt out as text"
    TOOLS_FROM_CALLS = "The log defines no tools, so the model got only those that had been called"
    TOOLS_NOT_TIMED = "The chat template of {} leaves tools out, so they are not timed"
    OVER_BUDGET = "The result is partial: {}"
    TOO_LONG = (
        "{} were left out of the sample, as they do not fit the window of {} or end in no text"
    )
    FILLER_REPEATED = "The transcript is shorter than the longest prompt, so it is repeated"

    def __init__(self, *kind_and_message: str) -> None:
        *kind, self.message = kind_and_message
        self.kind = kind[0] if kind else self.name.lower()

    def note(self, requests: int, *details: object) -> Note:
        return Note(self.kind, requests, self.message.format(*details))


def notes_of(
    requests: Mapping[Limit, int], names: Mapping[Limit, Collection[str]] | None = None
) -> list[Note]:
    """`names` are what a note lists."""

    def listed(limit: Limit) -> str:
        all_names = sorted((names or {}).get(limit, ()))
        more = f" and {len(all_names) - NAMES_SHOWN:,} more" * (len(all_names) > NAMES_SHOWN)
        return ", ".join(masked(name)[-LONGEST_NAME:] for name in all_names[:NAMES_SHOWN]) + more

    return [limit.note(requests[limit], listed(limit)) for limit in Limit if requests.get(limit)]
