"""Finds the spans and log records in OTLP, Jaeger's or Zipkin's JSON, or an SDK's dump."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from pycontext.logs.loose_json import Json, decoded, fields, first, listed, spelling

CONTAINERS = (
    *("resourcespans", "batches", "scopespans", "instrumentationlibraryspans", "spans"),
    *("childspans", "data", "resourcelogs", "scopelogs"),
)
SCOPE = "otel.scope.name"
EPOCH = datetime.fromtimestamp(0, UTC)


def is_span(members: Json) -> bool:
    if members.keys().isdisjoint(("name", "operationname", "spanname")):
        return False
    has_id = not members.keys().isdisjoint(("spanid", "context", "context.spanid"))
    # Zipkin's, and JavaScript's console exporter's. Langfuse's observations have a type.
    has_id = has_id or ({"id", "traceid"} <= members.keys() and "type" not in members)
    starts = ("attributes", "spanattributes", "tags")
    return has_id and ("attributes" in members or any(key.startswith(starts) for key in members))


def _is_event(members: Json) -> bool:
    given = first(members, "attributes", "logattributes")
    return given is not None and ("eventname" in members or "event.name" in pairs(given))


def items(record: Any, above: Json) -> Iterator[tuple[Json, Json]]:
    """Each span and log record, with the attributes of its resource and the name of its scope."""
    members = fields(record)
    if "resource" in members:
        above = above | pairs(fields(members["resource"]).get("attributes"))
    scope = first(members, "scope", "instrumentationscope", "instrumentationlibrary")
    if name := (scope and fields(scope).get("name")) or members.get("scopename"):
        above = above | {SCOPE: name}
    if is_span(members) or _is_event(members):
        yield record, above
    if "logrecords" in members:
        yield from ((event, above) for event in listed(members["logrecords"]))
    for name in filter(members.__contains__, CONTAINERS):
        for inner in listed(members[name]):
            yield from items(inner, above)


def value_of(value: Any) -> Any:
    """OTLP names the type of each."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    if "stringValue" in value:
        return value["stringValue"]
    ((name, inner),) = value.items()
    kind = spelling(name)
    if kind == "arrayvalue":
        return list(map(value_of, inner.get("values", ())))
    if kind == "kvlistvalue":
        return pairs(inner.get("values"))
    return inner if kind.endswith("value") and kind != "value" else value


def pairs(given: Any) -> Json:
    given = decoded(given)
    if isinstance(given, list):
        return {pair["key"]: value_of(pair.get("value")) for pair in given}
    return {key: value_of(value) for key, value in given.items()} if isinstance(given, dict) else {}


def attributes_of(record: Json, members: Json) -> Json:
    own = pairs(first(members, "attributes", "spanattributes", "logattributes", "tags"))
    for key in filter(_is_column, record):
        if record[key] is not None:
            own[key.removeprefix("attributes.")] = record[key]
    is_flat = dict not in map(type, own.values()) and not any(map(_is_list, own))
    return own if is_flat else dict(_flattened(own))


@lru_cache(4096)
def _is_column(key: str) -> bool:
    return key.startswith("attributes.")


@lru_cache(4096)
def _is_list(name: str) -> bool:
    return name.startswith("llm.") and name.endswith(
        ("messages", "tools", "tool_calls", "contents")
    )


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
        elif _is_list(name):
            yield from _flattened(
                {str(at): item for at, item in enumerate(listed(value))}, f"{name}."
            )
        else:
            yield name, value


def ids_of(members: Json) -> tuple[str, str]:
    """The trace and the span. A log record outside any span may have zeros for them."""
    ids = members | fields(first(members, "context", "spancontext"))
    found = first(ids, "traceid", "context.traceid"), first(ids, "spanid", "context.spanid", "id")
    trace, span = (str(name) if str(name or "").strip("0x") else "" for name in found)
    return trace, span


def time_of(value: Any) -> Any:
    """A number wherever it can be one, so that times compare."""
    if isinstance(value, list):  # JavaScript's seconds and nanoseconds.
        return value[0] * 10**9 + value[1]
    if isinstance(value, str):
        if value.isdecimal():
            return int(value)
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH
            return since // timedelta(microseconds=1) * 1000 if ":" in value else value
    return value
