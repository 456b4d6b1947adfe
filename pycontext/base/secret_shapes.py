"""Finds credentials and personal details in text, by their shapes and by their labels.

Each pattern starts at a fixed word or at the start of a run, and either cannot fail after a long
run or has a bound. So the time is linear in the text. Only a label's value and a private key may
go on in the next line. All else is looked for once in each distinct line.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple, get_args

from pycontext.base.lazy_regex import regex
from pycontext.base.random_text import is_worded, random_spans
from pycontext.base.repeats import once_for_each_text

Kept = Literal["nothing", "paths", "ids"]
"""Which random values stay readable, unless they have the shape or the label of a secret."""


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


PASSWORD_WORDS = (
    r"pass(?:word|wd|wort|ord|[_ -]?phrase|code)|kennwort|wachtwoord|contrase[ñn]a|mot de passe"
    r"|l[öo]senord|adgangskode|salasana|has[łl]o\b|heslo\b|şifre|senha(?<![a-z]senha)|kata sandi"
    r"|mật khẩu|пароль|密码|密碼|パスワード|비밀번호|كلمة (?:المرور|السر)|סיסמה|पासवर्ड"
)
PASSWORDS = rf"{PASSWORD_WORDS}|(?<![a-z])(?:pass|pwd|pw)"
CREDENTIALS = (
    rf"(?:{PASSWORDS}|secret)s?(?:[_-]?(?:key|base|hash|value|string|\d))*+|credentials?"
    r"|(?:api|access|account|private|auth|master|admin|signing|encryption|licen[cs]e|subscription)"
    r"[_ -]?keys?(?:[_-]?id)?|(?:api|access|auth|authorization|refresh|session|bot)[_ -]?token"
    r"|authorization|cookies?"
)
"""What is given under one of these names is secret, however it looks."""
PERSONAL = (
    r"(?<![a-z])(?:phone|telephone|tel|mobile|cell|fax|whatsapp|passport|ssn|pin|cvv|cvc|otp"
    r"|(?:card|account)(?=[_ -]?n))(?:[_ -]?(?:number|no\b\.?|code))?"
)
OTHER_LABELS = (
    r"(?:password|secret|token|key)(?:_[a-z]{1,12})?|auth|bearer|basic|signature|sig|identified by"
)
# In code, YAML, JSON and XML, in a list of names with their values, and in a row of a table.
ASSIGNS = (
    r"[ \t\xa0\u202f]{0,40}(?:: ?str(?:ing)? ?=|=>|:=|[:=\uff1a])|>(?=[^<\s]{1,200}</)"
    r"""|,?\s{0,40}["']?value["']? ?[:=]|[ \t]{0,40}\|(?=[^|\n]{1,200}\|)"""
)
# For text in lower case. Ignoring case is much slower.
LABEL_WORDS = rf"(?:(?P<sure>{CREDENTIALS})|(?P<personal>{PERSONAL})|{OTHER_LABELS})"
LABEL_START = regex(rf"(?={LABEL_WORDS})")
LABEL = regex(
    rf"{LABEL_WORDS}"
    rf"""[\]"'`*]{{0,3}}(?:(?P<assigns>{ASSIGNS})|(?P<says> is:? )|[ \t]|,(?= ?["']))"""
    r"(?:\*\*(?=\s))?[ \t]{0,40}+(?:(?:[|>]-?)?\r?\n[ \t]{1,40}+(?![\w-]{1,40}:\s)"
    # Without an indent, the next line may as well be the next sentence or setting.
    r"|\r?\n\s{0,2}(?![\w-]{1,40}[:=])"
    r"(?=\S{0,100}[a-z][\d!@#$%^&*]|\S{0,100}\d[a-z]|\S{1,100} ?(?:[\r\n]|$)))?"
)
LONGEST_LABEL = 40
VALUE = regex(
    r"""(?:(?:[a-z]?\[?(?P<quote>["'`])(?P=quote){0,2})?"""
    r"(?:(?i:bearer|basic|token|digest|negotiate|ntlm|bot|apikey) +)?)"
    r"(?P<value>(?(quote)(?:\\.|(?!(?P=quote))[^\\\n])*+"
    r"""|(?:[\w.-]{1,40}=[^\s;"']*+; (?=[\w.-]{1,40}=))*+"""
    r"""(?:(?![;&][\w ]{3,30}=|\\{1,8}["nrt]|</|["'`](?:[\s,;.)}\]]|$))\S)*+))"""
)
VALUE_START = 100
NUMBER = regex(r"""["']?(?P<value>\+?\(?\d(?:[ ().-]{0,2}\d(?!\d?:\d)){2,24})""")
PHRASE = regex(
    r"""(?i:pass[_ -]?phrase|mnemonic|(?:seed|recovery)[_ -]phrase)(?:["']? ?[:=]| is) ?["']?"""
    r"([a-z]+(?: [a-z]+)+)"
)
PASSWORD_WORD = regex(PASSWORD_WORDS)
MORE_WORDS = regex(r"(?: \w[\w!@#$%^&*]{0,40}+(?![:=(]|[./-]\w)){1,11}")
# What stands after a label in code and in prose, in place of a secret.
NO_VALUE = regex(
    r"(?:\[[a-z]+#\d+\]|\$?\{[\w{ .()\[\]-]*(?:\}|$)|\$[A-Z_]+\b|<[\w -]+(?:>|$)|[*•]+|%s|[{\[(]"
    r"|none|null|true|false|str|string|int|bool|undefined|required|missing|incorrect|invalid"
    r"|\d{4}-\d\d-\d\d(?:t[\d:.+z-]*)?|\d\d?:\d\d[\d:.]*)[\W_]*$"
    r"|(?-i:(?:os|self|this|process|settings|config)\.[a-z_A-Z]|[a-z_]{3,}(?:\.\w+)*[(\[](?:[\"')]|$))"
    r"|\{\{|\[[a-z]+#\d+\]|\{[\w.]{1,60}[(}]| \+ |[),] ",
    re.IGNORECASE,
)
UUID = regex(r"(?<![\da-fA-F])[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}(?![\da-fA-F])")
PREFIXED = regex(
    r"(?:(?<![A-Za-z\d])(?:[sprw]k|gl(?:dt|rt|sa|c)|hf|gsk|xai|npm|pypi|shp[a-z]{2}|r8|sbp)"
    r"|sk-(?:proj|ant|or|svcacct)|[sr]k_(?:live|test)|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|pplx"
    r"|whsec|do[opr]_v1|lsv2|nvapi|tvly|lin_api|GOCSPX)[-_][\w-]{8,}"
)
BASE64 = r"[A-Za-z\d+/=]"
CREDENTIAL_SHAPES = [
    regex(pattern)
    for pattern in (
        r"((?:AKIA|ASIA)[A-Z\d]{12,}|(?:AIza|ya29\.|SG\.|hvs\.)[\w.-]{20,}|eyJ[\w-]{8,}[\w.-]*)",
        r"(?<!\d)(\d{8,10}:AA[\w-]{30,})",  # A Telegram bot.
        r"(SK[\da-f]{32})",  # Twilio.
        r"(\$(?:2[aby]|argon2[a-z]*|[156y])\$[\w./+$=,]{20,})",  # A hashed password.
        r"""://[^\s/:@"]{0,200}:(?!\d{1,5}/|\$?\{)((?:(?!://)[^\s"]){1,1000})@""",
        r""":([^\s:"]{1,200})@(?:tcp|unix)\(""",
        r"""(?:(?<!\S)-u|--user)[ =]["']?[\w.@-]{1,80}:([^\s"']+)""",
        r"""mysql[^\n]{0,100}? -p["']?([^\s"']+)""",
        r"""(?:sshpass|(?:docker|podman|helm|az) [a-z ]{0,20}login)"""
        r"""(?: [^\n|;&]{0,100}?)? -p ?["']?([^\s"'$-][^\s"']*)""",
        r"""redis-cli(?: [^\n|;&]{0,100}?)? -a ["']?([^\s"'$][^\s"']*)""",
        r"""echo ["']?([^\s"'$][^\s"']{0,200})["']? ?\| ?sudo -S""",
    )
]
# Whole, without its end, and the last line of one without its start.
PRIVATE_KEYS = [
    regex(pattern)
    for pattern in (
        r"PRIVATE KEY(?: BLOCK)?-----\s*+((?:\s*+(?:[^\s-]|-(?!----))++)++)\s*+-----END",
        rf"PRIVATE KEY-----\s*+({BASE64}{{16,}}+(?:\s++{BASE64}{{16,}}+)*+(?:\n{BASE64}++(?! ))?)",
        rf"(?<!{BASE64})({BASE64}++)\s{{1,40}}-----END [A-Z ]{{0,20}}PRIVATE",
    )
]
DIGITS_START, DIGITS_END = r"(?=[\d(])(?<!\d)(?<!\d[.,:-])", r"(?![.,:-]?\d)"
PERSONAL_SHAPES = [
    (kind, regex(pattern))
    for kind, pattern in (
        (
            "email",
            r"(?<![\w.+-])(?!(?<=\\)[nrt])[\w.+-]++@(?:[\w-]++\.)+"
            r"(?!(?:png|jpe?g|gif|svg|webp|avif|js|css)\b)[^\W\d_]{2,}",
        ),
        (
            "iban",
            r"(?<![A-Z\d])[A-Z]{2}\d\d(?=[A-Z ]{0,6}\d)(?: ?[A-Z\d]{4}){2,7}"
            r"(?<=[A-Z\d]{4})(?: ?[A-Z\d]{3,4}|(?<=.{16}))(?: ?[A-Z\d]{1,3}(?![\w:]))?(?![A-Z\d])",
        ),
        (
            "card",
            rf"{DIGITS_START}(?!19|20)"
            r"(?:\d{4}([ -])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?)"
            r"|(?<![a-f])[2-6]\d{12,18}(?![a-f]\d))(?!\d)",
        ),
        (
            "phone",
            r"\+(?<!\d\+)(?!\d{1,3}(?: ?\d{3}){1,4}[.,]\d\d?(?![ .-]?\d))"  # Not an amount.
            r"\d(?:[ ().-]{0,2}\d(?!\d?:\d)){8,14}(?!\d)"
            rf"|{DIGITS_START}(?:(?:1[ .-])?(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}"
            r"|\(?0[1-9]\d{0,3}[)/ -] ?\d{3,4}[ -]?\d{3,4}|0\d(?:[ .]\d\d){4}"
            rf"|(?<![a-f])(?:0[1-9]\d{{8,9}}|1[3-9]\d{{9}})(?![a-f])){DIGITS_END}",
        ),
        ("ssn", rf"{DIGITS_START}\d{{3}}-\d\d-\d{{4}}{DIGITS_END}"),
    )
]
# The ids that providers and agents give, which a reader must be able to look up.
ID = regex(
    r"(?:(?:req|resp|msg|chatcmpl|cmpl|gen|call|toolu|ses|conv|thread|run|batch)[-_][A-Za-z\d_=-]+"
    r"|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
)
# Most other ids. Every row has one, so they are spared the search.
PLAIN_ID = regex(r"[\da-f]{32,}|\d{1,9}|(?=[A-Z\d]*[a-z])[A-Za-z\d]{1,31}")
PATH = regex(r"""(?<![^\s"'(])(?:[.~]{0,2}/(?!/)\S++|[\w@+=/.-]+\.[a-z]{2,7}(?![^\s"'),:]))""")
ESCAPE = regex(r"\\{1,8}+(?:u([\da-fA-F]{4})|([nrt]|[^\w\s]))|%([2-7][\dA-Fa-f])")
CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
SHARED_PIECE = 8
LETTERS = regex(r"[A-Za-z\d]+|.", re.DOTALL)


