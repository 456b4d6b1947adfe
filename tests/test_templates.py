"""The native interpreter renders what transformers renders."""

import json
import random
from datetime import UTC, datetime

import pytest

from pycontext.tokens.sandbox import SandboxedTemplate
from tests import core
from tests.conftest import ROOT
from tests.traffic import ODD_TEXTS, agent_log, assistant, system, user
from tests.twins import counting

CONSTANTS = {"bos_token": "<|start|>", "eos_token": "<|end|>"}
VARIABLES = {
    "text": " a,b <|end|>\u00e9\u3000",
    "word": "Ab",
    "numbers": [3, 1.5, 2, True],
    "rows": [{"k": "b", "n": 1}, {"k": "A", "n": 0}, {"k": "a"}],
    "table": {"items": 1, "b": [None, 1e-7, "it's\n"], "A": {}, "pop": 2},
    "big": 10**30,
    "nothing": None,
}
NATIVE = [
    "{% set x = 1 %}{% for n in numbers %}{{ x }}{% set x = n %}{{ x }}{% endfor %}{{ x }}",
    "{% for n in numbers %}{% if loop.first %}{% set y = n %}{% endif %}[{{ y }}]{% endfor %}",
    "{% for n in numbers %}{{ word }}{% endfor %}{% set word = 'later' %}{{ word }}",
    "{% if big %}{% set word = word ~ '!' %}{% endif %}{{ word }}",
    "{% for r in rows if r.n is defined %}{{ loop.revindex }}{{ loop.last }}{{ loop.nextitem }}{% endfor %}",
    "{% set s = namespace(on=true) %}{% for n in numbers if s.on %}{{ n }}{% set s.on = false %}{% endfor %}",
    "{% for n in [] %}x{% else %}none{% endfor %}",
    "{% for n in range(9) %}{% if n is odd %}{% continue %}{% elif n > 5 %}{% break %}{% endif %}{{ n }}{% endfor %}",
    "{% macro f(n, by=word) %}{% if n %}{{ f(n - 1) }}{{ n }}{{ by }}{% endif %}{% endmacro %}{{ f(3, by='-') }}",
    "{% macro f() %}{{ word }}{% endmacro %}{% macro g() %}{{ f() }}{% endmacro %}{{ g() }}{% set word = 2 %}{{ g() }}",
    "{% set s = namespace(n=0) %}{% macro f() %}{% set s.n = s.n + 1 %}{{ s.n }}{% endmacro %}{{ f() }}{{ f() }}",
    "{% macro f() %}{{ word }}{% endmacro %}{% set h = f %}{% macro g() %}{{ h() }}{% endmacro %}{{ g() }}{% set word = 2 %}{{ g() }}",
    "{% set a = word + word %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a }} {{ b }} {{ c }} {{ b + b }}",
    "{% set block %} {{ word }} {% set word = 1 %}{% endset %}{{ block | trim }}{{ word }}",
    "{% generation %}{% set word = 1 %}{{ word }}{% endgeneration %}{{ word }}",
    "{{ table }} {{ table['items'] }} {{ table.items is defined }} {{ table.pop is defined }} {{ rows[0]['keys'] is defined }}",
    "{{ table | tojson(indent=2, sort_keys=true) }} {{ text | tojson(true) }} {{ rows | tojson(separators=(',', ':')) }}",
    "{% for k, v in table | dictsort %}{{ k }}{% endfor %} {{ rows | sort(attribute='k') | map(attribute='k') | unique | join }}",
    "{{ rows | selectattr('n') | list }} {{ numbers | reject('gt', 2) | first }} {{ 'yes' if [] | select else 'no' }}",
    "{{ dict(table, b=1, **{word: 2}) }} {{ (1,) }} {{ -7 // 2 }} {{ -7 % 2 }} {{ 1 / 4 }} {{ '-' * 3 }}",
    "{{ strftime_now is defined }} {{ missing is iterable }} {{ missing | length }} {{ missing | default('d') }}",
    """{{ '<' + (word | safe) + text + '"' }} {{ (text | safe) + "&'" + text | e }} {{ text ~ (text | safe) }}""",
    "{{ text | upper }} {{ 'ßǆ' | upper }} {{ ('ǆİ' + text) | capitalize }} {{ (word + 'Σ') | lower }}",
    "{{ [text, '🙂\\u200d\\xad\\U0010ffff\\x7f'] }}",
    "{{ '<|{}|>{{{}}}'.format('end', numbers) }} {{ '{1}{0}{k}'.format(nothing, 0.5, k=text) }}",
    "{{ numbers | min }} {{ rows | max(attribute='k') }} {{ [] | min }} {{ -2 | abs }} {{ [1, true] | sum }} {{ [rows] | sum(start=[0]) }}",
    "{{ 'a\\n\\nb\\n' | indent }} {{ '\\n\\nb\\n' | indent('>', true, true) }} {{ '' | indent(2, first=true) }}",
    "{% filter trim | replace('A', 'x') %} {{ word }} {% set word = 1 %}{% endfilter %}{% set x | upper %}{{ word }}{% endset %}{{ x }}",
    "{{ '%s%%, %s' | format(table, text) }} {{ '' | format }}",
    "{{ 0 < rows | length <= 3 }} {{ 2 < 1 < missing }} {{ (table | items).type is defined }}",
]
DECLINED = [
    "{{ word | center(9) }} {{ '%s' % word }} {{ big + 1 }}",
    "{% with a = 1 %}{{ a }}{% endwith %}",
    "{% filter length %}a{% endfilter %}",
    "{% filter replace('a', word) %}a{% endfilter %}",
    "{{ '{:>4}'.format(word) }}",
    "{{ '%3s' | format(word) }}",
    "{{ '%s' | format }}",
    "{{ '{}{0}'.format(word) }}",
    "{{ 'a\\rb' | indent }}",
    "{{ (rows | select).send is defined }}",
    "{% set once = numbers | map('string') %}{{ once | list }}{{ once | list }}",
    "{% macro f() %}{{ varargs }}{% endmacro %}{{ f(1) }}",
    "{% for n in numbers %}{% break %}{% else %}else{% endfor %}",
    "{{ missing.field }}",
    "{{ rows.append(1) }}",
    "{{ word.__class__.__mro__ }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
]
OPERANDS = [
    *VARIABLES,
    "missing",
    "0",
    "-1",
    "2",
    "0.5",
    "true",
    "''",
    "','",
    "'k'",
    "'<|end|>x'",
    "[]",
    "(1, 'a')",
]
FORMS = [
    *(f"({{}} {op} {{}})" for op in ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "not in", "and", "or"]),
    *(f"({{}} is {test})" for test in ["string", "mapping", "iterable", "sequence", "number", "integer", "none", "true", "odd", "defined"]),
    *(f"({{}} | {name})" for name in ["length", "trim", "string", "safe", "list", "tojson", "first", "last", "lower", "capitalize", "int", "float", "dictsort", "sort", "upper", "e", "min", "max", "abs", "sum", "indent(1)"]),
    *(f"({{}} | {name} | list)" for name in ["items", "reverse", "unique", "select", "map('string')", "map(attribute='k')"]),
    *(f"({{}}).{call}" for call in ["strip({})", "rstrip()", "split()", "split({})", "split(none, 1)", "startswith({})", "get({})", "replace({}, {})", "join({})", "k", "b"]),
    # jinja2 hides the error of a bad slice if it can work the slice out while compiling.
    *(f"(word and {{}})[{bounds}]" for bounds in ["{}:", ":{}", "::{}"]),
    *["({})[{}]", "({} | join({}))", "({} | default({}, true))", "({} if {})", "[{}, {}]", "{{{}: {} }}", "({} < {} <= {})", "'{{}}'.format({})", "('%s' | format({}))", "(not {})", "(-({}))"],
]  # fmt: skip


