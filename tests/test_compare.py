import gzip
import json
import re
from collections import Counter

import pytest

import pycontext
from pycontext.policies import frozen
from pycontext.policies.frozen import Frozen
from pycontext.policies.sizes import request_tokens
from pycontext.variants.recipes import KINDS
from tests import dialects, planting, traffic
from tests.conftest import ROOT
from tests.policies.transcripts import agent
from tests.recordings import read_lines

SHAPES = {
    "vllm": lambda body: {**body, "model": "qwen3-4b"},
    "breakpoints": lambda body: {**body, "model": "gpt-5.6"},
    "anthropic": lambda body: dialects.with_moving_marker(
        dialects.anthropic({**body, "model": "claude-sonnet-4-6"})
    ),
    "automatic": lambda body: {
        **dialects.anthropic({**body, "model": "claude-sonnet-4-6"}),
        "cache_control": {"type": "ephemeral"},
    },
}
FAULTS = [planting.clock, planting.identifier, planting.shuffled_tools, planting.reordered_keys]
GROWING = [agent(turn) for turn in range(30)]
USAGE = {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 0}}


def by_name(result):
    return {variant.name: variant for variant in result.variants}


def test_a_saving_too_small_to_matter_is_not_recommended():
    def log(filler):
        rules = "Keep the shelves tidy. " * 8
        asked = [
            [traffic.system(f"Current time: 2026-01-05 10:0{n}:00\n{rules}"), traffic.user("Hi.")]
            for n in range(2)
        ]
        return [{"messages": one} for one in [*asked, [traffic.user("Other. " * filler)]]]

    for filler, best in [(1, "stable-first"), (50_000, "as-logged")]:
        result = pycontext.compare(log(filler), variants=["stable-first"], block_size=1)
        assert result.variants[1].change < 0
        assert result.best == best


def lines_of(value):
    if isinstance(value, str):
        return Counter(line for line in value.split("\n") if line)
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(map(lines_of, inner), Counter())


def check_repair(clean, fault, shape, folder, **options):
    broken = list(map(SHAPES[shape], planting.planted(clean, fault)))
    twin = pycontext.analyze(
        list(map(SHAPES[shape], planting.planted(clean))), **options
    ).cache.hit_rate
    logged, repaired = pycontext.compare(broken, "stable-first", write=folder, **options).variants
    assert logged.hit_rate < twin - 0.1
    assert repaired.hit_rate > twin - 0.03
    for old, new in list(zip(broken, read_lines(folder / "stable-first.jsonl"), strict=True))[::7]:
        assert not lines_of(old) - lines_of(new)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fault", FAULTS)
def test_stable_first_repairs_a_planted_fault(fault, shape, tmp_path):
    check_repair(traffic.agent_log(turns=10, tools=12), fault, shape, tmp_path)


@pytest.mark.parametrize("shape", ["vllm", "anthropic"])
@pytest.mark.parametrize("fault", [planting.clock_in_a_tool, planting.clock_in_the_question])
def test_stable_first_finds_a_clock_outside_the_instructions(fault, shape, tmp_path):
    check_repair([agent(turn) for turn in range(60)], fault, shape, tmp_path)


@pytest.mark.parametrize("variant", ["mask", "mask+markers"])
def test_a_stride_keeps_the_masked_history_cached_under_anthropic(variant):
    log = [SHAPES["anthropic"](agent(turn)) for turn in range(60)]
    hosted = pycontext.compare(log, variant).variants[1]
    engine = pycontext.compare(log, variant, cache="sglang").variants[1]
    assert hosted.hit_rate > engine.hit_rate - 0.02


