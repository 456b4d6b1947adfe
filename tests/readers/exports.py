"""One log of requests, as each gateway, tracer and coding agent would write it."""

import json

from tests import dialects

START = 1_798_000_000


def usage_of(number):
    return {"prompt": 400 + 200 * number, "read": 128 * number, "output": 7}


def _usage(number):
    counts = usage_of(number)
    details = {"prompt_tokens_details": {"cached_tokens": counts["read"]}}
    return {"prompt_tokens": counts["prompt"], "completion_tokens": counts["output"], **details}


def plain(number, request):
    return {"timestamp": START + number, "request": request, "response": {"usage": _usage(number)}}


def litellm(number, request, **more):
    return {
        "id": f"chatcmpl-{number}",
        "session_id": "s",
        "call_type": "acompletion",
        "status": "success",
        "startTime": START + number + 0.0,
        "model": request["model"],
        "messages": request["messages"],
        "model_parameters": {"tools": request.get("tools"), "max_retries": 0},
        "prompt_tokens": usage_of(number)["prompt"],
        "cache_hit": False,
        "response": {"usage": _usage(number)},
        "metadata": {"user_api_key_alias": "depot"},
        **more,
    }


def spend_log(number, request):
    stored = {"messages": "{}", "response": "{}", "proxy_server_request": json.dumps(request)}
    row = litellm(number, request, **stored, cache_hit="None")
    del row["model_parameters"]
    return row | {"metadata": json.dumps({"usage_object": _usage(number)})}


def langfuse(number, request):
    counts = usage_of(number)
    details = {"input": counts["prompt"] - counts["read"], "input_cached_tokens": counts["read"]}
    return {
        "id": f"o{number}",
        "trace_id": "t",
        "type": "GENERATION",
        "start_time": START + number,
        "provided_model_name": request["model"],
        "input": json.dumps({key: request.get(key) for key in ("messages", "tools")}),
        "usage_details": details | {"output": 7, "total": counts["prompt"] + 7},
    }


def _parts(message):
    if message["role"] == "tool":
        return [
            {
                "type": "tool_call_response",
                "id": message["tool_call_id"],
                "response": message["content"],
            }
        ]
    calls = [
        {"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", ())
    ]
    return [{"type": "text", "content": message["content"]}] * bool(message["content"]) + calls


def span(number, attributes, **more):
    counts = usage_of(number)
    used = {
        "gen_ai.usage.input_tokens": counts["prompt"],
        "gen_ai.usage.cache_read.input_tokens": counts["read"],
    }
    ids = {"trace_id": "t", "span_id": f"s{number}", "name": "chat"}
    return {**ids, "start_time": (START + number) * 10**9, "attributes": used | attributes, **more}


def gen_ai(number, request):
    first, *others = request["messages"]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": request["model"],
        "gen_ai.system_instructions": json.dumps(_parts(first)),
        "gen_ai.input.messages": json.dumps(
            [{"role": m["role"], "parts": _parts(m)} for m in others]
        ),
        "gen_ai.tool.definitions": json.dumps(
            [{"type": "function", **t["function"]} for t in request["tools"]]
        ),
    }
    return span(number, attributes)


def otlp(number, request):
    plain_span = gen_ai(number, request)
    attributes = [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in plain_span["attributes"].items()
    ]
    ids = {"traceId": "t", "spanId": f"s{number}", "name": "chat"}
    one = {**ids, "startTimeUnixNano": str(plain_span["start_time"]), "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}


def open_inference(number, request):
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": request["model"]}
    for at, tool in enumerate(request["tools"]):
        attributes[f"llm.tools.{at}.tool.json_schema"] = json.dumps(tool)
    for at, message in enumerate(request["messages"]):
        start = f"llm.input_messages.{at}.message"
        attributes |= {
            f"{start}.{key}": value for key, value in message.items() if isinstance(value, str)
        }
        for index, call in enumerate(message.get("tool_calls", ())):
            own = {"id": call["id"], **{f"function.{k}": v for k, v in call["function"].items()}}
            attributes |= {f"{start}.tool_calls.{index}.tool_call.{k}": v for k, v in own.items()}
    return span(number, dict(sorted(attributes.items())))  # 10 comes ahead of 2.


def bedrock(number, request):
    counts = usage_of(number)
    given = {
        "inputTokenCount": counts["prompt"] - counts["read"],
        "cacheReadInputTokenCount": counts["read"],
    }
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": START + number,
        "requestId": f"b{number}",
        "modelId": request["model"],
        "input": {"inputBodyJson": request, **given},
    }


def cloudwatch(number, request):
    return {"events": [{"timestamp": 0, "message": json.dumps(bedrock(number, request))}]}


def batch(number, request):
    return {
        "custom_id": f"r{number}",
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": request,
    }


def batch_result(number):
    return {
        "custom_id": f"r{number}",
        "response": {"status_code": 200, "body": {"usage": _usage(number)}},
    }


class Transcript:
    """Claude Code's, line by line."""

    def __init__(self, session="s", **common):
        self.lines, self.time, self.common = [], START, {"sessionId": session, **common}

    def add(self, kind, parent=..., **fields):
        last = self.lines[-1]["uuid"] if self.lines else None
        self.time += 1
        uuid = f"{self.common}{len(self.lines)}"
        ids = {"uuid": uuid, "parentUuid": last if parent is ... else parent}
        self.lines.append({"type": kind, **ids, **self.common, "timestamp": self.time, **fields})
        return uuid

    def say(self, content, parent=...):
        return self.add("user", parent, message={"role": "user", "content": content})

    def answer(self, name, read, written, *blocks, long=False, parent=...):
        counts = {
            "input_tokens": 2,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
        counts["cache_creation"] = {"ephemeral_1h_input_tokens": written * long}
        head = {"id": name, "model": "claude-sonnet-4-6", "role": "assistant"}
        return [
            self.add(
                "assistant",
                ... if at else parent,
                message={**head, "content": [block], "usage": counts | {"output_tokens": at + 1}},
            )
            for at, block in enumerate(blocks or [{"type": "text", "text": "Done."}])
        ]


def claude_code(session, request):
    transcript = Transcript(session)
    for number, message in enumerate(dialects.anthropic(request)["messages"]):
        if message["role"] == "user":
            transcript.say(message["content"])
        else:
            transcript.answer(f"{session}{number}", 9000 + 100 * number, 100, *message["content"])
    return transcript.lines


def codex_line(kind, **payload):
    return {"timestamp": START, "type": kind, "payload": payload}


def token_count(last, total):
    counts = {"last_token_usage": last, "total_token_usage": total}
    info = {key: {"input_tokens": value, "cached_input_tokens": 0} for key, value in counts.items()}
    return codex_line("event_msg", type="token_count", info=info)


def codex(session, request):
    lines = [codex_line("session_meta", id=session), codex_line("turn_context", model="gpt-5")]
    for number, item in enumerate(dialects.responses(request)["input"], 1):
        lines.append(codex_line("response_item", **item))
        if item.get("type") == "function_call" or item.get("role") == "assistant":
            lines.append(token_count(9000 + number, 10_000 * number))
    return lines


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
