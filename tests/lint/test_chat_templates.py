import json

import pytest

import pycontext
from tests.conftest import ROOT

STABLE = """\
{%- for message in messages %}
<|im_start|>{{ message.role }}
THOUGHT{{ message.content }}<|im_end|>
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant{% else %}{{ eos_token }}{% endif %}"""
REWRITES = {
    "drops the reasoning": "{% if loop.revindex < 3 %}{{ message.reasoning_content }}{% endif %}",
    "moves the tools": "{% if loop.last and tools %}{{ tools | tojson }}{% endif %}",
    "in another way": "{% if loop.last %}Newest: {% endif %}",
}


def lint(path, text):
    path.write_text(text)
    return pycontext.lint(path)


def test_a_template_that_only_appends_is_silent(tmp_path):
    result = lint(tmp_path / "chat.jinja", STABLE.replace("THOUGHT", "{{ message.reasoning }}"))
    assert (result.findings, result.unparsed) == ([], [])


@pytest.mark.parametrize("effect", REWRITES)
def test_a_rewrite_is_named_at_its_line(tmp_path, effect):
    (found,) = lint(tmp_path / "chat.jinja", STABLE.replace("THOUGHT", REWRITES[effect])).findings
    assert (found.rule, found.line, found.severity) == ("template-rewrite", 3, "warning")
    assert effect in found.message


def test_a_models_folder_is_checked_by_name(tmp_path):
    template = STABLE.replace("THOUGHT", REWRITES["moves the tools"])
    config = json.dumps({"eos_token": "x", "chat_template": template}, indent=2)
    (tmp_path / "tokenizer_config.json").write_text(config)
    assert [(f.rule, f.line) for f in pycontext.lint([], model=tmp_path).findings] == [
        ("template-rewrite", 3)
    ]


@pytest.mark.parametrize(
    ("piece", "reason"),
    [
        ("{{ raise_exception('No.') }}", "No."),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "more time or memory",
        ),
        ("{{ message.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_template_that_does_not_render_is_reported(tmp_path, piece, reason):
    (unparsed,) = lint(tmp_path / "chat.jinja", STABLE.replace("THOUGHT", piece)).unparsed
    assert reason in unparsed.reason


@pytest.mark.full
def test_real_templates():
    (folder,) = {path.parent for path in (ROOT / "build/trl").rglob("qwen3.jinja")}
    names = ("qwen3", "qwen3_training", "qwen2_5", "llama3", "mistral_nemo")
    found = pycontext.lint([folder / f"{name}.jinja" for name in names]).findings
    assert [
        (finding.file.rpartition("/")[2], finding.message.split()[-1]) for finding in found
    ] == [
        ("mistral_nemo.jinja", "tools."),
        ("mistral_nemo.jinja", "prompt."),
        ("qwen3.jinja", "turns."),
    ]
