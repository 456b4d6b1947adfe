"""The engines' caches under memory pressure: published vectors, and plain twins."""

import random

import pytest

import pycontext
from pycontext import InputError
from tests.core import engine, random_traffic
from tests.traffic import agent_log
from tests.twins import caches


def ids(first, last):
    return list(range(first, last + 1))


@pytest.mark.parametrize(
    ("pool", "prompts", "hits"),
    [
        (100, [(0, 7), (0, 7), (0, 8)], [0, 4, 8]),
        (5, [(0, 12), (100, 104), (0, 12)], [0, 0, 8]),
        (6, [(0, 8), (100, 104), (200, 204), (0, 8)], [0, 0, 0, 8]),
        (5, [(0, 15), (0, 15)], [0, 12]),
        (5, [(0, 16), (0, 16)], [0, 0]),
    ],
)
def test_the_vectors_of_vllm(pool, prompts, hits):
    cache = engine("vllm", 4, 4 * (pool - 1))  # One block of a pool is reserved.
    assert [cache.serve(ids(*prompt), []) for prompt in prompts] == hits


@pytest.mark.parametrize(("page", "capacity", "hits"), [(1, 13, [7, 6]), (4, 12, [4, 4])])
def test_the_vector_of_sglang(page, capacity, hits):
    """Its oldest leaf goes whole, and the part that a match did not cover was refreshed too."""
    cache = engine("sglang", page, capacity + 1)
    cache.serve(ids(0, 9), [])
    cache.serve([*ids(0, 5), 50, 51, 52], [])
    first = cache.serve([*ids(0, 5), 50, 99], [])
    cache.serve([77], [])
    assert [first, cache.serve(ids(0, 9), [])] == hits


@pytest.mark.parametrize(("name", "twin"), [("vllm", caches.Vllm), ("sglang", caches.Sglang)])
@pytest.mark.parametrize("block_size", [1, 2, 4])
def test_random_traffic(name, twin, block_size):
    rng = random.Random(block_size)
    for _ in range(25):
        capacity = rng.randint(4, 90)
        fast, plain = engine(name, block_size, capacity), twin(block_size, capacity)
        for prompt, generated in random_traffic(rng, 80):
            assert fast.serve(prompt, generated) == plain.serve(prompt, generated)


@pytest.mark.parametrize("capacity", [10, 100, 1000, 10**6])
def test_llama_cpps_store_chooses_as_a_walk_through_it_would(capacity):
    rng = random.Random(capacity)
    fast, plain = engine("llama.cpp", capacity=capacity, slots=1), caches.LlamaCpp(capacity)
    traffic = [turn for _ in range(40) for turn in random_traffic(rng, 20)]
    for prompt, generated in rng.sample(traffic, len(traffic)):
        held = (caches.common_prefix(one, prompt[:-1]) for one in [plain.slot, *plain.store])
        assert fast.look_up(prompt).hit == max(held)
        assert fast.serve(prompt, generated) == plain.serve(prompt, generated)


def test_one_llama_cpp_slot_holds_only_the_last_sequence():
    cache, last = engine("llama.cpp", capacity=0, slots=1), []
    for prompt, generated in random_traffic(random.Random(0), 300):
        assert cache.serve(prompt, generated) == caches.common_prefix(last, prompt[:-1])
        last = prompt + generated


@pytest.mark.parametrize(
    ("slots", "capacity", "hit"),
    [(1, 0, 0), (2, 0, 0), (3, 0, 20), (1, None, 20), (1, 41, 20), (1, 40, 0)],
)
def test_llama_cpp_finds_a_conversation_in_a_slot_or_in_its_store(slots, capacity, hit):
    cache = engine("llama.cpp", capacity=capacity, slots=slots)
    for start in (100, 200, 300):
        cache.serve(ids(start, start + (19 if start < 300 else 0)), [])
    assert cache.serve(ids(100, 125), []) == hit


@pytest.mark.parametrize("cache", ["vllm", "sglang", "llama.cpp", "lru"])
def test_what_a_small_cache_loses_is_booked_as_evicted(model, cache):
    log = agent_log(conversations=8, turns=25, tools=1)
    roomy, tight = (
        pycontext.analyze(log, model=model, cache=cache, capacity=size) for size in (None, 6000)
    )
    assert (roomy.misses.new, roomy.breaks, tight.breaks) == (tight.misses.new, [], [])
    assert (
        tight.misses.evicted - roomy.misses.evicted
        == roomy.cache.hit_tokens - tight.cache.hit_tokens
        > 0
    )


def test_an_edit_to_what_was_evicted_anyway_is_no_break(model):
    log = (
        agent_log(0, conversations=1)
        + agent_log(1, conversations=3)
        + agent_log(0, conversations=1)[-1:]
    )
    log[-1]["messages"][0]["content"] = "Changed. " + log[-1]["messages"][0]["content"]
    assert len(pycontext.analyze(log, model=model).breaks) == 1
    assert pycontext.analyze(log, model=model, capacity=5000).breaks == []


def test_an_engine_has_no_lifetime_beside_a_capacity():
    with pytest.raises(InputError, match="no time limit"):
        pycontext.analyze(agent_log(), capacity="1M", ttl="5m")
