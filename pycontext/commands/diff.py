"""Where two prompts part, and what that costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from pycontext import _core
from pycontext.base.errors import InputError, errors_about
from pycontext.base.files import StrPath
from pycontext.base.settings import Options, Settings
from pycontext.caches.models import Models
from pycontext.engine.notes import notes_for
from pycontext.findings.causes import Cause
from pycontext.findings.notes import Limit, Note
from pycontext.findings.privacy import quote
from pycontext.findings.text_changes import name_change
from pycontext.logs.formats.reader import Run
from pycontext.logs.opening import open_sources
from pycontext.logs.single import find_request, place_of, read_request, request_from, single_source
from pycontext.logs.sources import Record, Source

OBJECT_START = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
REQUEST_FIELD = re.compile(
    rb'"((messages|contents|input)\\?"\s*:|prompt(_token_ids)?\\?"\s*:\s*\[[\s\[]*\d)'
)
# Other JSON files have a `prompt` too, so one that is text needs a call's fields beside it.
COMPLETION_FIELDS = [
    re.compile(rb'"(%s)\\?"\s*:' % key) for key in (b"prompt", b"model|max_tokens")
]


@dataclass(frozen=True)
class Difference:
    """Positions count from 0."""

    path: str | None
    """None for text files."""
    offset: int
    """The first differing byte of the file, or of the value at `path`."""
    token: int | None
    block: int | None
    """With `token`, None in a transcript, which lacks some of the text before it."""
    before: str
    after: str
    lead: int
    """The characters that `before` and `after` show ahead of the change."""
    section: str
    """Where it stands: "system", "tools", "history", or empty for a setting."""
    cause: str | None
    """None unless it is a break, and in a transcript."""
    fix: str | None


@dataclass(frozen=True)
class Diff:
    exact: bool
    is_break: bool
    difference: Difference | None
    """None if there is no break, and B repeats A or only adds to it."""
    tokens_a: int
    tokens_b: int
    block_size: int
    reusable_tokens: int | None
    """What a cache that holds A serves of B. None for the calls of a transcript."""
    lost_tokens: int | None
    """The tokens of B that A also sent, and that the break keeps the cache from serving."""
    reported_cached_tokens: int | None
    """Of B, if its log has them."""
    notes: list[Note]


def diff(a: StrPath | Record, b: StrPath | Record, **options: Unpack[Options]) -> Diff:
    """Compares two requests, as files, "LOG:LINE" or dicts, or two text files. A is sent first.

    >>> diff("staging/prompt.txt", "production/prompt.txt").is_break
    """
    settings = Settings(**options)
    sides = [_read(a, settings), _read(b, settings)]
    is_chat = sides[0].text is None
    if is_chat != (sides[1].text is None):
        request, text = sides if is_chat else sides[::-1]
        raise InputError(f"{request.name} is a request, but {text.name} is plain text")
    models = Models(settings, is_chat=is_chat)
    earlier, later = (side.count(models) for side in sides)
    requests = earlier.request, later.request
    is_partial = all(
        one.is_incomplete and one.is_of_transcript and one.messages for one in requests
    )
    for side, one in zip(sides, requests, strict=True):
        if one.is_incomplete and not is_partial:
            raise InputError(
                f"{side.name} lacks some of its prompt, which may be just what differs"
            )
    rules = models.rules_of(later.request.model, later.request.provider)
    if rules.needs_markers and (is_partial or not is_chat):
        rules = rules.with_values(model="prefix", markers=0)  # Neither holds a marker.
    if settings.block_size and not rules.values.get("markers"):
        rules = rules.with_values(block_size=settings.block_size)
    comparison = _core.Comparison(earlier, later, rules.as_json(), name_change)

    block_size, shared = rules.values["block_size"], comparison.shared_tokens
    found = comparison.difference
    difference = None
    texts = [side.text or "" for side in sides]
    if found is not None and (is_chat or not texts[1].startswith(texts[0])):
        own = shown = _core.Excerpt(*((found.before, found.after) if is_chat else texts))
        if is_chat and found.cause == "template":
            shown = models.compare_prompts(earlier.request, later.request)
        path = found.path if is_chat else None
        token, block = (None, None) if is_partial else (shared, shared // block_size)
        section = comparison.section
        cause = (found.cause or None) if is_chat else name_change(own, False) or "system-edit"
        cause = None if is_partial else cause  # An agent's edits show in its other lines.
        fix = cause and Cause(cause).fix(section, found.situation)
        texts_shown = quote(shown, path or "", models.masker)
        difference = Difference(
            path,
            own.offset,
            token,
            block,
            **vars(texts_shown),
            section=section,
            cause=cause,
            fix=fix,
        )
    # A text file has the rest of a request after it, so any change to it is a break.
    is_break = comparison.is_break if is_chat else difference is not None
    limits = {Limit.SCALED: 0, Limit.LACKS_MARKER: int(comparison.lacks_marker)}
    limits |= {Limit.INCOMPLETE: 0, Limit.PARTLY_COMPARED: int(is_partial)}
    notes, is_exact = notes_for(_core.Notes([earlier, later]), limits)
    tokens_a, tokens_b = (
        sum(_core.reconciled_buckets(call) if is_partial else call.buckets)
        for call in (earlier, later)
    )
    result = Diff(
        exact=is_exact and not is_partial,
        is_break=is_break,
        difference=difference,
        tokens_a=tokens_a,
        tokens_b=tokens_b,
        block_size=block_size,
        reusable_tokens=None if is_partial else comparison.hit_tokens,
        lost_tokens=None if is_partial else comparison.lost_tokens * is_break,
        reported_cached_tokens=later.request.usage.cached_tokens,
        notes=notes,
    )
    return models.masker.result(result)


@dataclass(frozen=True)
class _Side:
    name: str
    batch: _core.Batch
    text: str | None = None

    def count(self, models: Models) -> _core.Call:
        with errors_about(self.name):
            return models.count_one(self.batch)


def _read(given: StrPath | Record, settings: Settings) -> _Side:
    if isinstance(given, Mapping) or place_of(given):
        return _Side(*find_request(given, settings))
    source = single_source(given)
    content = _content(source)
    if _is_request(content):
        return _Side(source.name, read_request(open_sources([source], Run(settings))[0]))
    try:
        text = content.decode()  # A byte-order mark or a CR is just what a diff should find.
    except UnicodeDecodeError as error:
        raise InputError(f"{source.name}: the text is not UTF-8") from error
    as_request = {"messages": [{"role": "system", "content": text}]}
    return _Side(source.name, request_from(as_request), text)


def _is_request(content: bytes) -> bool:
    return bool(OBJECT_START.match(content)) and (
        bool(REQUEST_FIELD.search(content))
        or all(field.search(content) for field in COMPLETION_FIELDS)
    )


def _content(source: Source) -> bytes:
    with source.open() as stream:
        try:
            content = stream.plain.read(_core.MAX_RECORD_BYTES + 1)
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError(f"cannot read {source.name}: {error}") from error
    if len(content) > _core.MAX_RECORD_BYTES:
        raise InputError(f"{source.name} is longer than the limit of 256 MiB")
    return content
