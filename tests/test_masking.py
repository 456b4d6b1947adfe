"""No secret reaches an output, and what explains a break stays readable."""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from click.testing import CliRunner

import pycontext
from pycontext import _core
from pycontext.base.masking import Masker, masked
from pycontext.cli import root
from pycontext.findings.privacy import quote
from pycontext.linter.quoting import Unmasked
from pycontext.linter.result import Finding
from pycontext.linter.source import SourceFile
from pycontext.report import lint as lint_report
from pycontext.report.json import as_json
from pycontext.testing import assert_prefix_stable
from tests.made_up_secrets import leaked, make_secrets
from tests.traffic import jsonl

SECRETS = make_secrets(random.Random(15))
OTHERS = make_secrets(random.Random(16))
RULES = "Answer from the timetable, and never guess at a platform. " * 40


def quoted(before, after, path=""):
    return quote(_core.Excerpt(before, after), path, Masker())


def chat(system, **more):
    messages = [{"role": "system", "content": f"{system}\n{RULES}"}]
    return {"model": "m", "messages": [*messages, {"role": "user", "content": "When?"}], **more}


def assert_clean(output):
    assert {name: leak for name, p in SECRETS.items() if (leak := leaked(p.secret, output))} == {}


@pytest.mark.parametrize("name", SECRETS)
def test_no_piece_shows_at_any_offset_round_a_change(name):
    planted = SECRETS[name]
    for gap in range(50):
        filler = RULES[:gap]
        one, other = (f"{planted.text} {filler} 10:3{n} {filler} {planted.text}" for n in (1, 2))
        found = quoted(one, other)
        assert not leaked(planted.secret, found.before + found.after)
        assert found.before[found.lead - 4 : found.lead + 1] == "10:31"


@pytest.mark.parametrize("name", SECRETS)
def test_a_change_at_any_offset_within_a_secret_shows_and_the_secret_does_not(name):
    label, secret, end = planted = SECRETS[name]
    for at in range(len(secret)):
        edited = f"{label}{secret[:at]}{'yz'[secret[at] == 'y']}{secret[at + 1 :]}{end}"
        found = quoted(f"Use {planted.text} today", f"Use {edited} today")
        assert not leaked(secret, found.before + found.after)
        assert found.before != found.after
        assert found.before[: found.lead] == found.after[: found.lead]


def test_secrets_in_escaped_json_are_found():
    text = "\n".join(planted.text for planted in SECRETS.values())
    for _ in range(2):
        text = json.dumps(text).replace("/", "\\/").replace("@", "\\u0040")
        assert_clean(Masker().text(text, "nothing").replace("\\", "").replace("u0040", "@"))


@pytest.mark.parametrize("body", ["a" * 20_000, random.Random(1).randbytes(10_000).hex()], ids=len)
def test_a_secret_longer_than_the_excerpt_is_masked(body):
    found = quoted(*(f"{body}{letter}{body} is the blob" for letter in "bc"))
    assert (found.before, found.after) == ("[random#1]", "[random#2]")


def test_marks_tell_secrets_apart_and_depend_on_nothing_in_them():
    def marks(old, new):
        return quoted(f"Card {old.text}, then {old.text}", f"Card {new.text}, then {old.text}")

    found = marks(SECRETS["card"], OTHERS["card"])
    assert found.before == "Card [card#1], then [card#1]"
    assert (found.after, found.lead) == ("Card [card#2], then [card#1]", 5)
    assert marks(OTHERS["card"], SECRETS["bare card"]) == found


def test_the_path_of_a_value_can_say_that_it_is_a_credential():
    found = quoted("swordfish", "swordsman", "tools[0].headers.x-api-key")
    assert (found.before, found.after) == ("[secret#1]", "[secret#2]")


