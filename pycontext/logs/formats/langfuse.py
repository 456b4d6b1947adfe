"""Langfuse's observations: from its API, an export, or a downloaded trace."""

from functools import lru_cache

from pycontext._core import Fidelity
from pycontext.logs.formats import attributes as conventions
from pycontext.logs.formats import chat
from pycontext.logs.formats.nesting import Span, TraceReader
from pycontext.logs.formats.reader import Call, Calls, usage
from pycontext.logs.loose_json import Json, count, decoded, fields, first, listed, present

LABELS = ("name", "userId", "sessionId", "environment", "version", "promptName", "promptVersion")


class Langfuse(TraceReader):
    name = "langfuse"
    priority = 2

    @staticmethod
    def recognises(record: Json) -> bool:
        members = fields(record)
        is_observation = {"traceid", "type", "starttime"} <= members.keys()
        is_trace = "observations" in members and ("trace" in members or "timestamp" in members)
        return is_trace or (is_observation and "spanid" not in members)

    def read(self, line: int, record: Json) -> Calls:
        members = fields(record)
        if "observations" not in members:
            yield from self.add(_span(line, members, {}))
            return
        trace = fields(members.get("trace")) or members
        observations = listed(members["observations"])
        if any(isinstance(observation, str) for observation in observations):
            raise ValueError("a trace holds only the ids of its calls: export the observations")
        for observation in observations:
            yield from self.add(_span(line, fields(observation), trace))


def _span(line: int, members: Json, trace: Json) -> Span:
    parent = members.get("parentobservationid")
    span = Span(str(members.get("traceid", "")), str(members.get("id", "")), parent and str(parent))
    span.is_other_work = (kind := str(members.get("type")).upper()) in ("TOOL", "AGENT")
    span.is_other_work |= str(members.get("name")).startswith(("execute_tool", "invoke_agent"))
    if kind != "GENERATION":
        return span
    metadata = decoded(members.get("metadata"))
    attributes = decoded(fields(metadata).get("attributes"))
    scope = {conventions.SCOPES[0]: fields(fields(metadata).get("scope")).get("name")}
    attributes = scope | (attributes if isinstance(attributes, dict) else {})
    model = first(members, "model", "providedmodelname") or first(attributes, *conventions.MODEL)
    if "embed" in str(model):
        return span
    has_attributes = len(attributes) > len(scope)
    request = (has_attributes and conventions.request_of(attributes)) or chat.request_of(
        members.get("input")
    )
    if request and "tools" not in request and "contents" not in request:
        offered = (
            fields(holder).get("tools") for holder in (metadata, members.get("modelparameters"))
        )
        named = decoded(members.get("tooldefinitions"))
        if isinstance(named, dict):
            named = [{"name": name, **fields(definition)} for name, definition in named.items()]
        found = (*map(chat.tools_of, (*offered, named)), conventions.tools_of(attributes))
        request |= present({"tools": next(filter(None, found), None)})
    known = trace | members
    labels = {name: known.get(name.lower()) for name in LABELS} | {"metadata": metadata}
    if isinstance(metadata, dict):
        labels["metadata"] = {k: v for k, v in metadata.items() if k not in ("attributes", "tools")}
    span.has_failed = members.get("level") == "ERROR"
    own, sent = _usage(members), conventions.usage_of(attributes) if has_attributes else None
    # What the application sent is nearer the provider than what Langfuse made of it.
    used = sent if sent and (sent["prompt_tokens_details"] or not own) else own
    # For a call that failed, Langfuse counts the input itself.
    used = None if span.has_failed and not (used or {}).get("completion_tokens") else used
    service = conventions.service_of(attributes)
    service["tier"] = service["tier"] or fields(members.get("modelparameters")).get("servicetier")
    span.call = Call(
        line,
        (request or {"messages": []}) | {"model": model},
        members.get("starttime"),
        chat.as_response(members.get("output")),
        used,
        Fidelity.REFORMATTED if request else Fidelity.INCOMPLETE,
        id=members.get("id"),
        **service,
        session=known.get("sessionid"),
        project=known.get("projectid"),
        labels=present(labels),
        end_time=members.get("endtime"),
        first_token_time=members.get("completionstarttime"),
    )
    return span


@lru_cache(1024)
def _has_any(key: str, words: tuple[str, ...]) -> bool:
    return any(word in key for word in words)


def _usage(members: Json) -> Json | None:
    """Its keys are disjoint, unless the total shows that they were written by another rule."""
    given = fields(members.get("usagedetails")) or fields(members.get("providedusagedetails"))
    given = given or fields(members.get("usage")) or members
    counts = {key: number for key, value in given.items() if (number := count(value)) is not None}
    plain = first(counts, "input", "inputtokens", "prompttokens", "inputusage")
    output = first(counts, "output", "outputtokens", "completiontokens", "outputusage")
    if plain is None or given is members:
        return usage(plain, None, None, output)

    def matching(*words: str) -> Json:
        return {key: tokens for key, tokens in counts.items() if _has_any(key, words)}

    reads, writes = (
        matching("cacheread", "cached", "cachehit"),
        matching("cachecreation", "cachewrite"),
    )
    by_lifetime = {key: tokens for key, tokens in writes.items() if "5m" in key or "1h" in key}
    whole = [tokens for key, tokens in writes.items() if key not in by_lifetime]
    read = max(reads.values(), default=None)
    written = max([*whole, sum(by_lifetime.values())]) if writes else None
    cached = (read or 0) + (written or 0)
    media = sum(matching("inputaudio", "inputimage", "inputtext", "inputvideo").values())
    total = first(counts, "total", "totaltokens")
    has_details = bool(matching("promptdetails"))  # OpenInference's, which are never subtracted.
    is_inclusive = (has_details or total == plain + (output or 0)) and cached + media <= plain
    if output is not None and total is None:
        output += sum(matching("outputreasoning", "outputaudio", "outputimage").values())
    found = usage(plain if is_inclusive else plain + cached + media, read, written, output, total)
    long = sum(tokens for key, tokens in by_lifetime.items() if "1h" in key)
    return conventions.with_long_writes(found, long if by_lifetime else None)
