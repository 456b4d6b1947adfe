"""The prompt, the answer and the usage in a span's attributes, by each convention."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from pycontext._core import each
from pycontext.logs.formats import chat
from pycontext.logs.formats.reader import usage
from pycontext.logs.loose_json import Json, count, decoded, first, listed, present

INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
OUTPUT = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
TOTAL = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total")
READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cache_read_tokens",
    "gen_ai.usage.input_tokens.cached",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "gen_ai.usage.details.cache_read_tokens",
    "gen_ai.usage.details.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
)
WRITTEN = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.cache_write_tokens",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
    "gen_ai.usage.details.cache_write_tokens",
    "gen_ai.usage.details.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)
WRITTEN_LONG = "gen_ai.usage.cache_write_1h.input_tokens"
SESSIONS = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id")
SCOPES = ("otel.scope.name", "otel.library.name")
# OpenLLMetry's for Python. Against the conventions, its input count leaves out the cache.
BEDROCK_SCOPE = "opentelemetry.instrumentation.bedrock"
MODEL = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model", "ai.model.id")
ANSWERED_MODEL = ("gen_ai.response.model", "ai.response.model", "llm.model_name")
URL = ("gen_ai.openai.api_base", "llm.openai.api_base", "url.full", "server.address")
TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider")
WHOLE_PROMPT = ("gen_ai.input.messages", "ai.prompt.messages", "gen_ai.prompt")
WHOLE_ANSWER = ("gen_ai.output.messages", "gen_ai.completion")
numbered = lru_cache(1 << 14)(re.compile(r"(.+?)\.(\d+)\.(.+)").fullmatch)
"""Matches a key such as `a.0.b`."""


def usage_of(attributes: Json) -> Json | None:
    prompt, read, written, output = (
        count(first(attributes, *names)) for names in (INPUT, READ, WRITTEN, OUTPUT)
    )
    cached = (read or 0) + (written or 0)
    # Such a producer leaves them out of its input count.
    if prompt is not None and (cached > prompt or first(attributes, *SCOPES) == BEDROCK_SCOPE):
        prompt += cached
    total = count(first(attributes, *TOTAL))
    return with_long_writes(
        usage(prompt, read, written, output, total), attributes.get(WRITTEN_LONG)
    )


def with_long_writes(used: Json | None, tokens: int | None) -> Json | None:
    """Those with a lifetime of an hour."""
    lifetimes = {"cache_creation": {"ephemeral_1h_input_tokens": tokens}}
    return used | lifetimes if used and tokens is not None else used


def service_of(attributes: Json) -> Json:
    """The fields of a `Call` that say who served it."""
    names = {"provider": PROVIDER, "model": ANSWERED_MODEL, "url": URL, "tier": TIER}
    return {field: first(attributes, *keys) for field, keys in names.items()}


def _numbered(attributes: Json) -> dict[str, list[Json]]:
    """`a.0.b` and `a.1.b` as a list `a` of two objects."""
    lists: dict[str, dict[int, Json]] = defaultdict(lambda: defaultdict(dict))
    for found in filter(None, map(numbered, attributes)):
        lists[found[1]][int(found[2])][found[3]] = attributes[found.string]
    return {name: [items[at] for at in sorted(items)] for name, items in lists.items()}


def _last_names(flat: Json) -> Json:
    return {key.rpartition(".")[2]: value for key, value in flat.items()}


def _flat_message(flat: Json) -> Json:
    inner = _numbered(flat)
    message = _last_names({key: value for key, value in flat.items() if not numbered(key)})
    message.setdefault("role", "user")
    # A list of blocks is written as JSON.
    blocks = listed(message.get("content")) if message["role"] != "tool" else []
    if blocks and all(isinstance(block, dict) and "type" in block for block in blocks):
        message["content"] = blocks
    for name, items in inner.items():
        key = {"contents": "content", "tool_calls": "tool_calls"}.get(name.rpartition(".")[2])
        message |= {key: list(map(_last_names, items))} if key else {}
    return message


def _messages(attributes: Json, whole: Any, *names: str) -> list[Json]:
    value = decoded(whole)
    value = value.get("messages", value) if isinstance(value, dict) else value
    if value and (messages := chat.messages_of(value)):
        return messages
    flat = first(_numbered(attributes), *names)
    return chat.messages_of(list(map(_flat_message, flat))) if flat else []


def tools_of(attributes: Json) -> list[Json]:
    if tools := chat.tools_of(first(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")):
        return tools
    lists = _numbered(attributes)
    offered = decoded(attributes.get("model_request_parameters"))
    candidates = (
        lists.get("llm.request.functions"),
        [tool.get("tool.json_schema") for tool in lists.get("llm.tools", ())],
        offered.get("function_tools") if isinstance(offered, dict) else None,
    )
    return next(filter(None, map(chat.tools_of, candidates)), [])


def request_of(attributes: Json) -> Json | None:
    """None if the prompt is not there, or was cut in the middle of its JSON."""
    model = present({"model": first(attributes, *MODEL)})
    whole = first(attributes, *WHOLE_PROMPT)
    messages = _messages(attributes, whole, "gen_ai.prompt", "llm.input_messages")
    if chat.is_redacted(messages):
        return None
    if not any(
        message.keys() - {"role"} and message != {"role": message.get("role"), "content": ""}
        for message in messages
    ):
        own = decoded(attributes.get("gcp.vertex.agent.llm_request"))
        if not (isinstance(own, dict) and own.get("contents")):
            return None
        return {"contents": own["contents"], "config": own.get("config"), **model}
    system = decoded(attributes.get("gen_ai.system_instructions"))
    if system and messages[0].get("role") not in ("system", "developer"):
        is_one_part = isinstance(system, list) and len(system) == 1
        opening = each(_from_part, system)[0] if is_one_part else _instructions(system)
        messages = opening + messages
    return present({**model, "messages": messages, "tools": tools_of(attributes) or None})


def _instructions(system: Any) -> list[Json]:
    key = "parts" if isinstance(system, list) else "content"
    return chat.messages_of({"role": "system", key: system})


def _from_part(part: Any) -> list[Json]:
    return _instructions([part])


def response_of(attributes: Json) -> Json | None:
    whole = first(attributes, *WHOLE_ANSWER)
    names = ("gen_ai.completion", "llm.output_messages")
    return chat.as_response(_messages(attributes, whole, *names))