@pytest.mark.parametrize(
    "text",
    [
        "It is 2027-03-04T10:31:07.123456+01:00, or Thu, 04 Mar 2027 09:31:07 GMT",
        "epoch 1804152667, 1804152667123 or 1804152667123456789; stamp 20270304103107",
        "Step 12 of 40. Tokens left: 183402, max_tokens=4096, ratio 0.3333333333333333",
        "session 3f2b8c1e-4471-4920-8113-204418872310, request_id=req_8f3a2b1c",
        "Qwen/Qwen3-235B-A22B-Instruct-2507-FP8 us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "hf_hub_download hf_export2024 sk-learn-tutorial getHttpServletRequestWrapperFactory",
        "/usr/lib/x86_64-linux-gnu/libstdc++.so.6.0.30 http://localhost:8080/v1/chat",
        'api_key=os.environ["API_KEY"], password={password}, the key is stable',
        "The years 2024 2025 2026 2027 cost 1,234,567.89 on 10.0.0.12",
        "icon@3x.webp rose by +12 345 678.90, or +123456789.5",
        "Password:\nAsk the desk. PASSWORD=\nPORT=8080, password: str | None, password || other",
    ],
)
def test_what_explains_a_break_stays_readable(text):
    assert Masker().text(text, "nothing") == text


@pytest.mark.parametrize(
    "form",
    [
        '{"name":"SMTP_PASSWORD","value":"%s"}',
        '<add key="password" value="%s"/>',
        "Password:\n%s and so on",
        "Password:\r\n\r\n%s",
        "| **Password** | %s |",
        *(f"{word}: %s" for word in ("Contraseña", "Mot de passe\xa0", "Пароль", "パスワード")),
        "password: my blue %s kettle",
    ],
)
def test_a_labelled_password(form):
    for text in (form % "Otter4417mill", json.dumps(form % "Otter4417mill")):
        assert not leaked("Otter4417mill", masked(text))
        assert "kettle" not in masked(text)


def test_hostile_text_is_read_a_bounded_number_of_times(monkeypatch):
    """Each label is judged by the start of its value, and not by all the rest of the text."""
    judged = []
    monkeypatch.setattr(
        "pycontext.base.secret_shapes.is_worded", lambda value: judged.append(value) or True
    )
    text = "key=" * 1000
    assert masked(text) == text
    assert 0 < sum(map(len, judged)) < 30 * len(text)


def test_no_secret_reaches_any_output_of_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = []
    for number, (name, planted) in enumerate(SECRETS.items()):
        text = planted.text
        for minute in range(2):
            field = {"type": "string", "description": f"{text} 10:3{minute} {text}"}
            key = f"{name}: {text}"
            tool = {"name": key, "parameters": {"properties": {key: field}}, "description": RULES}
            tools = [{"type": "function", "function": tool}]
            body = chat(name, tools=tools, model=f"m{number} {text}", team=text)
            log.append({"request": body, "session_id": SECRETS["e-mail"].text})
        log += [log[-1]] * 8 + [{text: 1}]
    (tmp_path / "log.jsonl").write_text(jsonl(log))
    arguments = ["analyze", "log.jsonl", "--group-by", "team", "--per-request", "rows.csv"]
    done = CliRunner().invoke(root, [*arguments, "--json"])
    result = json.loads(done.stdout)
    assert len(result["breaks"]) == len(result["skipped_lines"]) == len(SECRETS)
    assert len({group["value"] for group in result["groups"]["team"]}) == len(SECRETS)
    assert_clean(done.output + (tmp_path / "rows.csv").read_text())
    assert_clean(as_json(pycontext.count(log[0]["request"])))


def test_diff_assertions_and_errors_are_masked():
    for name, planted in list(SECRETS.items())[::4]:
        pair = [chat(f"Use {secrets[name].text} now") for secrets in (SECRETS, OTHERS)]
        found = pycontext.diff(*pair)
        assert found.difference.before != found.difference.after
        assert not leaked(planted.secret, as_json(found))
    key = SECRETS["stripe"].secret
    pair = [chat(f"{key} 10:3{minute}") for minute in range(2)]
    assert key[-20:] in pycontext.diff(*pair, mask=False).difference.before
    with pytest.raises(AssertionError, match=r"\[secret#1\] 10:31"):
        assert_prefix_stable(pair)
    with pytest.raises(pycontext.InputError, match=r"its keys are \[secret#1\]"):
        pycontext.analyze([{key: 1}])


