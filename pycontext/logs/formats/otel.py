"""OpenTelemetry spans, by the GenAI and OpenInference conventions: OTLP, Jaeger or a plain dump."""

import re
from collections.abc import Iterator
from typing import Any

from pycontext._core import Fidelity
from pycontext.logs.formats import attributes as conventions
from pycontext.logs.formats.nesting import Span, TraceReader
from pycontext.logs.formats.reader import Call, Calls
from pycontext.logs.loose_json import Json, decoded, fields, first, listed, present, spelling

CONTAINERS = (
    "resourcespans",
    "batches",
    "scopespans",
    "instrumentationlibraryspans",
    "spans",
    "childspans",
    "data",
)
INFERENCE = re.compile("chat|generate_content|completion|llm|response|messages")
OTHER_WORK = re.compile("agent|tool")
NO_INFERENCE = re.compile("embed|retriev|rerank|workflow|task|chain|loop|image|audio|guard|evaluat")
SESSIONS = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id")
MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
LONGEST_LABEL = 200


def _is_span(members: Json) -> bool:
    has_id = not members.keys().isdisjoint(("spanid", "context", "context.spanid"))
    # Zipkin's, and JavaScript's console exporter's. Langfuse's observations have a type.
    has_id = has_id or ({"id", "traceid"} <= members.keys() and "type" not in members)
    has_attributes = any(
        key.startswith(("attributes", "spanattributes", "tags")) for key in members
    )
    has_name = not members.keys().isdisjoint(("name", "operationname", "spanname"))
    return has_id and has_attributes and has_name


def _spans(record: Any, above: Json) -> Iterator[tuple[Json, Json]]:
    members = fields(record)
    above = above | _attributes(fields(members.get("resource")).get("attributes"))
    if _is_span(members):
        yield record, above
    for inner in (child for name in CONTAINERS for child in listed(members.get(name))):
        yield from _spans(inner, above)


def _value(value: Any) -> Any:
    """OTLP names the type of each."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((name, inner),) = value.items()
    kind = spelling(name)
    if kind == "arrayvalue":
        return list(map(_value, inner.get("values", ())))
    if kind == "kvlistvalue":
        return _attributes(inner.get("values"))
    return inner if kind.endswith("value") else value


def _attributes(given: Any) -> Json:
    given = decoded(given)
    if isinstance(given, list):
        return {pair["key"]: _value(pair.get("value")) for pair in given}
    return dict(given) if isinstance(given, dict) else {}


def _flattened(given: Json, start: str = "") -> Iterator[tuple[str, Any]]:
    """Some stores nest the names of attributes at their dots."""
    for key, value in given.items():
        name = start + key
        is_path = name.partition(".")[0] in ("gen_ai", "llm", "openinference", "session")
        if (
            is_path
            and isinstance(value, dict)
            and not name.endswith(("content", "json_schema", "parameters", "arguments"))
        ):
            yield from _flattened(value, f"{name}.")
        elif name.startswith("llm.") and name.endswith(
            ("messages", "tools", "tool_calls", "contents")
        ):
            yield from _flattened(
                {str(at): item for at, item in enumerate(listed(value))}, f"{name}."
            )
        else:
            yield name, value


def _with_events(attributes: Json, events: list[Any]) -> Json:
    messages = []
    for event in map(fields, events):
        own = _attributes(first(event, "attributes", "fields"))
        if found := MESSAGE_EVENT.fullmatch(
            str(first(event, "name", "eventname") or own.get("event"))
        ):
            content = own.get("content")
            blocks = listed(content)
            said = (
                blocks if blocks and all(isinstance(block, dict) for block in blocks) else content
            )
            message = {"role": found[1], "content": said, "tool_calls": own.get("tool_calls")}
            messages.append(message | present({"tool_call_id": own.get("id")}))
        else:
            attributes = {k: v for k, v in own.items() if k.startswith("gen_ai.")} | attributes
    return ({"gen_ai.input.messages": messages} if messages else {}) | attributes


def _kind(members: Json, attributes: Json) -> str:
    names = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type")
    return str(first(attributes, *names) or members.get("spankind") or "").lower()


def _is_inference(kind: str, attributes: Json) -> bool:
    if OTHER_WORK.search(kind) or NO_INFERENCE.search(kind):
        return False
    signs = (*conventions.INPUT, *conventions.WHOLE_PROMPT, "gen_ai.prompt.0.role")
    return bool(INFERENCE.search(kind)) or first(attributes, *signs) is not None


def _has_failed(members: Json, attributes: Json) -> bool:
    status = first(fields(members.get("status")), "code", "statuscode") or members.get("statuscode")
    return status == 2 or "error" in str(status).lower() or attributes.get("error") is True


class OpenTelemetry(TraceReader):
    name = "otel"
    priority = 3

    @staticmethod
    def recognises(record: Json) -> bool:
        return "resourcespans" in fields(record) or next(_spans(record, {}), None) is not None

    def read(self, line: int, record: Json) -> Calls:
        for span, resource in _spans(record, {}):
            yield from self.add(_span(line, span, resource))


def _span(line: int, record: Json, resource: Json) -> Span:
    members = fields(record)
    own = _attributes(first(members, "attributes", "spanattributes", "tags"))
    columns = (key for key in record if key.startswith("attributes.") and record[key] is not None)
    own |= {key.removeprefix("attributes."): record[key] for key in columns}
    attributes = _with_events(
        dict(_flattened(own)), listed(first(members, "events", "spanevents", "logs"))
    )
    ids = members | fields(members.get("context"))
    references = [
        fields(reference)
        for reference in (
            first(members, "parent", "parentspancontext"),
            *listed(members.get("references")),
        )
    ]
    parent = first(members, "parentspanid", "parentid") or first(
        next(filter(None, references), {}), "spanid"
    )
    kind = _kind(members, attributes)
    span = Span(
        trace=str(first(ids, "traceid", "context.traceid") or ""),
        id=str(first(ids, "spanid", "context.spanid", "id") or ""),
        parent=parent and str(parent),
        is_other_work=bool(OTHER_WORK.search(kind)),
        has_failed=_has_failed(members, attributes),
        response_id=attributes.get("gen_ai.response.id"),
    )
    if _is_inference(kind, attributes):
        request = conventions.request_of(attributes)
        labels = (resource | attributes).items()
        span.call = Call(
            line,
            request or {"model": first(attributes, *conventions.MODEL), "messages": []},
            first(members, "starttimeunixnano", "starttime", "timestamp"),
            conventions.response_of(attributes),
            conventions.usage_of(attributes),
            Fidelity.REFORMATTED if request else Fidelity.INCOMPLETE,
            id=attributes.get("gen_ai.response.id"),
            **conventions.service_of(attributes),
            session=first(attributes, *SESSIONS),
            labels={
                key: value
                for key, value in labels
                if len(str(value)) < LONGEST_LABEL and not conventions.NUMBERED.fullmatch(key)
            },
        )
    return span
