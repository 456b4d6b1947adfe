"""What a chat template is given. Each expected prompt follows from vLLM 0.36's source."""

import json
import random

import pytest

import pycontext
from tests.core import Template, read
from tests.traffic import assistant, prose, system, user
from tests.twins import counting

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
PARTS = (
    "{% for m in messages %}<{{ m.role }}>{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for part in m.content %}[{{ part.text }}]{% endfor %}{% endif %}{% endfor %}"
)
HEADER = "x-anthropic-billing-header: cc_version=2.1.90; cch={:05x};"
LONG = prose(random.Random(0), 2000)


def render(source, *messages, **fields):
    body = {"messages": list(messages), **fields} if messages else fields
    return Template(source).render(read([body]).requests[0])


def text(words):
    return {"type": "text", "text": words}


def developer(content):
    return {"role": "developer", "content": content}


def calling(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "/"),
        ({"reasoning_effort": "low"}, "low/True"),
        ({"reasoning_effort": "none"}, "none/False"),
        ({"extra_body": {"reasoning_effort": "high"}}, "high/True"),
        ({"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": 0}}, "low/0"),
        ({"reasoning_effort": "a", "chat_template_kwargs": {"reasoning_effort": "b"}}, "a/True"),
        ({"reasoning": {"effort": "low"}}, "/"),
        ({"output_config": {"effort": "max"}}, "max/True"),
        ({"system": "s", "thinking": {"type": "disabled"}}, "none/False"),
    ],
)
@pytest.mark.parametrize("start", ["", "{% if 2 ** 2 %}{% endif %}"], ids=["native", "jinja2"])
def test_effort_becomes_two_variables(fields, expected, start):
    source = start + "{{ reasoning_effort }}/{{ enable_thinking }}"
    assert render(source, user("a"), **fields) == expected


def test_the_responses_api_has_its_own_field_for_effort():
    body = {"input": [user("a")], "reasoning": {"effort": "low"}}
    assert render("{{ reasoning_effort }}", **body) == "low"


@pytest.mark.parametrize(
    ("source", "messages", "expected"),
    [
        (TURNS, [system("a"), user("b"), developer("c")], "<system>a\n\nc<user>b"),
        (TURNS, [user("a"), developer("b"), system("")], "<system>b<user>a"),
        (TURNS, [system("a"), user("b"), system("c")], "<system>a<user>b<system>c"),
        (TURNS + "{# 'developer' #}", [user("a"), developer("b")], "<user>a<developer>b"),
        (PARTS, [developer([text("a"), text("b")])], "<system>[a][b]"),
        (PARTS, [developer([text("a"), text("b")]), system("c")], "<system>a\nb\n\nc"),
    ],
)
def test_a_developer_message_pulls_system_messages_to_the_front(source, messages, expected):
    assert render(source, *messages) == expected


def test_a_tool_is_rebuilt():
    function = {"strict": True, "x": 1, "parameters": {"b": 1, "a": 2}, "name": "f"}
    tools = [{"function": function, "y": 2}, {"function": {"name": "g"}, "defer_loading": True}]
    first = {"name": "f", "description": None, "parameters": {"b": 1, "a": 2}, "strict": True}
    second = {"name": "g", "description": None, "parameters": None, "defer_loading": True}
    assert render("{{ tools | tojson }}", user("a"), tools=tools) == json.dumps(
        [
            {"type": "function", "function": first},
            {"type": "function", "function": second, "defer_loading": True},
        ]
    )


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", "42", '"a"', "null", "", None, [1]])
def test_arguments_that_are_no_object_become_an_empty_one(arguments):
    source = "{{ messages[0].tool_calls[0].function.arguments | tojson }}"
    assert render(source, calling(arguments)) == "{}"


