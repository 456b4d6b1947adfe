"""Hits equal those of a real llama-server on loopback, request by request."""

import json
import random
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import gguf
import numpy as np
import pytest

from tests.core import engine, random_traffic

WIDTH = 32
VOCABULARY = 300


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    """A one-layer Llama with random weights: caching does not depend on what it says."""
    path = tmp_path_factory.mktemp("llama") / "tiny.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(1 << 16)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    words = [f"w{n}" for n in range(VOCABULARY - 259)]
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256)), *words])
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(words)])
    writer.add_token_scores([0.0] * VOCABULARY)
    rng = np.random.default_rng(0)
    shapes = {
        "token_embd": (VOCABULARY, WIDTH),
        "output": (VOCABULARY, WIDTH),
        "output_norm": WIDTH,
    }
    shapes |= {f"blk.0.{name}_norm": WIDTH for name in ("attn", "ffn")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        shapes[f"blk.0.{name}"] = (WIDTH, WIDTH)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", rng.normal(size=shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def server(model, slots, has_store):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--parallel",
        slots,
        "--kv-unified",
        "--cache-ram",
        -1 if has_store else 0,
        "--threads",
        2,
    ]
    command = ["llama-server", "--model", model, "--host", "127.0.0.1", "--port", port, *options]
    local = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, body=None):
        with local.open(
            f"http://127.0.0.1:{port}{path}", body and json.dumps(body).encode(), 60
        ) as reply:
            return json.load(reply)

    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(200):
                with suppress(OSError):
                    call("/health")
                    break
                time.sleep(0.1)
            yield call
        finally:
            process.terminate()


def check(model, slots, has_store, traffic):
    ours = engine("llama.cpp", capacity=None if has_store else 0, slots=slots)
    hits = []
    with server(model, slots, has_store) as call:
        for prompt, sampled in traffic:
            # The bias picks a token that later prompts also have, so some continue the output.
            body = {"prompt": prompt, "n_predict": sampled, "logit_bias": [[259, 1000]]}
            reply = call("/completion", body | {"return_tokens": True})
            hits.append((ours.serve(prompt, reply["tokens"][:-1]), reply["timings"]["cache_n"]))
    assert [own for own, _ in hits] == [theirs for _, theirs in hits]
    assert any(own for own, _ in hits)


@pytest.mark.parametrize("has_store", [False, True])
@pytest.mark.parametrize("slots", [1, 4])
def test_random_traffic(tiny_model, slots, has_store):
    traffic = random_traffic(random.Random(slots), 400, 60, (259, 260, 261))
    check(tiny_model, slots, has_store, [(prompt, len(output) + 1) for prompt, output in traffic])


@pytest.mark.parametrize(("slots", "has_store"), [(1, False), (4, False), (4, True)])
def test_real_transcripts(tiny_model, transcripts, slots, has_store):
    short = [prompt for prompt, _ in transcripts if len(prompt) < 8000][:120]
    check(
        tiny_model,
        slots,
        has_store,
        [([3 + token % 297 for token in prompt], 1) for prompt in short],
    )