def reference(model, request, source):
    try:
        return counting.render(counting.load(model), request, source)
    except Exception:
        return None


def check(model, source):
    """Returns whether the core did it alone."""
    request = {"messages": [user("hi")], "chat_template_kwargs": VARIABLES}
    template = core.Template(source, CONSTANTS, CONSTANTS.values())
    (logged,) = core.read([request]).requests
    expected = reference(model, request, source)
    assert [template.render(logged), template.render(logged)] == [expected] * 2, source
    return template.fallbacks == 0


@pytest.mark.parametrize("source", NATIVE)
def test_the_language(model, source):
    assert check(model, source)


@pytest.mark.parametrize("source", DECLINED)
def test_what_the_core_declines_goes_to_jinja2(model, source):
    assert not check(model, source)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_expressions(model):
    rng = random.Random(0)

    def expression(depth):
        if depth == 0:
            return rng.choice(OPERANDS)
        return rng.choice(FORMS).format(*(expression(rng.randrange(depth)) for _ in range(3)))

    sources = ["{{ " + expression(rng.randint(1, 3)) + " }}" for _ in range(2500)]
    # These would repeat a string 10**30 times, or print a method's address.
    native = sum(
        check(model, source) for source in sources if not ("*" in source and "big" in source)
    )
    assert native > 900


