"""A log as a Mooncake trace: lengths, times and salted block ids, and no text."""

import hashlib
import secrets
from collections import Counter
from dataclasses import dataclass
from typing import TextIO, Unpack

from pycontext import _core
from pycontext.base.files import StrPath, replacing
from pycontext.base.settings import Settings, SharedOptions
from pycontext.engine.log_input import LogInput, Progress, models_for, read_in_order
from pycontext.engine.log_pass import Branch
from pycontext.findings.notes import Limit, Note, notes_of
from pycontext.logs.opening import open_logs
from pycontext.logs.sources import Logs, refuse_to_overwrite
from pycontext.logs.tally import SkippedLine

MOONCAKE_BLOCK = 512
KEY_BYTES = 16
# JavaScript, and any tool that reads numbers as floats, keeps this many bits.
ID_BITS = 53
THREADS_KEPT = 10_000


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
    opened = open_logs(logs, settings)
    refuse_to_overwrite((log.source for log in opened), output)
    key = (
        hashlib.sha256(salt.encode(errors="replace")).digest() if salt else secrets.token_bytes(32)
    )

    def consume(log: LogInput) -> Export:
        with replacing(output) as file:
            return log.models.masker.result(_Trace(log, file, key).run())

    return read_in_order(opened, models_for(opened, settings), consume, progress)


class _Trace(Branch[Export]):
    def __init__(self, log: LogInput, file: TextIO, key: bytes) -> None:
        super().__init__(log)
        self.block_size = self.models.settings.block_size or MOONCAKE_BLOCK
        self._file = file
        self._requests = self._tokens = 0
        self._limits: Counter[Limit] = Counter()
        self._hasher = hashlib.blake2b(digest_size=8, key=key)
        self._start: int | None = None
        self._elapsed = 0
        self._latest: dict[tuple[str, int], list[int]] = {}

    def add(self, calls: _core.CallBatch) -> None:
        self._file.writelines(map(self._line, calls.calls))

    def snapshot(self) -> Export:
        if not self._requests:
            raise self.nothing_usable()
        self._limits[Limit.UNDATED] = self.log.undated
        return Export(
            requests=self._requests,
            skipped=self.skipped,
            exact=not (self._limits[Limit.TRACE_ESTIMATED] or self._limits[Limit.TRACE_INCOMPLETE]),
            total_tokens=self._tokens,
            block_size=self.block_size,
            notes=notes_of(self._limits),
            skipped_lines=self.skipped_lines,
        )

    def _line(self, call: _core.Call) -> str:
        request = call.request
        time, is_incomplete = request.time, request.is_incomplete
        if not self.log.calendar.counts(time):
            return ""
        usage, size = request.usage, sum(call.buckets)
        if is_incomplete:
            size = usage.prompt_tokens or size
            ids = self._from_usage(request, size)
            self._limits[Limit.TRACE_INCOMPLETE] += 1
        else:
            keys = call.block_keys(self.block_size)
            ids = [self._id(keys[at : at + KEY_BYTES]) for at in range(0, len(keys), KEY_BYTES)]
            if not call.has_tokenizer:
                self._limits[Limit.TRACE_ESTIMATED] += 1
        if time is None:
            self._limits[Limit.TRACE_WITHOUT_TIME] += 1
        else:
            self._start = time if self._start is None else self._start
            self._elapsed = max((time - self._start) // 1000, self._elapsed)
        if not (written := usage.output_tokens or call.generated_tokens):
            self._limits[Limit.WITHOUT_OUTPUT] += 1
        self._requests += 1
        self._tokens += size
        own_size = f', "block_size": {self.block_size}' * (self.block_size != MOONCAKE_BLOCK)
        return (
            f'{{"timestamp": {self._elapsed}, "input_length": {size}, '
            f'"output_length": {written or 1}, "hash_ids": {ids}{own_size}}}\n'
        )

    def _id(self, key: bytes) -> int:
        hasher = self._hasher.copy()
        hasher.update(key)
        return int.from_bytes(hasher.digest()) >> (64 - ID_BITS)

    def _from_usage(self, request: _core.Request, size: int) -> list[int]:
        thread, number = (request.model, request.thread), self._requests
        read = min(request.usage.cached_tokens or 0, size) // self.block_size
        # What a first call reads, some other conversation has sent.
        ids = (self._latest.pop(thread, None) or self._latest.get((request.model, 0), []))[:read]
        blocks = range(len(ids), -(-size // self.block_size))
        ids += (self._id(b"%d %d" % (number, at)) for at in blocks)
        self._latest[thread] = self._latest[request.model, 0] = ids[: size // self.block_size]
        if len(self._latest) > THREADS_KEPT:
            del self._latest[next(iter(self._latest))]
        return ids
