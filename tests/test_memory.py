"""No budget of memory changes an answer."""

import gzip
import json
import random
import resource
from pathlib import Path

import pytest

import pycontext
from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.base.memory import Guard, MemoryLimitError
from pycontext.logs.scanning import CHUNK_BYTES
from tests import core
from tests.traffic import (
    assistant,
    conversation,
    jsonl,
    make_tools,
    prose,
    requests_of,
    system,
    user,
)


def mixed_log(seed):
    """Interleaved conversations with every common fault, and documents that come back late."""
    rng = random.Random(seed)
    tools, rules = make_tools(rng, 4), prose(rng, 500)
    documents = [prose(rng, 400) for _ in range(4)]
    faults = [
        lambda r: r,
        lambda r: rng.choice([r, r, r | {"cache_salt": "other"}, r | {"tools": tools[1:]}]),
        lambda r: r | {"tools": rng.sample(tools, len(tools))},
        lambda r: r | {"messages": [*r["messages"][:2], *r["messages"][2:][-3:]]},
        lambda r: (
            r | {"messages": [system(f"{rng.getrandbits(64):x} {rules}"), *r["messages"][1:]]}
        ),
    ]
    threads = [
        [{"messages": [user(f"{prose(rng, 9)}\n{document}")]} for _ in range(3)]
        for document in documents
    ]
    for fault in 2 * faults:
        turns = requests_of([system(rules), *conversation(rng, tools, 6, reasoning=True)], tools)
        retry, fork = turns[-1], turns[3] | {"messages": [*turns[3]["messages"], user("Or not?")]}
        threads.append([*map(fault, turns), retry, fork])
    order = [thread for thread in threads for _ in thread]
    rng.shuffle(order)
    marker = {"cache_control": {"type": "ephemeral"}}
    return [
        thread.pop(0) | marker | {"model": "m", "timestamp": 1_800_000_000 + 20 * number}
        for number, thread in enumerate(order)
    ]


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {"cache": "vllm"}),
        (1, {"cache": "anthropic"}),
        (2, {"cache": "openai"}),
        (3, {"cache": "sglang", "capacity": 20_000}),
        (4, None),
    ],
)
def test_a_small_budget_gives_the_result_of_a_large_one(
    seed, options, model, shrink_stores, tmp_path
):
    (log := tmp_path / "log").write_text(jsonl(mixed_log(seed)))
    options = options or {"model": model}

    def run():
        result = pycontext.analyze(log, per_request=tmp_path / "rows", replay=False, **options)
        return result, (tmp_path / "rows").read_text()

    expected = run()
    assert len({found.cause for found in expected[0].breaks}) >= 3
    for size in (1, 300_000):
        shrink_stores(size)
        assert run() == expected


@pytest.mark.parametrize(
    "saved",
    [
        jsonl,
        lambda log: "\ufeff" + jsonl(log).replace("\n", '\r\n{"cut": \r\n', 3),
        lambda log: json.dumps(log, indent=1),
    ],
)
def test_messages_read_again_from_a_plain_file_equal_their_copies(saved, shrink_stores, tmp_path):
    text = saved(mixed_log(5)).encode()
    assert len(text) > CHUNK_BYTES
    shrink_stores(1)
    results, open_files = [], len([*Path("/dev/fd").iterdir()])
    for stored in (text, gzip.compress(text, 1)):
        (log := tmp_path / "log").write_bytes(stored)
        results.append(pycontext.analyze(log, replay=False))
    assert results[0] == results[1]
    assert len([*Path("/dev/fd").iterdir()]) == open_files


def test_a_file_that_is_overwritten_gives_no_result(shrink_stores, tmp_path):
    texts = [f"{n} " * 4000 for n in range(300)]
    text = jsonl({"messages": [user(one + end)]} for end in "ab" for one in texts)
    (log := tmp_path / "log").write_text(text)

    def overwrite(*_):
        with log.open("r+") as file:
            file.write(text[:100_000].replace("1", "2"))

    shrink_stores(1)
    with pytest.raises(InputError, match="log changed while it was read"):
        pycontext.analyze(log, jobs=1, progress=overwrite, replay=False)


@pytest.mark.parametrize("bits", [8, 17, 18, 19])
def test_tokens_come_back_from_the_file_as_they_went(bits, rows_of, shrink_stores):
    rng = random.Random(bits)
    first = [[n, *rng.choices(range(1 << bits), k=300 + n)] for n in range(8)]
    # One of the highest bits is all that differs.
    later = [[*one[:-n], one[-n] ^ 1 << bits - 1, *one] for n, one in enumerate(first, 1)]
    log = [{"prompt": ids} for ids in first + later]
    expected = rows_of(log)
    shrink_stores(1)
    assert rows_of(log) == expected
    assert [row["shared_prefix_tokens"] for row in expected[8:]] == [300] * 8