OUTER = """
{%- set ns = namespace(n=0, last="", seen=[]) %}{% set other = namespace(n=0) %}
{%- set twin = ns if messages | length is odd else other %}
{%- set opening = messages[0].content %}{% set rest = messages[1:] %}
{%- set size = messages | length %}{% set roles = messages | map(attribute='role') %}
{%- macro tick(m) %}{% set s = namespace(n=1) %}{% set s.n = 2 %}{{ s.n }}{% endmacro %}
{%- macro show(m) %}{{ m.role }}{{ opening }}{% endmacro %}
{%- macro apply(macros, m) %}{{ macros[0](m) }}{% endmacro %}
{%- macro rarely(m) %}{% if m.content == 'b' %}{{ count() }}{{ rest | length }}{% endif %}{% endmacro %}
{%- macro count() %}{% set ns.n = ns.n + 1 %}{% endmacro %}
{%- macro both(m) %}{{ show(m) }}{{ size }}{% endmacro %}{% set alias = show %}
"""
ITERABLES = ["messages", "rest", "messages[::-1]", "messages if m.role != 'user'"]
PASS_STEPS = [
    *(f"{{{{ loop.{name} }}}}" for name in ["index0", "first", "last", "length", "revindex"]),
    *(f"{{{{ (loop.{name} or m).content }}}}" for name in ["previtem", "nextitem"]),
    *(f"{{{{ (messages[{at}] or m).content }}}}" for at in [0, -1, "loop.index", "ns.n"]),
    *(f"{{{{ {value} }}}}" for value in ["opening", "size", "ns.n", "ns.last", "other.n"]),
    *(f"{{{{ {call} }}}}" for call in ["show(m)", "both(m)", "alias(m)", "count()"]),
    "{{ (rest[loop.index0] or m).content }}",
    "{{ rest | length }}",
    "{{ loop.index > size - 3 }}",
    "{% set ns.n = ns.n + 1 %}{% set ns.fresh = 1 %}{{ loop.revindex < 3 }}{{ ns.n < 4 }}",
    "{{ ns.fresh is defined }}{% set ns.fresh = 2 %}{{ size }}",
    "{% if loop.index == 2 %}{{ roles | join }}{{ size }}{% endif %}",
    "{% set own = show %}{{ own(m) }}",
    "{{ tick(m) }}",
    "{{ rarely(m) }}",
    "{{ apply([show], m) }}",
    "{{ opening[loop.index0] }}",
    "{{ ns['l' ~ 'ast'] }}",
    "{{ loop['index0'] }}",
    "{{ strftime_now('%S') }}",
    "{% set ns.n = ns.n + 1 %}",
    "{% set twin.n = 7 %}",
    "{% set ns.last = m.content %}",
    "{% set ns.last = m.role + m.content %}",
    "{% set ns.seen = ns.seen + [m.role] %}{{ ns.seen | length }}",
    "{% set ns.fresh = m.role %}",
    "{% set own = ns %}{% set own.n = 3 %}",
    "{% set own = namespace(n=1) %}{% set own.n = 2 %}{{ own.n }}",
    "{% set opening = m.role %}",
    "{% set outer = loop %}{% for c in 'ab' %}{{ outer.last }}{% endfor %}",
    "{% for at in range(loop.index) %}{{ messages[at].content }}{{ loop.last }}{% endfor %}",
    "{% if m.role == 'assistant' %}{% continue %}{% endif %}",
    "{% if m.content == 'c' %}{% break %}{% endif %}",
]


@pytest.mark.parametrize(
    "body",
    [
        "{% if ns.done %}{% elif i == 2 %}{% set ns.done = true %}{% else %}{{ i }}{% endif %}",
        "{% if not ns.done %}{{ i }}{% set ns.done = i == 2 %}{% endif %}",
        "{% if not ns.done %}{% set ns.done = true %}{% else %}{{ i }}{% endif %}",
        "{% if ns.done %}{{ i }}{% endif %}",
        "{% if ns.done %}{{ i }}{% endif %}{% set ns.done = i == 2 %}",
        "{% if ns.done %}{{ i }}{% elif i == 2 %}{% set ns.done = true %}{% endif %}",
        "{% if loop.last %}{{ i }}{% endif %}",
        "{% if i %}{{ i }}{% endif %}",
        "{% if ns.done %}{{ i }}{% endif %}{% else %}none",
    ],
)
def test_a_scan_ends_early_only_when_nothing_more_can_happen(body):
    source = f"{{% set ns = namespace(done=false) %}}{{% for i in range(5) %}}{body}{{% endfor %}}"
    request = {"messages": [user("a")]}
    template = core.Template(source)
    expected = SandboxedTemplate(source, {}).render(json.dumps(request), 0)
    assert template.render(core.read([request]).requests[0]) == expected
    assert template.fallbacks == 0


