"""llama.cpp's checkpoints and busy slots."""

from random import Random

import pytest

from pycontext import InputError
from pycontext.caches.architecture import Layer
from tests.core import layered_engine

FULL = Layer("full", 1)
WINDOWED, HYBRID = [Layer("window", 1, 128), FULL], [Layer("state", state_bytes=1000), FULL]
PROMPT = list(range(1000, 13_000))


@pytest.mark.parametrize(
    ("shared", "window_hit", "state_hit"),
    [
        (12_000, 12_000, 12_000),
        (11_998, 11_998, 11_996),
        (11_600, 11_600, 11_484),
        (11_000, 11_000, 8192),
        (9000, 8191, 8192),
        (5000, 0, 0),
    ],
)
def test_a_slot_goes_back_to_a_checkpoint(shared, window_hit, state_hit):
    for layers, hit in ((WINDOWED, window_hit), (HYBRID, state_hit)):
        cache = layered_engine("llama.cpp", layers, slots=1)
        cache.serve(PROMPT, [])
        served = cache.served([*PROMPT[:shared], 6], [])
        assert (served.hit, served.matched_to) == (hit, shared)


@pytest.mark.parametrize(("checkpoints", "hit"), [(0, 0), (2, 0), (3, 8192)])
def test_the_oldest_checkpoint_goes_first(checkpoints, hit):
    cache = layered_engine("llama.cpp", HYBRID, slots=1, checkpoints=checkpoints)
    cache.serve(PROMPT, [])
    assert cache.serve([*PROMPT[:9000], 6], []) == hit


@pytest.mark.parametrize(("memory", "hit"), [(15_999, 0), (16_000, 12_000)])
def test_checkpoints_take_room_in_the_store(memory, hit):
    cache = layered_engine("llama.cpp", HYBRID, memory)
    cache.serve(PROMPT, [])
    cache.serve([1, 2, 3], [])
    assert cache.serve([*PROMPT, 6], []) == hit


@pytest.mark.parametrize(("slots", "start", "hit"), [(4, 5, 12_000), (4, 4, 0), (1, 4, 12_000)])
def test_a_busy_slot_is_passed_over_unless_all_are_busy(slots, start, hit):
    cache = layered_engine("llama.cpp", [FULL], slots=slots)
    cache.serve(PROMPT, [], 0, 5)
    assert cache.serve([*PROMPT, 6], [], start, 9) == hit


@pytest.mark.parametrize("layers", [WINDOWED, HYBRID])
def test_a_look_up_finds_the_best_of_what_each_sequence_would_give_alone(layers):
    rng = Random(0)
    whole, singles = layered_engine("llama.cpp", layers, slots=1), []
    for number in range(60):
        # Each shares too little with the others to be loaded in their place.
        start = PROMPT[: rng.randrange(1, 200)]
        prompt = [*start, number, *PROMPT[: rng.randrange(700, 1500)]]
        whole.serve([0], [])
        singles.append((prompt, layered_engine("llama.cpp", layers, slots=1)))
        for cache in (whole, singles[-1][1]):
            cache.serve(prompt, [])
    hits = set()
    for prompt, _ in singles:
        asked = [*prompt[: rng.choice([150, len(prompt) - 300, len(prompt)])], 99]
        found, alone = whole.look_up(asked), [cache.look_up(asked) for _, cache in singles]
        assert found.hit == max(one.hit for one in alone)
        assert found.matched_to == max(one.matched_to for one in alone)
        hits.add(found.hit)
    assert len(hits) > 20


def test_it_has_no_tiers():
    with pytest.raises(InputError, match="no tiers"):
        layered_engine("llama.cpp", HYBRID, 1000, [2000])
