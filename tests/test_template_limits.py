"""A template cannot loop or allocate without limit, in the core or in jinja2."""

import pytest

import pycontext
from pycontext import InputError
from tests import core
from tests.traffic import user

REQUEST = {"messages": [user("hi")]}
LOOPS = "{% for _ in range(99999) %}{% for _ in range(99999) %}BODY{% endfor %}{% endfor %}"


def doubling(start, step, end=""):
    loop = f"{{% for _ in range(60) %}}{{% set s.t = {step} %}}{{% endfor %}}"
    return f"{{% set s = namespace(t={start}) %}}{loop}{end}"


NATIVE = [
    LOOPS.replace("BODY", ""),
    LOOPS.replace("BODY", "text"),
    doubling("'ab'", "s.t + s.t"),
    doubling("[1]", "s.t + s.t"),
    doubling("[1]", "[s.t, s.t]", "{{ s.t | tojson }}"),
    doubling("[1]", "[s.t, s.t]", "{{ s.t }}"),
    doubling("[1]", "[s.t, s.t]", "{{ s.t == s.t[:] }}"),
    doubling("'\"'", "s.t | tojson"),
]
IN_JINJA2 = ["{{ 9 ** (9 ** 12) }}", "{{ 'a' | center(10 ** 11) }}", "{{ '%999999999s' % 1 }}"]


@pytest.mark.parametrize("source", [*NATIVE, *IN_JINJA2])
def test_the_request_is_rejected_and_the_next_template_works(source):
    (request,) = core.read([REQUEST]).requests
    assert core.Template(source).render(request) is None
    assert core.Template("{{ 'a' | center(3) }}").render(request) == " a "


def test_a_pass_gives_up_on_such_a_template(model, tmp_path):
    (tmp_path / "template").write_text(NATIVE[2])
    with pytest.raises(InputError, match="given up on: it needs more time or memory"):
        pycontext.analyze([REQUEST] * 1000, model=model, chat_template=tmp_path / "template")


def test_a_long_request_is_within_the_limits(model):
    messages = [user(f"{number} " * 20) for number in range(50_000)]
    assert pycontext.analyze([{"messages": messages}] * 2, model=model).skipped == 0
