"""A log as a Mooncake trace: lengths, times and salted block ids, and no text."""

import hashlib
import json
import secrets
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from typing import Unpack

from pycontext import _core
from pycontext.base.files import StrPath, replacing
from pycontext.base.settings import Settings, SharedOptions
from pycontext.engine.log_pass import LogPass, Progress, models_for, run_pass
from pycontext.logs.opening import open_logs
from pycontext.logs.scanning import SkippedLine
from pycontext.logs.sources import Logs, refuse_to_overwrite
from pycontext.sections.figures import Note

MOONCAKE_BLOCK = 512
KEY_BYTES = 16
# JavaScript, and any tool that reads numbers as floats, keeps this many bits.
ID_BITS = 53
THREADS_KEPT = 10_000
NOTES = {
    "estimated": "Lengths and blocks are estimates; for exact ones pass --model",
    "abridged": "The log lacks the text, so ids repeat only where the usage shows a cache read",
    "without_time": "Without a time, a request has that of the one before it",
    "without_output": "The length of an answer is not in the log, and was written as 1",
}


@dataclass(frozen=True)
class Export:
    requests: int
    skipped: int
    exact: bool
    total_tokens: int
    block_size: int
    notes: list[Note]
    skipped_lines: list[SkippedLine]


def export(
    logs: Logs,
    output: StrPath,
    *,
    salt: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[SharedOptions],
) -> Export:
    """Without a `salt` it takes a random one, and keeps it nowhere.

    >>> export("requests.jsonl", "trace.jsonl", model="Qwen/Qwen3-4B").requests
    """
    settings = Settings(**options)
    sources = open_logs(logs, settings)
    refuse_to_overwrite(sources, output)
    key = (
        hashlib.sha256(salt.encode(errors="replace")).digest() if salt else secrets.token_bytes(32)
    )

    def consume(log: LogPass) -> Export:
        trace = _Trace(key, settings.block_size or MOONCAKE_BLOCK)
        with replacing(output) as file, closing(log.calls()) as batches:
            for calls in batches:
                file.writelines(f"{json.dumps(trace.row(call))}\n" for call in calls.calls)
            if not trace.counts:
                raise log.nothing_usable()
        counts = trace.counts
        return Export(
            requests=counts["requests"],
            skipped=log.skipped,
            exact=not (counts["estimated"] or counts["abridged"]),
            total_tokens=counts["tokens"],
            block_size=trace.block_size,
            notes=[Note(kind, counts[kind], text) for kind, text in NOTES.items() if counts[kind]],
            skipped_lines=log.skipped_lines,
        )

    return run_pass(models_for(sources, settings), sources, progress, consume)


class _Trace:
    def __init__(self, key: bytes, block_size: int) -> None:
        self.block_size = block_size
        self.counts: Counter[str] = Counter()
        self._hasher = hashlib.blake2b(digest_size=8, key=key)
        self._start: int | None = None
        self._elapsed = 0
        self._latest: dict[tuple[str, int], list[int]] = {}

    def row(self, call: _core.Call) -> dict[str, object]:
        request = call.request
        usage, size = request.usage, sum(call.buckets)
        if request.is_abridged:
            size = usage.prompt_tokens or size
            ids = self._from_usage(request, size)
        else:
            keys = call.block_keys(self.block_size)
            ids = [self._id(keys[at : at + KEY_BYTES]) for at in range(0, len(keys), KEY_BYTES)]
        if request.time is not None:
            self._start = request.time if self._start is None else self._start
            self._elapsed = max((request.time - self._start) // 1000, self._elapsed)
        written = usage.output_tokens or call.generated_tokens
        self.counts.update(
            requests=1,
            tokens=size,
            estimated=not (call.has_tokenizer or request.is_abridged),
            abridged=request.is_abridged,
            without_time=request.time is None,
            without_output=not written,
        )
        row = {"timestamp": self._elapsed, "input_length": size, "output_length": written or 1}
        own_size = {} if self.block_size == MOONCAKE_BLOCK else {"block_size": self.block_size}
        return {**row, "hash_ids": ids, **own_size}

    def _id(self, key: bytes) -> int:
        hasher = self._hasher.copy()
        hasher.update(key)
        return int.from_bytes(hasher.digest()) >> (64 - ID_BITS)

    def _from_usage(self, request: _core.Request, size: int) -> list[int]:
        thread, number = (request.model, request.thread), self.counts["requests"]
        read = min(request.usage.cached_tokens or 0, size) // self.block_size
        # What a first call reads, some other conversation has sent.
        ids = (self._latest.pop(thread, None) or self._latest.get((request.model, 0), []))[:read]
        blocks = range(len(ids), -(-size // self.block_size))
        ids += (self._id(b"%d %d" % (number, at)) for at in blocks)
        self._latest[thread] = self._latest[request.model, 0] = ids[: size // self.block_size]
        if len(self._latest) > THREADS_KEPT:
            del self._latest[next(iter(self._latest))]
        return ids
