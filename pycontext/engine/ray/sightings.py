"""Shuffles sightings of blocks by key, to find how many blocks each request is first to send.

Keys spread evenly whatever the traffic, and a shard names a shared system prompt only once.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pycontext import _core

Rows = NDArray[np.void]
Place = tuple[int, int, int]
"""Of a shard: its file, its first byte, and the time of the line ahead of it."""

SIGHTING = np.dtype([("low", "u8"), ("high", "u8"), ("time", "i8"), ("offset", "u8")])
FIRSTS = np.dtype([("offset", "u8"), ("blocks", "u8")])


def partitioned(sightings: bytes, partitions: int) -> list[Rows]:
    rows = np.frombuffer(sightings, SIGHTING)
    owners = rows["low"] % np.uint64(partitions)
    ends = np.cumsum(np.bincount(owners.astype(np.intp), minlength=partitions))
    return np.split(rows[np.argsort(owners, kind="stable")], ends[:-1])


def firsts_by_stretch(places: Sequence[Place], *stretches: Rows) -> list[Rows]:
    """For one partition of the keys. Offsets count from the shard, as they came."""
    rows = np.concatenate(stretches)
    stretch = np.repeat(np.arange(len(stretches)), [len(part) for part in stretches])
    file, start, time_before = np.array(places, np.int64)[stretch].T
    time = np.where(rows["time"] == _core.TIME_BEFORE_SHARD, time_before, rows["time"])
    order = np.lexsort(
        (start + rows["offset"].astype(np.int64), file, time, rows["high"], rows["low"])
    )
    low, high = rows["low"][order], rows["high"][order]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
    firsts = np.sort(order[is_first])
    ends = np.searchsorted(stretch[firsts], range(1, len(stretches)))
    return [_summed(offsets, None) for offsets in np.split(rows["offset"][firsts], ends)]


def merged(*partitions: Rows) -> Rows:
    """One stretch's requests that send new blocks, by offset."""
    rows = np.concatenate(partitions)
    return _summed(rows["offset"], rows["blocks"])


def _summed(offsets: NDArray[np.uint64], blocks: NDArray[np.uint64] | None) -> Rows:
    distinct, which = np.unique(offsets, return_inverse=True)
    sums = np.empty(len(distinct), FIRSTS)
    sums["offset"], sums["blocks"] = distinct, np.bincount(which, blocks)
    return sums
