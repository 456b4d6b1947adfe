"""Made-up conversations, and the requests that they send."""

import itertools
import json
import random

SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in ("a", "e", "i", "o", "u", "an", "er")]
WORDS = ["".join(random.Random(n).choices(SYLLABLES, k=1 + n % 3)) for n in range(3000)]
ODD_TEXTS = [
    "",
    " ",
    "\n\nleading and trailing \n",
    "caf\u00e9 and cafe\u0301, \u212b \u0958",
    "日本語のテキスト。 🙂👩\u200d👩\u200d👧 \U0010ffff",
    "quotes ' \" \\ \t\r\n \x00\x1b\x7f \u00a0\u2028\u3000",
    "<|start|>user\n<|end|> <|sta <think>a</think>\n\nb <|im_end|>",
    "1234567890 3.14159 -0.0 \u0663\u0664 I'LL don't",
    "a" * 300 + " " * 300 + "=" * 300,
]


def prose(rng, words):
    return " ".join(
        word + rng.choice(["", "", "", "", ",", ".", ".\n"]) for word in rng.choices(WORDS, k=words)
    )


def make_tools(rng, count):
    def parameter():
        return rng.choice(
            [
                {"type": "string", "description": prose(rng, 8)},
                {"type": "string", "enum": rng.sample(WORDS, 3), "description": prose(rng, 4)},
                {"type": "integer", "description": prose(rng, 6), "default": 3},
                {"type": "array", "items": {"type": "number"}, "description": prose(rng, 6)},
                {"type": "object", "properties": {"on": {"type": "boolean"}}, "description": "x"},
            ]
        )

    def tool(index):
        properties = {name: parameter() for name in rng.sample(WORDS, rng.randint(1, 3))}
        schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
        name = f"{rng.choice(WORDS)}_{index}"
        function = {"name": name, "description": prose(rng, 30), "parameters": schema}
        return {"type": "function", "function": function}

    return [tool(index) for index in range(count)]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def conversation(rng, tools, turns, *, odd=False, reasoning=False):
    def text(words):
        return rng.choice(ODD_TEXTS) if odd and rng.random() < 0.5 else prose(rng, words)

    messages = [user(text(25))]
    for _ in range(turns):
        thought = {"reasoning_content": text(40)} if reasoning else {}
        if not tools or rng.random() < 0.35:
            messages += [assistant(text(30)) | thought, user(text(15))]
            continue
        calls = []
        for _ in range(rng.choice([1, 1, 2])):
            arguments = {
                "query": text(5),
                "limit": rng.choice([5, 0.5, 1e22, None, True, [1, "a"]]),
            }
            name = rng.choice(tools)["function"]["name"]
            function = {"name": name, "arguments": json.dumps(arguments)}
            calls.append(
                {"id": f"{rng.getrandbits(36):09x}", "type": "function", "function": function}
            )
        messages.append({"role": "assistant", "content": None, **thought, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": c["id"], "content": text(120)} for c in calls]
    return [*messages, assistant(text(20))]


def requests_of(messages, tools=None):
    """One for each assistant message, with all that comes before it."""
    extra = {"tools": tools} if tools else {}
    turns = (i for i, message in enumerate(messages) if message["role"] == "assistant")
    return [{"model": "m", "messages": messages[:i], **extra} for i in turns]


def agent_log(seed=0, conversations=4, turns=5, tools=4, **kind):
    """Conversations that share a system prompt and tools, take turns, and only ever append."""
    rng = random.Random(seed)
    catalogue, opening = make_tools(rng, tools), system(prose(rng, 400))
    each = [
        requests_of([opening, *conversation(rng, catalogue, turns, **kind)], catalogue)
        for _ in range(conversations)
    ]
    # Through JSON, so that a test can edit one request without touching the others.
    return json.loads(json.dumps(list(itertools.chain(*zip(*each, strict=True)))))


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)
