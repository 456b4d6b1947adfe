"""Images are counted from the size in their header."""

import base64
import io
import random

import pytest
from PIL import Image

import pycontext
from tests.recordings import read_lines
from tests.traffic import user


def encoded(size, kind="PNG", mode="L", **options):
    file = io.BytesIO()
    Image.new(mode, size).save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


def chat(data, **detail):
    url = {"url": f"data:image/png;base64,{data}", **detail}
    return {"messages": [user([{"type": "image_url", "image_url": url}])]}


def cost(model, body):
    return pycontext.count({"model": model, **body}).tokens.conversation


CLAUDE_BASE = 3


# The providers' own worked examples, and counts that their APIs have reported.
@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("claude-sonnet-4-6", (1000, 1000), "auto", 1296 + CLAUDE_BASE),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", (1920, 1080), "low", 1560 + CLAUDE_BASE),
        ("claude-opus-4-7", (1920, 1080), "auto", 2691 + CLAUDE_BASE),
        ("claude-sonnet-5", (2160, 3840), "auto", 4784 + CLAUDE_BASE),
        ("gpt-4o", (1024, 1024), "high", 85 + 4 * 170),
        ("gpt-4.1", (2048, 4096), "auto", 85 + 6 * 170),
        ("gpt-4o", (2048, 4096), "low", 85),
        ("gpt-4o-mini", (1024, 1024), "auto", 2833 + 4 * 5667),
        ("gpt-5", (512, 512), "auto", 70 + 140),
        ("gpt-5-mini", (1800, 2400), "auto", 1743),  # 33 by 44 patches.
        ("gpt-6-astra", (2048, 2048), "high", 3000),
        ("gpt-6-astra", (4096, 512), "high", 2458),
        ("gpt-6-astra", (4032, 3024), "auto", 14364),
        ("gpt-5.5", (4032, 3024), "auto", 11868),
        ("gpt-5.6-sol", (1024, 1024), "low", 308),
        ("gemini-2.5-flash", (597, 566), "auto", 258),
        ("gemini-2.0-flash", (1024, 1024), "auto", 4 * 258),
        ("gemini-3-flash-preview", (128, 128), "auto", 1089),
        ("gemini-3-flash-preview", (1920, 1080), "auto", 1100),
    ],
)
def test_published_rules(model, size, detail, tokens):
    assert cost(model, chat(encoded(size), detail=detail)) == tokens


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "PNG"},
        {"kind": "GIF"},
        {"kind": "JPEG"},
        {"kind": "JPEG", "progressive": True, "comment": b"\xff\xc0" * 20_000},
        {"kind": "WEBP"},
        {"kind": "WEBP", "lossless": True},
        {"kind": "WEBP", "mode": "RGBA"},
    ],
)
def test_each_format_gives_its_size(options):
    rng = random.Random(0)
    for _ in range(8):
        width, height = rng.randint(1, 600), rng.randint(1, 600)
        patches = -(-width // 28) * -(-height // 28)
        body = chat(encoded((width, height), **options))
        assert cost("claude-opus-4-7", body) == patches + CLAUDE_BASE


def test_damaged_headers_are_survived():
    rng = random.Random(0)
    files = [base64.b64decode(encoded((40, 50), kind)) for kind in ("PNG", "GIF", "JPEG", "WEBP")]
    log = []
    for _ in range(400):
        file = bytearray(rng.choice(files)[: rng.randint(1, 200)])
        for _ in range(3):
            file[rng.randrange(len(file))] = rng.choice([0, 255, rng.randrange(256)])
        name = rng.choice(["claude-opus-5", "gpt-4o", "gpt-5.5", "gemini-2.5-pro", "gemini-3-pro"])
        log.append({"model": name, **chat(base64.b64encode(file).decode())})
    assert pycontext.analyze(log).requests == len(log)


def test_every_shape_carries_an_image():
    data = encoded((280, 280), "JPEG")
    url = f"data:image/jpeg;base64,{data}"
    url_safe = data.translate(str.maketrans("+/", "-_"))
    bodies = [
        {"messages": [user([{"type": "image", "source": {"type": "base64", "data": data}}])]},
        {"messages": [user([{"image": {"format": "jpeg", "source": {"bytes": data}}}])]},
        {"input": [user([{"type": "input_image", "image_url": url}])]},
        {"contents": [{"parts": [{"inline_data": {"data": url_safe}}]}]},
    ]
    assert [cost("claude-opus-5", body) for body in bodies] == [100 + CLAUDE_BASE] * 4
    screenshot = {"type": "computer_screenshot", "image_url": url}
    body = {"model": "gpt-4o", "input": [{"type": "computer_call_output", "output": screenshot}]}
    assert pycontext.count(body).tokens.tool_results == 85 + 170


def test_a_part_overrides_geminis_resolution():
    part = {"inlineData": {"data": encoded((64, 64))}}
    config = {"generationConfig": {"mediaResolution": "MEDIA_RESOLUTION_LOW"}}
    own = part | {"mediaResolution": {"level": "MEDIA_RESOLUTION_MEDIUM"}}
    costs = [cost("gemini-3-pro", {"contents": [{"parts": [p]}], **config}) for p in (part, own)]
    assert costs == [16 * 16, 23 * 23]


def test_without_a_rule_or_a_size_an_image_is_unseen():
    for name, data, is_counted in [
        ("gpt-4o", encoded((64, 64)), True),
        ("gpt-4o", "AAAA", False),
        ("mistral-small", encoded((64, 64)), False),
    ]:
        record = {"request": {"model": name, **chat(data)}, "usage": {"prompt_tokens": 280}}
        result = pycontext.count(record)
        assert (result.tokens.unseen == 0) == is_counted
        assert result.tokens.total == 280


def test_a_prefix_ends_where_two_images_of_one_size_differ(rows_of):
    first, other = (chat(encoded((1024, 1024), mode=mode)) for mode in ("L", "1"))
    log = [{"model": "gpt-4o", **body} for body in (first, other, first)]
    hits = [row["hit_tokens"] for row in rows_of(log, cache="vllm")]
    assert hits == [0, 0, 768]


def test_recorded_calls_with_a_small_image(shared):
    names = ("anthropic", "bedrock_converse", "gemini")
    pairs = (p for n in names for p in read_lines(shared / f"data/api_pairs/{n}.jsonl.gz"))
    errors = []
    for pair in pairs:
        sent = str(pair["request"])
        if "iVBOR" in sent and "tool" not in sent and "application/pdf" not in sent:
            usage = pair["usage"]
            keys = ("input_tokens", "inputTokens", "promptTokenCount")
            reported = next(usage[key] for key in keys if key in usage)
            record = {"url": pair["endpoint"], "request": pair["request"]}
            errors.append(abs(pycontext.count(record).tokens.total - reported))
    assert len(errors) >= 4
    assert max(errors) <= 3