@pytest.mark.parametrize("shape", ["vllm", "anthropic"])
def test_every_variant_equals_analyze_on_its_written_log(shape, model, tmp_path):
    log = [
        {
            "id": n,
            "timestamp": 1e9 + 40 * n,
            "request": SHAPES[shape](body),
            "response": {"usage": USAGE},
        }
        for n, body in enumerate(planting.planted(GROWING, planting.clock))
    ]
    log[3], log[9] = log[9], log[3]
    names = [
        *(n for n in KINDS if n != "compact"),
        "compact:window=4k",
        "stable-first+mask:keep=2+markers",
    ]
    options = {"model": model} if shape == "vllm" else {}
    result = pycontext.compare(log, names, write=tmp_path, **options)
    assert len(result.variants) == len(names)
    for variant in result.variants:
        path = tmp_path / f"{variant.name}.jsonl"
        alone = pycontext.analyze(path, replay=False, **options)
        figures = (alone.tokens.total, alone.cache.hit_tokens, alone.cost and alone.cost.paid)
        assert (variant.input_tokens, variant.hit_tokens, variant.cost) == figures
        assert [(line["id"], line["response"]) for line in read_lines(path)] == [
            (record["id"], {}) for record in log
        ]


def test_wrappers_and_files_as_people_have_them(tmp_path):
    bodies = planting.planted(GROWING[:6], planting.clock)
    stream = 'data: {"choices": []}\n\ndata: {"usage": {"prompt_tokens": 5}}\n\n'
    log = [
        {"Request_Body": json.dumps(body), "response": stream, "usage": USAGE} for body in bodies
    ]
    log.append(dialects.interactions(agent(1)))
    (tmp_path / "a.json.gz").write_bytes(
        gzip.compress(json.dumps([*log, 5], indent=1).encode("utf-8-sig"))
    )
    result = pycontext.compare(
        tmp_path / "a.json.gz", "stable-first", write=tmp_path, max_skipped=1
    )
    assert (result.requests, result.skipped, result.variants[1].changed_requests) == (7, 1, 6)
    assert "not_rewritten" in [note.kind for note in result.notes]
    *written, last = read_lines(tmp_path / "stable-first.jsonl")
    assert last == log[-1]
    assert "tokens" not in json.dumps(written)
    assert all(
        "Current time" in json.loads(record["Request_Body"])["messages"][-1]["content"]
        for record in written
    )


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "mask.jsonl").write_text(text := json.dumps(agent(1)))
    with pytest.raises(pycontext.InputError, match="will not be overwritten"):
        pycontext.compare(tmp_path / "mask.jsonl", "mask", write=tmp_path)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == [text]


def test_a_sweep_keeps_the_cheapest_and_the_given_parameters():
    _, window = pycontext.compare(GROWING, "window:size=12", sweep=True).variants
    assert sorted(trial.setting for trial in window.trials) == sorted(
        f"window:size=12,stride={n}" for n in (1, 2, 4, 6, 10)
    )
    assert (window.setting, window.change) == (
        "window:size=12,stride=10",
        min(trial.change for trial in window.trials),
    )


@pytest.mark.parametrize(("gap", "lifetime"), [(10, "short"), (900, "long")])
def test_markers_take_the_lifetime_that_pays(gap, lifetime):
    log = [
        {
            "time": 1e9 + gap * n,
            "request": dialects.anthropic({**body, "model": "claude-sonnet-4-6"}),
        }
        for n, body in enumerate(GROWING)
    ]
    _, markers = pycontext.compare(log, "markers").variants
    assert (markers.setting, markers.change < -0.5) == (f"markers:lifetime={lifetime}", True)


def test_a_summariser_is_paid_for():
    tasks = []
    options = {"prices": {"*": {"input": 1, "read": 1}}}
    variants = "compact:window=4k"
    _, extractive = pycontext.compare(GROWING, variants, **options).variants
    assert (extractive.overhead_tokens, extractive.remarks[0][:10]) == (0, "Extractive")
    _, written = pycontext.compare(
        GROWING, variants, summarise=lambda t: tasks.append(t) or "Done.", **options
    ).variants
    read = sum(
        pycontext.count({"model": "qwen3-4b", "messages": task.messages}).tokens.total
        for task in tasks
    )
    assert read < written.overhead_tokens < read + 10 * len(tasks)
    assert written.cost == pytest.approx((written.input_tokens + written.overhead_tokens) / 1e6)


