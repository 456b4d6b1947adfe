"""Hits equal those of vLLM's own KVCacheManager, request by request."""

import random

import pytest
import torch
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core import kv_cache_utils
from vllm.v1.core.kv_cache_manager import KVCacheManager
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup
from vllm.v1.request import Request

from tests.core import engine, random_traffic


class RealVllm:
    def __init__(self, block_size, capacity):
        kv_cache_utils.init_none_hash(sha256)
        layer = FullAttentionManager.layer_config(
            AttentionSpec(block_size=block_size, num_kv_heads=1, head_size=1, dtype=torch.float32)
        )
        pool = KVCacheConfig(
            capacity // block_size + 1, [], [KVCacheGroup.from_layers({"layer": layer})]
        )
        sizes = {"scheduler_block_size": block_size, "hash_block_size": block_size}
        self.manager = KVCacheManager(pool, max_model_len=1 << 20, **sizes)
        self.hasher = kv_cache_utils.get_request_block_hasher(block_size, sha256)
        self.served = 0

    def serve(self, prompt, generated):
        self.served += 1
        sampling = SamplingParams(max_tokens=len(generated) + 2)
        request = Request(str(self.served), list(prompt), sampling, None, block_hasher=self.hasher)
        self.manager.new_step_starts()
        found, hit, _ = self.manager.get_computed_blocks(request)
        if self.manager.allocate_slots(request, len(prompt) - hit, hit, found) is None:
            return 0
        for done, token in enumerate(generated):
            request.num_computed_tokens = len(prompt) + done
            request.append_output_token_ids(token)
            self.manager.new_step_starts()
            if self.manager.allocate_slots(request, 1) is None:
                break
        self.manager.free(request)
        return hit


def check(block_size, capacity, traffic):
    ours, real = engine("vllm", block_size, capacity), RealVllm(block_size, capacity)
    hits = [(ours.serve(*request), real.serve(*request)) for request in traffic]
    assert [own for own, _ in hits] == [theirs for _, theirs in hits]
    return sum(own for own, _ in hits)


@pytest.mark.parametrize("block_size", [1, 2, 4, 16])
def test_random_traffic(block_size):
    rng = random.Random(block_size)
    assert (
        sum(
            check(block_size, rng.randint(16, 200), random_traffic(rng, 200, 60)) for _ in range(25)
        )
        > 0
    )


@pytest.mark.parametrize("block_size", [16, 64])
def test_real_transcripts_under_pressure(transcripts, block_size):
    tight, middling, roomy = (
        check(block_size, size, transcripts) for size in (9000, 20_000, 500_000)
    )
    assert tight < middling < roomy
