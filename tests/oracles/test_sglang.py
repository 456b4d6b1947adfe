"""Hits equal those of SGLang's own RadixCache, request by request."""

import importlib.abc
import importlib.machinery
import itertools
import random
import sys
from array import array
from unittest.mock import MagicMock

import pytest

from tests.core import engine, random_traffic

UNUSED = {"torchvision", "sentencepiece", "compressed_tensors", "sgl_kernel"}


class StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """SGLang imports these on the way to its tree, which uses none of them."""

    def find_spec(self, name, path=None, target=None):
        is_unused = name.partition(".")[0] in UNUSED
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_unused else None

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec, __name__=spec.name)

    def exec_module(self, module):
        pass


@pytest.fixture(scope="module")
def radix():
    import transformers

    transformers.utils.is_torchvision_available()
    sys.meta_path.append(StandIns())
    from sglang.srt.mem_cache import radix_cache

    # The real clock can give two events one stamp.
    ticks = itertools.count()
    radix_cache.time = type("Clock", (), {"monotonic": ticks.__next__, "perf_counter": float})
    return radix_cache


class RealSglang:
    """SGLang's tree, driven as its scheduler would for one request at a time."""

    def __init__(self, radix, page, capacity):
        self.radix, self.page, self.capacity = radix, page, capacity // page * page
        self.tree = radix.RadixCache.create_simulated(
            mock_allocator=MagicMock(device="cpu"), page_size=page
        )

    def key(self, tokens):
        return self.radix.RadixKey(array("q", tokens[: len(tokens) // self.page * self.page]))

    def extend(self, held, tokens):
        """Makes room for the tokens behind `held`, with that prefix locked, and stores them."""
        match = self.tree.match_prefix(self.radix.MatchPrefixParams(key=self.key(held)))
        self.tree.inc_lock_ref(match.last_device_node)
        excess = self.tree.total_size() + len(tokens) - match.device_prefix_len - self.capacity
        if excess > 0:
            self.tree.evict(self.radix.EvictParams(num_tokens=excess))
        self.tree.insert(self.radix.InsertParams(key=self.key(tokens)))
        self.tree.dec_lock_ref(match.last_device_node)
        return match.device_prefix_len

    def serve(self, prompt, generated):
        if len(prompt) > self.capacity:
            return 0
        hit = self.extend(prompt[:-1], prompt)
        self.extend(prompt, [*prompt, *generated][: self.capacity])
        return hit


def check(radix, page, capacity, traffic):
    ours, real = engine("sglang", page, capacity), RealSglang(radix, page, capacity)
    hits = [(ours.serve(*request), real.serve(*request)) for request in traffic]
    assert [own for own, _ in hits] == [theirs for _, theirs in hits]
    return sum(own for own, _ in hits)


@pytest.mark.parametrize("page", [1, 2, 4, 16])
def test_random_traffic(radix, page):
    rng = random.Random(page)
    assert (
        sum(
            check(radix, page, rng.randint(16, 200), random_traffic(rng, 200, 60))
            for _ in range(25)
        )
        > 0
    )


@pytest.mark.parametrize("page", [1, 64])
def test_real_transcripts_under_pressure(radix, transcripts, page):
    tight, middling, roomy = (
        check(radix, page, size, transcripts) for size in (9000, 20_000, 500_000)
    )
    assert tight < middling < roomy
