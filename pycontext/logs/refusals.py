"""Files that have messages or token counts but no calls to read, and what to give instead."""

import re
from dataclasses import replace
from typing import Any

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs.formats.reader import Log, Reader
from pycontext.logs.loose_json import Json, count, decoded, fields, spelling
from pycontext.logs.totals import why_totals

CALLS = "a log with a record for each call, from a gateway or from pycontext.record"
TRANSCRIPTS = "the agent's own transcripts, such as ~/.claude/projects"
# Each kind has the keys by which it is known, with `|` between alternatives.
TOTALS = {
    "OpenRouter's daily activity": ("model_permaslug requests", "the activity page's CSV"),
    "OpenAI's usage or cost report": (
        "object start_time end_time results | num_model_requests | n_context_tokens_total"
        " | start_time amount_value",
        CALLS,
    ),
    "Anthropic's usage or cost report": ("starting_at results | usage_date_utc", CALLS),
    "Claude Code's statistics": ("core_metrics model_breakdown | dailyActivity", TRANSCRIPTS),
    "LiteLLM's daily spend": (
        "api_requests spend | results metadata.total_spend | metrics.api_requests",
        "the table LiteLLM_SpendLogs",
    ),
    "a report of ccusage": (
        "totals.totalTokens | totals.totalCost | blocks.tokenCounts | modelBreakdowns",
        TRANSCRIPTS,
    ),
    "Langfuse's daily metrics": ("countTraces countObservations", "the observations"),
    "Cursor's usage": (
        "Input(w/CacheWrite) | usageEventsDisplay | tokenUsage isTokenBasedCall",
        CALLS,
    ),
}
SPANS = "its spans in OpenTelemetry's format"
UNREAD = {
    "ChatGPT's export": ("mapping title", CALLS),
    "Claude.ai's export": ("chat_messages uuid", CALLS),
    "Open WebUI's export": ("chat.history chat.models | history.currentId models", CALLS),
    "a record of OpenHands": (
        "id source action args | id source observation extras | id source kind llm_message"
        " | instance_id history test_result",
        "the files that it writes with log_completions",
    ),
    "a session of Goose": ("working_dir message_count | working_dir conversation", CALLS),
    "a session of Continue": ("sessionId history workspaceDirectory", CALLS),
    "a session of Droid": ("type sessionTitle owner", CALLS),
    "a session of Kimi": ("type protocol_version created_at", CALLS),
    "Aider's analytics": ("event properties user_id time", CALLS),
    "a log of Inspect": ("eval plan status | event span_id uuid | event uuid parent_id", CALLS),
    "promptfoo's results": ("evalId results", CALLS),
    "a cassette of VCR": ("interactions.request | http_interactions", CALLS),
    "Cloudflare AI Gateway's log": ("tokens_in tokens_out cached | result.tokens_in", CALLS),
    "Braintrust's export": ("span_attributes root_span_id | metrics.start metrics.end", SPANS),
    "Weave's export": ("op_name trace_id", SPANS),
    "MLflow's export": ("info data.spans | request spans", SPANS),
    "Docker's JSON log": ("log stream time", "the output of `docker logs`"),
}
BINARY = {
    rb"PK\x03\x04.*(?:xl/w|\.spreadsheet)|\xd0\xcf\x11\xe0": "is a workbook: save it as CSV",
    rb"PK\x03\x04": "is a zip archive: unpack it",
    rb"7z\xbc\xaf": "is a 7z archive: unpack it",
    rb".{257}ustar *\0": "is a tar archive: unpack it",
}
OWN_OUTPUT = "was written by pycontext. Give the log that it came from"
OWN_SIGNS = "schema shared_prefix_tokens | schema exact notes | schema type backlog"
SAVED_SESSION = (
    f"holds saved conversations of an unknown kind, not requests. Give {CALLS}, or "
    "--input-format conversations for an estimate from the text"
)
CACHE_COUNT = re.compile(
    r".*cache.*(tokens?|tokencount)|.*cache(read|write|creation)s?(input)?|(tokens|input)cached"
)
# Any other name leaves it open whether the input includes the cache.
KNOWN_CACHE_COUNTS = {
    *("cachedtokens", "cachedinputtokens", "promptcachehittokens", "cachedcontenttokencount"),
    *("cachereadinputtokens", "cachecreationinputtokens", "cachewriteinputtokens"),
    *("prompttokensdetails", "inputtokensdetails", "inputtokendetails"),
}


class Refused(Reader):
    """It stops the run only once it is read, so it may still be passed over beside transcripts."""

    def __init__(self, log: Log, *arguments: Any) -> None:
        raise InputError(f"{log.source.name} {log.related['refusal']}")


def refused(log: Log, reason: str) -> Log:
    return replace(log, reader=Refused, is_recognised=False, related={"refusal": reason})


def _totals(kind: str, instead: str) -> str:
    return f"holds totals, not single calls: {kind}. Export {instead}"


SIGNS = [
    (set(map(spelling, keys.split())), reason)
    for signs, reason in (
        (OWN_SIGNS, OWN_OUTPUT),
        *((signs, _totals(f"it is {kind}", instead)) for kind, (signs, instead) in TOTALS.items()),
        *(
            (signs, f"is {kind}, which pycontext does not read. Give {instead}")
            for kind, (signs, instead) in UNREAD.items()
        ),
    )
    for keys in signs.split("|")
]


def binary_kind(head: bytes) -> str | None:
    """Why a file that starts so is refused."""
    return next((why for sign, why in BINARY.items() if re.match(sign, head, re.DOTALL)), None)


def known_kind(members: Json) -> str | None:
    """Why a record of this kind is refused."""
    keys = set(members)
    for key, value in members.items():
        if isinstance(inner := value[0] if isinstance(value, list) and value else value, dict):
            keys.update(f"{key}.{spelling(name)}" for name in inner)
    return next((reason for signs, reason in SIGNS if signs <= keys), None)


def unclear_usage(records: list[Json]) -> str | None:
    """Why records that have token counts are not taken for one call each."""
    holders = _core.REQUEST_KEYS | {"prompt"}
    rows = list(map(fields, records))
    rows = [row for row in rows if all(count(row[key]) is not None for key in holders & row.keys())]
    if why := why_totals(rows):
        return _totals(why, CALLS)
    for row in rows:
        usage = row | fields(row.get("usage"))
        is_read = usage.keys() & {"prompttokens", "inputtokens"}
        if is_read and KNOWN_CACHE_COUNTS.isdisjoint(usage):
            for key in usage:
                if CACHE_COUNT.fullmatch(key) and count(usage[key]):
                    return (
                        f"is of an unknown kind: its input may or may not include "
                        f"`{_as_written(key, records)}`. "
                        "If it does, call the reads cached_tokens. If not, use Anthropic's names: "
                        "input_tokens, cache_read_input_tokens and cache_creation_input_tokens"
                    )
    return None


def _as_written(key: str, records: list[Json]) -> str:
    holders = (one for record in records for one in (record, *map(decoded, record.values())))
    names = (name for holder in holders if isinstance(holder, dict) for name in holder)
    return next((name for name in names if spelling(name) == key), key)
