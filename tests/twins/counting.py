"""The definition of an exact count: a server's preparation, and then transformers."""

import json
from functools import cache

from transformers import PreTrainedTokenizerFast


@cache
def load(model):
    # Not AutoTokenizer, which rebuilds some tokenizers and does not keep their tokenizer.json.
    return PreTrainedTokenizerFast.from_pretrained(str(model))


def prepare(message, template):
    message = dict(message)
    if message["role"] == "developer" and not any(f"{q}developer{q}" in template for q in "'\""):
        message["role"] = "system"
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part["text"] for part in content)
    message["content"] = content
    if message.get("tool_calls"):
        message["tool_calls"] = [parse_call(call) for call in message["tool_calls"]]
    return message


def parse_call(call):
    try:
        arguments = json.loads(call["function"]["arguments"] or "{}")
    except ValueError:
        return call
    return {**call, "function": {**call["function"], "arguments": arguments}}


def render(tokenizer, request, template=None):
    template = template or tokenizer.chat_template
    continues = request.get("continue_final_message", False)
    return tokenizer.apply_chat_template(
        [prepare(message, template) for message in request["messages"]],
        tools=request.get("tools") or None,
        documents=request.get("documents"),
        chat_template=template,
        add_generation_prompt=request.get("add_generation_prompt", not continues),
        continue_final_message=continues,
        tokenize=False,
        **request.get("chat_template_kwargs", {}),
    )


def token_ids(model, requests, template=None):
    tokenizer = load(model)
    for start in range(0, len(requests), 32):
        texts = [render(tokenizer, request, template) for request in requests[start : start + 32]]
        encodings = tokenizer.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        yield from (encoding.ids for encoding in encodings)