@pytest.mark.parametrize(
    ("loop", "gets_list"),
    [
        ("{% for m in messages %}{% for p in m['content'] | list %}X{% endfor %}", True),
        ("{% set r = messages[1:] %}{% for m in r %}{% for p in m.content %}X{% endfor %}", True),
        (
            "{% set n = namespace(r=messages) %}"
            "{% for m in n.r %}{% for p in m.content %}X{% endfor %}",
            True,
        ),
        (
            "{% macro f(c) %}{% for p in c %}X{% endmacro %}"
            "{% for m in messages %}{{ f(m.content) }}{% endfor %}",
            True,
        ),
        ("{% macro f(content) %}{% for p in content %}X{% endmacro %}", False),
        ("{% set content = [] %}{% for p in content %}X", True),
        ("{% for p in messages[0].content %}X", False),
        ("{% for m in messages %}{% for p in m.tool_calls %}X{% endfor %}", False),
    ],
)
def test_only_a_template_that_loops_over_content_gets_a_list(loop, gets_list):
    source = loop.replace("X", "{% endfor %}") + "{{ messages[0].content is not string }}"
    assert render(source, user("a")) == str(gets_list)


def test_tool_results_are_joined_even_where_other_content_is_a_list():
    parts = [text("a"), text("b")]
    messages = user(parts), calling("{}"), {"role": "tool", "content": parts}, user("")
    assert render(PARTS, *messages) == "<user>[a][b]<assistant><tool>a\nb<user>[]"


@pytest.mark.parametrize("source", [TURNS, PARTS])
def test_random_requests_equal_the_twin(model, source):
    rng, template, tokenizer = random.Random(0), Template(source), counting.load(model)

    def content():
        words = rng.choices(["a", "b c", "", HEADER.format(1), HEADER.format(2) + "\nd"], k=3)
        return rng.choice([words[0], None, [text(word) for word in words[: rng.randint(0, 3)]]])

    for _ in range(300):
        roles = rng.choices(["system", "developer", "user", "assistant"], k=rng.randint(1, 4))
        body = {"messages": [{"role": role, "content": content()} for role in roles]}
        if rng.random() < 0.2:
            body["messages"].append(assistant([text("e"), text("f")]))
            body["continue_final_message"] = True
        assert template.render(read([body]).requests[0]) == counting.render(tokenizer, body, source)


PLACES = {
    "string": lambda line: {"system": f"{line}\n{LONG}"},
    "own block": lambda line: {"system": [text(line), text(LONG)]},
    "shared block": lambda line: {"system": [text(f"{line}\n{LONG}")]},
    "converse": lambda line: {"system": [{"text": line}, {"text": LONG}]},
    "chat": lambda line: {"messages": [system(f"{line}\n{LONG}")]},
    "own message": lambda line: {"messages": [system(line), system(LONG)]},
    "developer": lambda line: {"messages": [developer(f"{line}\n{LONG}")]},
}
HARMLESS_IN = {
    "anthropic": set(PLACES),
    "vllm": set(PLACES) - {"developer"},
    "llama.cpp": {"string", "own block", "shared block", "converse"},
    "sglang": set(),
    "openai": set(),
}


@pytest.mark.parametrize("has_tokenizer", [False, True])
@pytest.mark.parametrize("cache", HARMLESS_IN)
@pytest.mark.parametrize("place", PLACES)
def test_the_billing_header_breaks_only_a_cache_that_sees_it(model, place, cache, has_tokenizer):
    log, history = [], [user("Hello")]
    for turn in range(3):
        body = PLACES[place](HEADER.format(0x9D2C5 + 7919 * turn))
        body["messages"] = body.get("messages", []) + history
        log.append({"model": "m", "cache_control": {"type": "ephemeral"}, **body})
        history = [*history, assistant(f"Answer {turn}"), user(f"Question {turn}")]
    result = pycontext.analyze(log, cache=cache, model=model if has_tokenizer else None)
    assert len(result.breaks) == (place not in HARMLESS_IN[cache])