def test_a_response_is_continued_after_its_messages_have_left_memory(rows_of, shrink_stores):
    rng = random.Random(0)
    questions = [user(f"{n} {prose(rng, 20)}{' ' * 150_000}") for n in range(40)]
    answer = {"type": "message", "role": "assistant", "content": "Noted."}
    first = [
        {"request": {"input": [question]}, "response": {"id": f"resp_{n}", "output": [answer]}}
        for n, question in enumerate(questions)
    ]
    whole = [{"input": [question, answer, user("Why?")]} for question in questions]
    linked = [{"previous_response_id": f"resp_{n}", "input": [user("Why?")]} for n in range(40)]

    def counts(later):
        return [(row["total"], row["hit_tokens"], row["turn"]) for row in rows_of(first + later)]

    expected = counts(whole)
    shrink_stores(1)
    assert counts(linked) == expected
    assert [turn for *_, turn in expected] == [1] * 40 + [2] * 40


def test_a_conversation_without_text_is_followed_across_any_number_of_calls(tmp_path):
    def call(session, second):
        usage = {
            "prompt_tokens": 9000,
            "completion_tokens": 1,
            "prompt_tokens_details": {"cached_tokens": 0},
        }
        return {
            "session_id": session,
            "timestamp": second,
            "response": {"model": "gpt-4o", "usage": usage},
        }

    others = (
        json.dumps(
            {"response": {"model": "m", "usage": {"prompt_tokens": 1, "completion_tokens": 1}}}
        )
        + "\n"
    )
    (log := tmp_path / "log").write_text(
        jsonl([call("a", 1_800_000_000)]) + others * 50_000 + jsonl([call("a", 1_800_090_000)])
    )
    assert pycontext.analyze(log).misses.expired == 9000


@pytest.mark.parametrize("lifetime", [{}, {"ttl": 60}])
def test_keys_that_went_to_the_file_still_give_exact_hits(lifetime):
    rng = random.Random(0)
    cache = _core.Cache(json.dumps({"model": "prefix", "block_size": 1} | lifetime))
    sent, prefixes = [rng.choices(range(9), k=60)], set()
    for number in range(60):
        if number % 20 == 5:
            cache.serve([9 + number] * 300_000, [])
        prompt = rng.choice(sent)[: rng.randint(1, 60)] + rng.choices(
            range(9), k=rng.choice([0, 20])
        )
        own = {tuple(prompt[: end + 1]) for end in range(len(prompt))}
        assert cache.serve(prompt, []) == len(own & prefixes)
        sent.append(prompt)
        prefixes |= own


def test_the_temporary_file_has_no_name(shrink_stores, tmp_path, monkeypatch):
    shrink_stores(1)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(InputError, match=r"temporary file in .*missing \(set TMPDIR\)"):
        pycontext.analyze(mixed_log(0))
    (tmp_path / "missing").mkdir()
    seen = []
    pycontext.analyze(
        mixed_log(0), jobs=1, replay=False, progress=lambda *_: seen.extend(tmp_path.glob("*/*"))
    )
    assert seen == []


def test_a_full_disk_stops_the_run(shrink_stores):
    shrink_stores(1)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, usual[1]))
        with pytest.raises(InputError, match="cannot keep a temporary file"):
            pycontext.analyze(mixed_log(0))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_prompt_whose_tokens_would_not_fit_is_refused_before_they_are_made(model, monkeypatch):
    def make_room(_, size, subject=""):
        if size > 12 << 20:
            raise MemoryLimitError(f"{size >> 20} MiB")

    monkeypatch.setattr(Guard, "make_room", make_room)
    for options in ({}, {"model": model}):
        with pytest.raises(MemoryLimitError) as raised:
            pycontext.analyze([{"messages": [user("1;" * 800_000)]}], jobs=1, **options)
        assert "put" in [entry.name for entry in raised.traceback]


def test_the_top_fix_is_not_left_out_for_want_of_memory(monkeypatch):
    def replay(*_):
        raise MemoryLimitError("raise --memory")

    rules = prose(random.Random(0), 500)
    log = [
        {"messages": [system(f"At 10:0{n}:00. {rules}"), user("Hello"), assistant("Hi")]}
        for n in range(4)
    ]
    monkeypatch.setattr("pycontext.variants.replay.Replayer.replay", replay)
    with pytest.raises(MemoryLimitError):
        pycontext.analyze(log)


def test_a_sliding_window_counts_as_new_memory_though_its_messages_are_old():
    messages = [(user, assistant)[n % 2](f"m{n}") for n in range(1002)]

    def bytes_of_second(start):
        both = core.read([{"messages": messages[:1000]}, {"messages": messages[start:]}])
        return both.fresh_bytes - core.read([{"messages": messages[:1000]}]).fresh_bytes

    assert bytes_of_second(2) > bytes_of_second(0) + 1000 * 100