def test_a_variant_that_the_template_rejects_has_no_change(model, tmp_path):
    template = tmp_path / "strict.jinja"
    template.write_text(
        "{% if not tools %}{{ raise_exception('No tools.') }}{% endif %}{{ messages | tojson }}"
    )
    _, bare = pycontext.compare(
        GROWING[:3], "used-tools:names=none", model=model, chat_template=template
    ).variants
    assert (bare.change, "rejects 1 request" in bare.remarks[0]) == (None, True)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("masks", "the variants are as-logged, auto, stable-first"),
        ("mask:age=2", "it takes keep=, stride=, pinned="),
        ("mask:keep=0", "keep must be a whole number from 1 up"),
        ("window:size=4,stride=5", "stride must be at most the size"),
        ("compact", "as in compact:window=32k"),
        ("compact:window=4k,threshold=70", "threshold must be a share"),
        ("nowhere.py:f", "cannot load"),
        (lambda body: body["messages"], "no valid request"),
        (lambda body: body["nothing"], "line 1 of <requests>, failed: KeyError"),
    ],
)
def test_a_bad_variant_says_what_it_accepts(variant, message):
    with pytest.raises(pycontext.InputError, match=re.escape(message)):
        pycontext.compare(GROWING[1:3], [variant])


def test_the_command_with_a_pipe_an_own_function_and_a_page(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def bare(request):\n    request.pop('tools')\n    return request"
    )
    log = "".join(json.dumps(body) + "\n" for body in GROWING).encode()
    done = cli(
        "compare",
        "-",
        "--variant",
        "mine.py:bare",
        "--variant",
        "mask",
        "--html",
        "p.html",
        stdin=log,
    )
    rows = [line.split()[:2] for line in done.stdout.splitlines()[4:6]]
    assert (done.returncode, rows) == (0, [["mine.py:bare", "?"], ["mask", "*"]])
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "<svg" in (tmp_path / "p.html").read_text()


def test_analyze_ends_with_its_top_fix_replayed(cli):
    path = ROOT / "examples/support_agent.jsonl"
    replay, (logged, fixed) = (
        pycontext.analyze(path).replay,
        pycontext.compare(path, "stable-first").variants,
    )
    assert (replay.hit_rate_before, replay.hit_rate, replay.is_sample) == (
        logged.hit_rate,
        fixed.hit_rate,
        False,
    )
    *_, replayed, imported, pasted = cli("analyze", path).stdout.splitlines()
    assert replayed.startswith("Replayed with stable-first")
    assert (imported, pasted) == (
        "  import pycontext",
        '  client = pycontext.wrap(client, policy="stable-first")',
    )
    assert pycontext.analyze(GROWING).replay is None


@pytest.mark.parametrize("cache", ["auto", "vllm"])
def test_sections_are_ranked(cache):
    result = pycontext.compare(ROOT / "examples/sections.yaml", cache=cache)
    assert result.variants[0].name == "clock,profile,rules,passages,history"
    assert result.best == result.variants[1].name == "rules,profile,history,clock,passages"
    assert result.variants[1].change < -0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sections: [{name: a, changes: often, text: b}]", "a: changes must be one of never"),
        ("sections: [{name: a, changes: never}]", "just one of text, file and tokens"),
        ("sections: [history]\ntraffic: {turn: 2}", "traffic has an unknown key 'turn'"),
        ("sections: [history]\ntraffic: {turns: 9999}", "at most 5,000"),
    ],
)
def test_an_invalid_file_of_sections_names_the_key(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(pycontext.InputError, match=message):
        pycontext.compare(tmp_path / "a.yaml")


@pytest.mark.parametrize("shape", SHAPES)
def test_reading_each_message_once_changes_no_result(shape, monkeypatch):
    log = list(map(SHAPES[shape], planting.planted(GROWING, planting.clock)))
    quick = pycontext.compare(log)
    monkeypatch.setattr(Frozen, "each", lambda _, read, api, items: [read(api, x) for x in items])
    assert pycontext.compare(log) == quick
    monkeypatch.undo()
    monkeypatch.setattr(frozen, "MOST_HELD", 7)
    assert pycontext.compare(log) == quick


def test_a_function_that_edits_a_message_in_place_has_it_read_again():
    sizes = []

    def grow(body):
        sizes.append(request_tokens(body))
        body["messages"][0]["content"] += " Mind the step." * 10
        sizes.append(request_tokens(body))
        return body

    pycontext.compare(GROWING[:1], variants=[grow])
    assert sizes[1] == sizes[0] + 40
