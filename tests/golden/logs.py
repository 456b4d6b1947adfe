"""Small logs in every format. Each writer gives the arguments that name its log."""

import csv
import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

from xopen import xopen

from tests import dialects, planting
from tests.readers import exports
from tests.traffic import agent_log, jsonl

CLAUDE = "claude-sonnet-4-6"


def requests(*faults, model="house-7b", conversations=2, turns=2, tools=2, seed=0):
    healthy = agent_log(seed, conversations, turns, tools)
    return [request | {"model": model} for request in planting.planted(healthy, *faults)]


def late_clock(request, number, rng):
    """Spares the first requests, so that one short log has both hits and breaks."""
    if number >= 4:
        planting.clock(request, number, rng)


def write(records, name="log.jsonl"):
    return str(exports.write(Path(name), records))


def write_json(value, name):
    Path(name).write_text(json.dumps(value, indent=1))
    return name


def timed(bodies, seconds=10):
    return [
        {"timestamp": exports.START + seconds * number, "request": body}
        for number, body in enumerate(bodies)
    ]


def exported(export, model="house-7b"):
    bodies = requests(late_clock, model=model)
    return [export(number, body) for number, body in enumerate(bodies)]


def with_usage(rewrite, model, usage):
    """`usage` spells the prompt's tokens and the cached ones as that API's response does."""

    def export(number, request):
        body = rewrite(request)
        record = body if "request" in body else {"request": body}
        response = usage(1300 + 150 * number, 1152 if number in (1, 3) else 0)
        return {"timestamp": exports.START + 10 * number, **record, "response": response}

    return exported(export, model)


def marked_anthropic(request):
    return dialects.with_moving_marker(dialects.anthropic(request))


def anthropic_usage(prompt, cached):
    usage = {"cache_read_input_tokens": cached, "cache_creation_input_tokens": prompt - cached - 3}
    return {"type": "message", "usage": {"input_tokens": 3, **usage, "output_tokens": 7}}


def chat_usage(prompt, cached):
    return {"usage": {"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": cached}}}


def responses_usage(prompt, cached):
    return {"usage": {"input_tokens": prompt, "input_tokens_details": {"cached_tokens": cached}}}


def converse_usage(prompt, cached):
    return {"usage": {"inputTokens": prompt - cached, "cacheReadInputTokens": cached}}


def gemini_usage(prompt, cached):
    return {"usageMetadata": {"promptTokenCount": prompt, "cachedContentTokenCount": cached}}


def marked_converse(request):
    body = dialects.converse(request)
    for blocks in (body["system"], body["messages"][-1]["content"]):
        blocks.append({"cachePoint": {"type": "default"}})
    return body


def streamed():
    """As a list of events, and as the text of the stream, in turn."""
    records = with_usage(dict, "house-7b", chat_usage)
    for number, record in enumerate(records):
        events = [{"choices": [{"index": 0, "delta": {"content": "Low."}}]}, record["response"]]
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        record["response"] = text if number % 2 else events
    return write(records)


def response_chain():
    """The last request names a parent that is not in the log."""
    first = dialects.responses(requests(model="gpt-5")[0])
    records = []
    for number, parent in enumerate([None, "resp_0", "resp_1", "resp_absent"]):
        follow_up = {"previous_response_id": parent, "input": f"And at pier {number}?"}
        content = [{"type": "output_text", "text": f"Low at pier {number}."}]
        response = {
            "id": f"resp_{number}",
            "object": "response",
            "output": [{"type": "message", "role": "assistant", "content": content}],
            **responses_usage(1300 + 20 * number, 1152 * bool(number)),
        }
        request = first | follow_up if parent else first
        records.append(
            {"timestamp": exports.START + number, "request": request, "response": response}
        )
    return write(records)


def completion(number, request):
    prompt = "\n".join(message["content"] or "" for message in request["messages"])
    return {"model": request["model"], "prompt": prompt}


def token_ids(number, request):
    return {"model": request["model"], "prompt": [*range(200), *range(number, 100 + 40 * number)]}


def nested_wrapper(number, request):
    started = datetime.fromtimestamp(exports.START + number, UTC).isoformat()
    inner = json.dumps({"Request-Body": request})
    return {"startedAt": started, "payload": inner, "prompt_tokens": 1300 + 150 * number}


def custom_fields():
    def export(number, request):
        call = {"sent": json.dumps(request), "got": chat_usage(1300 + 150 * number, 0)}
        return {"call": call, "when": f"23/12/2026 09:{number:02}", "ticket": f"T{number % 2}"}

    return (
        f"{write(exported(export))} --request-field call.sent --response-field call.got "
        "--time-field when --time-format '%d/%m/%Y %H:%M' --conversation-field ticket"
    )