def test_the_patterns_that_compare_learns_hold_no_part_of_a_secret():
    line = f"Sign in with password={'lantern-quince-' * 6}and say nothing"
    log = [chat(f"{line}\n" + "Later.\n" * n + f"{n}" * n) for n in range(1, 7)]
    found = [
        pycontext.compare(log, "stable-first", mask=mask).volatile[0] for mask in (False, True)
    ]
    assert ["quince" in pattern for pattern in found] == [True, False]


def test_ids_stay_as_the_log_has_them(rows_of):
    rng = random.Random(2)
    trace, request_id = rng.randbytes(16).hex(), "chatcmpl-" + SECRETS["github"].secret[4:]
    log = [{"request": chat("Hi"), "session_id": trace, "request_id": request_id}]
    (row,) = rows_of(log)
    assert (row["session"], row["request_id"]) == (trace, request_id)
    assert pycontext.analyze(log, group_by="session_id").groups["session_id"][0].value == trace
    missing = f"logs/agent-{trace}.jsonl"
    with pytest.raises(pycontext.InputError, match=missing):
        pycontext.analyze(missing)


@pytest.mark.parametrize("name", SECRETS)
def test_no_piece_shows_wherever_lint_cuts_a_line(name):
    text, secret = SECRETS[name].text, SECRETS[name].secret
    whole = Finding("a.py", 1, 1, 2, "clock", "error", "", "", text, 1, None, [])
    unmasked = Unmasked.of(whole, SourceFile(Path("a.py"), text.encode()))
    for at in range(len(text)):
        for start, piece in ((0, text[:at]), (at, text[at:])):
            cut = unmasked._replace(finding=replace(whole, text=piece), start=start)
            shown = cut.masked(Masker()).text
            assert (len(shown), leaked(secret, shown)) == (len(piece), [])


def test_no_secret_reaches_any_output_of_lint(tmp_path):
    source = ["from datetime import datetime"]
    for number, planted in enumerate(SECRETS.values()):
        text = planted.text.replace("{", "{{").replace("}", "}}")
        prompt = f"{text} {RULES[:number]} {{datetime.now()}} {text} {RULES[:300]}"
        source += [
            f"def ask_{number}(client, question):",
            f"    client.messages.create(model='m', system=f'''{prompt}''',",
            "        messages=[{'role': 'user', 'content': question}])",
        ]
    (tmp_path / "app.py").write_text("\n".join(source))
    (tmp_path / "broken.hbs").write_text("You are a clerk. {{#" + SECRETS["github"].secret + "}}")
    result = pycontext.lint(tmp_path)
    assert (len(result.findings), len(result.unparsed)) == (len(source) // 3, 1)
    for found in result.findings:
        assert found.text[found.column - found.text_column :].startswith("datetime.now()")
    outputs = lint_report.as_text(result, colour=False), lint_report.as_github(result)
    assert_clean("".join([*outputs, lint_report.as_sarif(result, "0"), as_json(result)]))


def test_a_line_that_was_seen_before_is_masked_by_what_now_follows_it():
    masker = Masker()
    assert masker.text("to ann@example.org\npassword:") == "to [email#1]\npassword:"
    later = masker.text("Write\nto ann@example.org\npassword:\n  hunter22")
    assert later == "Write\nto [email#1]\npassword:\n  [secret#1]"


def test_a_result_with_slots_is_masked():
    @dataclass(slots=True)
    class Figure:
        value: object

    shown = Masker().result([Figure(1), Figure("ann@example.com")])
    assert shown == [Figure(1), Figure("[email#1]")]