def find_secrets(text: str, kept: Kept = "nothing") -> list[Secret]:
    """In order, and not overlapping."""
    if len(text) < 6 or (kept != "nothing" and ID.fullmatch(text)):
        return []
    if kept == "ids" and PLAIN_ID.fullmatch(text):
        return []
    found = _search(text, kept)
    if ESCAPE.search(text):
        plain, starts = _unescape(text)
        found += (Secret(starts[a], starts[b], kind) for a, b, kind in _search(plain, kept))
    return merge(found)


def find_credentials(text: str) -> Iterator[Secret]:
    """Only what has the shape or the label of one."""
    yield from _by_shape(text)
    yield from _across_lines(text)


def _by_shape(text: str) -> Iterator[Secret]:
    for pattern in (*CREDENTIAL_SHAPES, PHRASE):
        yield from (Secret(*found.span(1), "secret") for found in pattern.finditer(text))
    for found in PREFIXED.finditer(text):
        if not is_worded(re.sub(r"\d{1,4}(?![^_-])", "", found[0])):  # Not hf_export2024.
            yield Secret(*found.span(), "secret")


def _across_lines(text: str) -> Iterator[Secret]:
    for pattern in PRIVATE_KEYS if "PRIVATE" in text else ():
        yield from (Secret(*found.span(1), "secret") for found in pattern.finditer(text))
    yield from _labelled(text)