def spend_log_without_prompts(number, request):
    return exports.spend_log(number, request) | {"proxy_server_request": "{}"}


def openai_batch():
    write(exported(exports.batch), "batch/input.jsonl")
    write([exports.batch_result(number) for number in reversed(range(6))], "batch/output.jsonl")
    return "batch"


def anthropic_batch():
    def asked(number, request):
        return {"custom_id": f"r{number}", "params": marked_anthropic(request)}

    def answered(number, request):
        message = anthropic_usage(1300 + 150 * number, 0)
        return {"custom_id": f"r{number}", "result": {"type": "succeeded", "message": message}}

    write(exported(asked, CLAUDE), "batch/input.jsonl")
    write(exported(answered, CLAUDE), "batch/output.jsonl")
    return "batch"


def agent_sessions(export):
    for number, request in enumerate(requests(turns=3)[-2:]):
        write(export(f"session-{number}", request), f"sessions/{number}.jsonl")
    return "sessions"


def sharegpt():
    speakers = {"system": "system", "user": "human", "assistant": "gpt"}
    chats = [
        [{"from": speakers[turn["role"]], "value": turn["content"]} for turn in body["messages"]]
        for body in requests(tools=0, turns=3)[-2:]
    ]
    return write_json([{"conversations": chat} for chat in chats], "chats.json")


def table_row(number, request):
    response = json.dumps(chat_usage(1300 + 150 * number, 1152 * (number % 2)))
    return {"time": exports.START + number, "request": json.dumps(request), "response": response}


def csv_table():
    rows = exported(table_row)
    with Path("log.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return "log.csv"


def parquet_table():
    import pyarrow as pa
    from pyarrow import parquet

    parquet.write_table(pa.Table.from_pylist(exported(table_row)), "log.parquet")
    return "log.parquet"


def gzip_file():
    Path("log.jsonl.gz").write_bytes(gzip.compress(jsonl(timed(requests(late_clock))).encode()))
    return "log.jsonl.gz"


def zstd_file():
    with xopen("log.jsonl.zst", "wt", threads=0) as file:
        file.write(jsonl(timed(requests(late_clock))))
    return "log.jsonl.zst"


def mixed():
    writers = [exports.plain, exports.litellm, exports.bedrock, exports.langfuse, exports.gen_ai]
    for number, request in enumerate(requests(late_clock)):
        write([writers[number % len(writers)](number, request)], f"logs/{number}.jsonl")
    return "logs"


def mooncake_trace():
    rows = [
        {
            "timestamp": 40_000 * number,
            "input_length": 512 * (3 + number // 4),
            "output_length": 20,
            "hash_ids": [0, *(100 * (1 + number % 4) + at for at in range(2 + number // 4))],
        }
        for number in range(24)
    ]
    return write(rows, "trace.jsonl")


FORMATS = {
    "chat": lambda: write(requests(late_clock)),
    "chat-openai": lambda: write(with_usage(dict, "gpt-4o", chat_usage)),
    "chat-streamed": streamed,
    "responses": lambda: write(with_usage(dialects.responses, "gpt-5.6", responses_usage)),
    "responses-chain": response_chain,
    "anthropic": lambda: write(with_usage(marked_anthropic, CLAUDE, anthropic_usage)),
    "converse": lambda: write(with_usage(marked_converse, CLAUDE, converse_usage)),
    "gemini": lambda: write(with_usage(dialects.gemini, "gemini-2.5-pro", gemini_usage)),
    "completions": lambda: write(exported(completion)),
    "token-ids": lambda: write(exported(token_ids)),
    "wrapper": lambda: write(exported(nested_wrapper)),
    "custom-fields": custom_fields,
    "litellm": lambda: write(exported(exports.litellm)),
    "litellm-spend": lambda: write(exported(exports.spend_log)),
    "litellm-usage-only": lambda: write(exported(spend_log_without_prompts)),
    "bedrock": lambda: write(exported(exports.bedrock)),
    "cloudwatch": lambda: write(exported(exports.cloudwatch)),
    "batch-openai": openai_batch,
    "batch-anthropic": anthropic_batch,
    "langfuse": lambda: write_json({"data": exported(exports.langfuse)}, "page.json"),
    "otel-spans": lambda: write(exported(exports.gen_ai)),
    "otlp": lambda: write(exported(exports.otlp)),
    "openinference": lambda: write(exported(exports.open_inference)),
    "claude-code": lambda: agent_sessions(exports.claude_code),
    "codex": lambda: agent_sessions(exports.codex),
    "sharegpt": sharegpt,
    "whole-chats": lambda: f"{write(requests(turns=3)[-2:])} --input-format conversations",
    "csv": csv_table,
    "parquet": parquet_table,
    "gzip": gzip_file,
    "zstd": zstd_file,
    "mixed": mixed,
}
