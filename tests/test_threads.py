"""No number of threads changes a result. `make races` runs this under TSan."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import pycontext
from tests import dialects, planting
from tests.models import TEMPLATE
from tests.traffic import agent_log, jsonl, prose, user


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Of several batches, so that the stages overlap."""
    requests = planting.planted(agent_log(conversations=150, turns=8, odd=True), planting.clock)
    for number, request in enumerate(requests):
        shaped = dialects.anthropic(request) | {"model": "other"} if number % 7 == 0 else request
        requests[number] = {"timestamp": 1_800_000_000 + number - number % 3 * 2, **shaped}
    path = tmp_path_factory.mktemp("threads") / "log.jsonl"
    path.write_text(jsonl(requests))
    assert path.stat().st_size > 8 << 20
    return path


@pytest.mark.parametrize("store_bytes", [1 << 20, 1 << 28])
@pytest.mark.parametrize("cache", ["vllm", "anthropic"])
def test_any_number_of_jobs(log, model, shrink_stores, store_bytes, cache):
    shrink_stores(store_bytes)
    options = {"models": {"m": model}, "cache": cache, "replay": False}
    alone, *others = (pycontext.analyze(log, jobs=jobs, **options) for jobs in (1, 2, 7))
    assert alone.breaks
    assert others == [alone, alone]


def test_passes_side_by_side(log, model, tmp_path):
    (tmp_path / "slow").write_text("{% if tools %}{{ '' | center(0) }}{% endif %}" + TEMPLATE)
    work = [(log, None), (log, None), *[(agent_log(), tmp_path / "slow")] * 2]

    def analyze(each):
        return pycontext.analyze(each[0], model=model, chat_template=each[1], replay=False)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(analyze, work)) == list(map(analyze, work))


def test_a_folder_whose_prompts_are_read_back_while_others_are_written(tmp_path, shrink_stores):
    rng = random.Random(0)
    documents = [prose(rng, 3000) for _ in range(200)]
    for number, document in enumerate(2 * documents):
        request = {"model": "gpt-4o-mini", "messages": [user(f"{prose(rng, 20)}?\n{document}")]}
        (tmp_path / f"{number}.json").write_text(jsonl([{"timestamp": number, **request}]))
    in_memory = pycontext.analyze(tmp_path, jobs=1, replay=False)
    shrink_stores(1 << 21)
    assert pycontext.analyze(tmp_path, jobs=4, replay=False) == in_memory
    assert in_memory.breaks[0].requests == len(documents)