def find_repeats(text: str, secrets: Iterable[str]) -> Iterator[Secret]:
    """Pieces of known secrets, which may have lost their label or their shape."""
    pieces = {piece for secret in secrets for piece in _pieces(secret)}
    covered = {
        at + step
        for at, piece in enumerate(_pieces(text) if pieces else ())
        if piece in pieces
        for step in range(SHARED_PIECE)
    }
    for run in LETTERS.finditer(text if covered else ""):
        if not covered.isdisjoint(range(*run.span())):
            yield Secret(*run.span(), "secret")


def merge(secrets: Iterable[Secret]) -> list[Secret]:
    """Joins those that touch, under the kind of the one that starts first."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: (secret.start, -secret.end)):
        if merged and secret.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        elif secret.start < secret.end:
            merged.append(secret)
    return merged


def _pieces(text: str) -> Iterator[str]:
    return (text[at : at + SHARED_PIECE] for at in range(len(text) - SHARED_PIECE + 1))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    for line in text.split("\n"):
        yield start, line
        start += len(line) + 1


def _search(text: str, kept: Kept) -> list[Secret]:
    found = [
        Secret(start + a, start + b, kind)
        for start, line in _lines(text)
        for a, b, kind in _SECRETS_OF_LINE[kept](line)
    ]
    # Of two in the same place, the first gives the kind.
    return sorted([*found, *_across_lines(text)], key=lambda secret: secret.kind == "random")


def _in_line(kept: Kept, line: str) -> list[Secret]:
    # A UUID is rarely secret without a label, and is often the very change that is quoted.
    rest = UUID.sub(" " * 36, line)
    secrets = [
        Secret(*found.span(), kind)
        for kind, pattern in PERSONAL_SHAPES
        for found in pattern.finditer(line if kind == "email" else rest)
    ]
    secrets += _by_shape(line)
    if kept != "nothing":
        secrets += (Secret(a, b, "random") for a, b in random_spans(rest) if _is_key(line[a:b]))
    if kept != "ids":
        rest = PATH.sub(lambda path: " " * len(path[0]), rest) if kept == "paths" else rest
        secrets += (Secret(*span, "random") for span in random_spans(rest))
    return secrets


_SECRETS_OF_LINE = {kept: once_for_each_text(partial(_in_line, kept)) for kept in get_args(Kept)}


@once_for_each_text
def _label_starts(line: str) -> tuple[int, ...]:
    return tuple(found.start() for found in LABEL_START.finditer(line))


def _is_key(value: str) -> bool:
    """Ids and the names of files are shorter than this, or in one case."""
    cases = (sum(map(is_case, value)) for is_case in (str.isupper, str.islower))
    return len(value) >= 32 and min(cases) >= len(value) // 7


def _labelled(text: str) -> Iterator[Secret]:
    lower, at = text.replace("İ", "I").lower(), 0  # That one letter would become two.
    for place in (start + own for start, line in _lines(lower) for own in _label_starts(line)):
        if place < at or not (label := LABEL.match(lower, place)):
            continue
        at = label.end()
        # Only a secret is read to its end, or else each label in a long run would read it all.
        pattern = NUMBER if label["personal"] else VALUE
        found = pattern.match(text, at, at + VALUE_START)
        if found and (end := _end_of_passphrase(label, found)):
            yield Secret(found.start("value"), end, "secret")
        elif found and _is_secret(label, _value_of(found)):
            found = pattern.match(text, at) or found
            end = found.start("value") + len(_value_of(found))
            yield Secret(found.start("value"), end, "secret")
            at = max(at, end - LONGEST_LABEL)  # What was taken for a value may be the next label.


def _end_of_passphrase(label: re.Match[str], found: re.Match[str]) -> int | None:
    """A password that starts with a plain word may go on."""
    is_password = label["assigns"] and PASSWORD_WORD.match(label["sure"] or "")
    if not is_password or not found["value"].isalpha() or NO_VALUE.match(found["value"]):
        return None
    more = MORE_WORDS.match(found.string, found.end())
    return more.end() if more else None


def _value_of(found: re.Match[str]) -> str:
    return found["value"] if found.groupdict().get("quote") else found["value"].rstrip(".,;)")


def _is_secret(label: re.Match[str], value: str) -> bool:
    if len(value) < 3 or NO_VALUE.match(value):
        return False
    if label["personal"]:
        is_code = label["personal"].startswith(("pin", "cv", "otp"))
        return is_code or sum(map(str.isdigit, value)) >= 7
    if label["sure"] and (label["assigns"] or (label["says"] and len(value) >= 6)):
        return True
    # After a word such as "key" or "token" there may as well be a name, or the rest of a sentence.
    return len(value) >= 6 and " " not in value and not is_worded(value)


def _unescape(text: str) -> tuple[str, list[int]]:
    """Undoes the escapes of JSON and URLs. Also gives where each character was, and the end."""
    pieces: list[str] = []
    starts: list[int] = []
    at = 0
    for found in ESCAPE.finditer(text):
        code, letter = found[1] or found[3], found[2]
        character = chr(int(code, 16)) if code else CONTROLS.get(letter, letter)
        pieces += text[at : found.start()], character
        starts += range(at, found.start() + 1)
        at = found.end()
    return "".join(pieces) + text[at:], [*starts, *range(at, len(text) + 1)]