def test_a_loop_repeats_only_the_passes_that_would_come_out_the_same():
    rng = random.Random(0)
    history, requests = [system("s"), user("a"), assistant("b"), user("d")], []
    for second in range(12):
        history = [*history, rng.choice([user, assistant])(rng.choice("abcd"))]
        history[0] = system(rng.choice(["s", "s", "tu"]))
        del history[2 : rng.choice([2, 2, 2, 3])]
        requests.append({"timestamp": 1_800_000_000 + second, "messages": history})
    logged = core.read(requests).requests
    for _ in range(250):
        steps = "".join(rng.choices(PASS_STEPS, k=rng.randint(1, 3)))
        loop = f"{{% for m in {rng.choice(ITERABLES)} %}}<{{{{ m.content }}}}{steps}>{{% endfor %}}"
        source = OUTER + loop + "{{ ns.n }}{{ ns.last }}{{ ns.fresh }}{{ other.n }}"
        template = core.Template(source)
        jinja = SandboxedTemplate(source, {})
        expected = [jinja.render(json.dumps(one), 10**6 * one["timestamp"]) for one in requests]
        assert list(map(template.render, logged)) == expected, source
        assert template.fallbacks == 0 or "roles" in steps, source  # A generator is used up.


def test_the_clock_tells_the_time_of_the_request():
    template = core.Template(
        "{% macro day() %}{{ strftime_now('%d %b %Y') }}{% endmacro %}{{ day() }}"
    )
    days = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2)]
    batch = core.read([{"timestamp": day.isoformat(), "messages": [user("hi")]} for day in days])
    assert [template.render(request) for request in batch.requests] == [
        "01 Mar 2026",
        "02 Mar 2026",
    ]


def varied_requests():
    requests = [
        *agent_log(1, conversations=1, turns=6, reasoning=True),
        *agent_log(2, conversations=2, turns=4, odd=True, reasoning=True),
        *agent_log(3, conversations=1, turns=3, tools=0),
    ]
    requests += [{**request, "messages": request["messages"][1:]} for request in requests[2::5]]
    switches = [{"enable_thinking": False}, {"enable_thinking": True, "reasoning_effort": "high"}]
    requests += [{**requests[4], "chat_template_kwargs": switch} for switch in switches]
    parts = [{"type": "text", "text": text} for text in ("one", " two ")]
    chat = [user("Question?"), assistant("The answer is ")]
    return [
        *requests,
        *(
            {"messages": [system(text), user(text), assistant(text), user("?")]}
            for text in ODD_TEXTS
        ),
        {"messages": [{"role": "developer", "content": parts}, {"role": "user", "content": parts}]},
        {"messages": chat, "add_generation_prompt": False},
        {"messages": chat, "continue_final_message": True},
        {"messages": chat[:1], "documents": [{"title": "Tides", "text": "Low at six."}]},
    ]


def check_corpus(model, sources, requests):
    """Returns the share of accepted renders that the core did alone."""
    logged = core.read(requests).requests
    accepted = native = 0
    for name, source in sources.items():
        template = core.Template(
            source, CONSTANTS, ["<|im_start|>", "<|im_end|>", "<think>", *CONSTANTS.values()]
        )
        for index, request in enumerate(requests):
            before = template.fallbacks
            expected = reference(model, request, source)
            assert template.render(logged[index]) == expected, (name, index)
            accepted += expected is not None
            native += expected is not None and template.fallbacks == before
    return native / accepted


def test_requests_are_prepared_as_a_server_would(model):
    sources = {
        "own": counting.load(model).chat_template,
        "dump": "{{ messages | tojson }}{{ tools }}{# content #}",
    }
    assert check_corpus(model, sources, varied_requests()) == 1


@pytest.mark.full
def test_the_templates_of_real_models(model):
    paths = sorted((ROOT / "build/trl/trl/chat_templates").glob("*.jinja"))
    assert len(paths) > 200, "`make test-full` fetches them"
    sources = {path.name: path.read_text("utf-8") for path in paths}
    assert check_corpus(model, sources, varied_requests()) == 1
