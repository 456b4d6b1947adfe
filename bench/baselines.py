"""Two ways to count a log's tokens without pycontext. Neither finds buckets, hits or breaks."""

import json

import fastokens
import minijinja
import orjson

from pycontext.tokens.model_files import load_model_files
from tests.twins import counting


def naive(model):
    """json, and transformers' apply_chat_template."""
    tokenizer = counting.load(model)

    def count(line):
        record = json.loads(line)
        text = counting.render(tokenizer, record.get("request", record))
        return len(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    return count


def glue(model):
    """The fastest library for each step."""
    files = load_model_files(model)
    source = files.templates["default"]
    tokenizer = fastokens.Tokenizer.from_file(str(files.tokenizer))
    environment = minijinja.Environment(
        templates={"chat": source},
        trim_blocks=True,
        lstrip_blocks=True,
        filters={"tojson": lambda value: json.dumps(value, ensure_ascii=False)},
        globals=files.special_tokens,
    )

    def count(line):
        record = orjson.loads(line)
        request = record.get("request", record)
        messages = counting.prepare(request["messages"], source)
        text = environment.render_template(
            "chat", messages=messages, tools=request.get("tools"), add_generation_prompt=True
        )
        return len(tokenizer.encode(text))

    return count
