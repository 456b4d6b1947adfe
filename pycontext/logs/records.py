"""A log's records as Python values, so that their requests can be rewritten."""

import io
import json
import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

from pycontext.base.repeats import once_for_each_value
from pycontext.logs.formats.reader import FACTS, decoded, fields, spelling
from pycontext.logs.scanning import Scanner

# As the native reader has them.
WRAPPER_KEYS = frozenset(
    (
        "request",
        "requestbody",
        "req",
        "body",
        "payload",
        "params",
        "kwargs",
        "input",
        "proxyserverrequest",
    )
)
RESPONSE_KEYS = frozenset(
    ("response", "responsebody", "resp", "res", "result", "completion", "output")
)
FLAT_USAGE = ("prompt_tokens", "input_tokens", "inputTokens")
HOLDS_USAGE = ("message", "response", "metadata", "body")
PLACE = {"the body": "goes here"}
SPELT_PLACE = json.dumps(PLACE)
EVENT = re.compile(r"^(data: ?)(\{.*})", re.MULTILINE)

_dumped = once_for_each_value(json.dumps)


class Entry:
    """One record, without the usage that was reported for it."""

    def __init__(self, file: str, line: int, model: str, text: bytes, is_abridged: bool) -> None:
        """Raises ValueError."""
        self.file = file
        self.line = line
        self.model = model
        self.size = len(text)
        logged = json.loads(text.decode(errors="replace"), strict=False)
        self.is_abridged = is_abridged
        self.record = _without_usage(_as_wrapper(logged, model))
        found = _unwrapped(self.record)
        self._wrap = found[1] if found else _same
        self.body = found[0] if found else None
        """None unless it has `messages`."""
        self._text = text if b"\n" not in text and self.record == logged else None
        self._spellings: dict[int, tuple[object, str]] = {}

    def as_logged(self) -> bytes:
        if self._text is None:
            self._text = json.dumps(self.record).encode()
        return self._text

    def with_body(self, body: dict[str, Any]) -> bytes | None:
        """None if that changes nothing, not even the order of keys."""
        assert self.body is not None
        if body == self.body and all(map(self._is_spelt_alike, _pieces(body), _pieces(self.body))):
            return None
        # Most messages are the same in every variant, so each is spelt only once.
        frame = json.dumps(self._wrap(PLACE))
        if frame.count(SPELT_PLACE) != 1:  # The body is JSON in a string.
            return json.dumps(self._wrap(body)).encode()
        members = (
            f"{json.dumps(key)}: [{', '.join(map(self._spelt, value))}]"
            if key == "messages"
            else f"{json.dumps(key)}: {self._spelt(value)}"
            for key, value in body.items()
        )
        return frame.replace(SPELT_PLACE, f"{{{', '.join(members)}}}").encode()

    def _spelt(self, value: object) -> str:
        if (known := self._spellings.get(id(value))) is None:
            known = self._spellings[id(value)] = value, _dumped(value)
        return known[1]

    def _is_spelt_alike(self, one: object, other: object) -> bool:
        return one is other or self._spelt(one) == self._spelt(other)


def _pieces(body: dict[str, Any]) -> list[object]:
    return [*body["messages"], *(body[key] for key in sorted(body) if key != "messages")]


def read_entries(scanner: Scanner) -> Generator[Entry, None, None]:
    """In the order of the files and their lines. The native reader says where each record is."""
    for index, source in enumerate(scanner.sources):
        held, start = io.BytesIO(), 0
        with closing(scanner.batches(index, copy_to=held)) as batches:
            for batch in filter(len, batches):
                text, end = held.getvalue(), 0
                for request, (_, offset, size, line) in zip(
                    batch.requests, batch.index(), strict=True
                ):
                    end = offset - start + size
                    try:
                        if request.is_abridged and not request.has_messages:
                            raise ValueError("the log does not hold its prompt")
                        record = text[end - size : end]
                        entry = Entry(source.name, line, request.model, record, request.is_abridged)
                    except ValueError as error:
                        scanner.skips.add(source.name, line, str(error))
                    else:
                        yield entry
                start += end
                held.seek(0)
                held.truncate(held.write(text[end:]))


def _same(body: dict[str, Any]) -> Any:
    return body


def _as_wrapper(record: dict[str, Any], model: str) -> dict[str, Any]:
    """A record that was converted, or is LiteLLM's, as one whose text is all that there is."""
    if FACTS in record:
        facts = {key: each for key, each in record[FACTS].items() if key != "line"}
        record = {**record, FACTS: facts | ({"prompt": "retold"} if "prompt" in facts else {})}
        if "prompt" in facts and "claude" in model and "cache_control" not in json.dumps(record):
            record["request"] = {**record["request"], "cache_control": {"type": "ephemeral"}}
    if not {"calltype", "starttime"} <= set(map(spelling, record)):
        return record
    # Without `call_type`, the usage in its metadata is no longer read.
    moved = ("calltype", "messages", "modelparameters", "proxyserverrequest")
    members = fields(record)
    own = {"model": model, "messages": members.get("messages")}
    body = decoded(members.get("proxyserverrequest")) or own | members.get("modelparameters", {})
    return {**{k: v for k, v in record.items() if spelling(k) not in moved}, "request": body}


def _unwrapped(level: Any) -> tuple[dict[str, Any], Callable[[dict[str, Any]], Any]] | None:
    if isinstance(level, str):
        with suppress(ValueError):
            if quoted := _unwrapped(json.loads(level)) if level.lstrip().startswith("{") else None:
                return quoted[0], lambda body: json.dumps(quoted[1](body))
    if not isinstance(level, dict):
        return None
    for key, value in level.items():
        if spelling(key) in WRAPPER_KEYS and (inner := _unwrapped(value)) is not None:
            return inner[0], lambda body: {**level, key: inner[1](body)}  # noqa: B023
    return (level, _same) if isinstance(level.get("messages"), list) else None


def _is_usage(key: str, value: object) -> bool:
    """In a request, `usage` may also ask for it."""
    is_counted = isinstance(value, dict) and any("token" in each.lower() for each in value)
    return key in FLAT_USAGE or (is_counted and spelling(key) in ("usage", "usagemetadata"))


def _without_usage(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _response(value) if spelling(key) in RESPONSE_KEYS else value
        for key, value in record.items()
        if not _is_usage(key, value)
    }


def _response(value: Any) -> Any:
    """Whole, a list of events, or the text of either."""
    if isinstance(value, list):
        return list(map(_response, value))
    if isinstance(value, dict):
        kept = ((key, each) for key, each in value.items() if not _is_usage(key, each))
        return {key: _response(each) if key in HOLDS_USAGE else each for key, each in kept}
    if not isinstance(value, str) or "usage" not in value:
        return value
    try:
        return json.dumps(_response(json.loads(value)))
    except ValueError:
        return (
            EVENT.sub(lambda found: found[1] + _response(found[2]), value)
            if not value.startswith("{")
            else value
        )


def called_in_response(record: dict[str, Any]) -> set[str]:
    """The names in its response. That of a conversation's last call is nowhere else."""
    texts = (json.dumps(value) for key, value in record.items() if spelling(key) in RESPONSE_KEYS)
    return {name for text in texts for name in re.findall(r'"name\\?": ?\\?"([\w.-]+)', text)}
