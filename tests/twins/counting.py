"""The definition of an exact count: vLLM's preparation, and then transformers."""

import json
from functools import cache

from transformers import PreTrainedTokenizerFast

from pycontext.tokens.sandbox import SandboxedTemplate
from pycontext.tokens.template_needs import _loops_over_content


@cache
def load(model):
    # Not AutoTokenizer, which rebuilds some tokenizers and does not keep their tokenizer.json.
    return PreTrainedTokenizerFast.from_pretrained(str(model))


def prepare(messages, template):
    prepared = [prepare_message(message, loops_over_content(template)) for message in messages]
    roles = [message["role"] for message in prepared]
    if "developer" not in roles or any(f"{q}developer{q}" in template for q in "'\""):
        return prepared
    system = [message for message in prepared if message["role"] in ("system", "developer")]
    others = [message for message in prepared if message["role"] not in ("system", "developer")]
    if len(system) == 1 and roles[0] == "developer":
        return [{**system[0], "role": "system"}, *others]
    texts = ["\n".join(texts_of(message["content"])) for message in system]
    return [{"role": "system", "content": "\n\n".join(filter(None, texts))}, *others]


@cache
def loops_over_content(template):
    """The product's own test, which tests/test_preparation.py pins on templates of each kind."""
    return _loops_over_content(SandboxedTemplate(template, {}).tree)


def texts_of(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content or []]


def prepare_message(message, as_parts):
    role, texts = message["role"], []
    for text in texts_of(message.get("content")):
        if role != "system" or not text.startswith("x-anthropic-billing-header"):
            texts.append(text)
        elif rest := text.partition("\n")[2]:
            texts.append(rest)
    parts = [{"type": "text", "text": text} for text in texts]
    content = parts if as_parts and role != "tool" else "\n".join(filter(None, texts))
    prepared = {"role": role, "content": content}
    if message.get("tool_calls"):
        prepared["tool_calls"] = [parse_call(call) for call in message["tool_calls"]]
    if (reasoning := message.get("reasoning_content", message.get("reasoning"))) is not None:
        prepared |= dict.fromkeys(("reasoning", "reasoning_content"), reasoning)
    return prepared | given(message, "tool_call_id", "name")


def given(source, *keys):
    return {key: source[key] for key in keys if source.get(key) is not None}


def parse_call(call):
    try:
        arguments = json.loads(call["function"]["arguments"] or "{}")
    except ValueError:
        arguments = {}
    arguments = arguments if isinstance(arguments, dict) else {}
    return {**call, "function": {**call["function"], "arguments": arguments}}


def prepare_tool(tool):
    logged, deferral = tool["function"], given(tool, "defer_loading")
    function = {key: logged.get(key) for key in ("name", "description", "parameters")}
    function |= given(deferral | logged, "strict", "defer_loading")
    return {"type": "function", "function": function, **deferral}


def template_variables(request):
    variables = request.get("chat_template_kwargs", {})
    if effort := request.get("reasoning_effort"):
        return {"enable_thinking": effort != "none", **variables, "reasoning_effort": effort}
    return variables


def render(tokenizer, request, template=None):
    template = template or tokenizer.chat_template
    continues = request.get("continue_final_message", False)
    return tokenizer.apply_chat_template(
        prepare(request["messages"], template),
        tools=[prepare_tool(tool) for tool in request.get("tools") or []] or None,
        documents=request.get("documents"),
        chat_template=template,
        add_generation_prompt=request.get("add_generation_prompt", not continues),
        continue_final_message=continues,
        tokenize=False,
        **template_variables(request),
    )


def token_ids(model, requests, template=None):
    tokenizer = load(model)
    for start in range(0, len(requests), 32):
        texts = [render(tokenizer, request, template) for request in requests[start : start + 32]]
        encodings = tokenizer.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        yield from (encoding.ids for encoding in encodings)
