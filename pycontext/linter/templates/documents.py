"""Files that are one template each."""

import re
from pathlib import Path

from pycontext.linter import names
from pycontext.linter.layout import Layout
from pycontext.linter.prompt import Prompt
from pycontext.linter.source import SourceFile
from pycontext.linter.templates import dialects, roles
from pycontext.linter.values import Literal

DIALECTS: dict[str, dialects.Dialect | None] = {
    **dict.fromkeys((".j2", ".jinja", ".jinja2", ".njk"), "jinja"),
    **dict.fromkeys((".hbs", ".handlebars", ".mustache"), "handlebars"),
    **dict.fromkeys((".prompt", ".prompty", ".md", ".txt", ".tmpl", ".tpl", ".template"), None),
}
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n.*?\n---[ \t]*(?:\n|\Z)", re.DOTALL)
PROMPT_WORDS = re.compile(r"(?:^|_)(?:prompts?|sysprompt|skprompt|persona)(?:_|$)")
SYSTEM_WORDS = re.compile(r"(?:^|_)(?:system|sys|sysprompt|instructions|persona)(?:_|$)")
USER_WORDS = re.compile(r"(?:^|_)(?:user|human)(?:_|$)")
FENCED = re.compile(
    r"^(`{3,}|~{3,})[ \t]*(?:py|js|javas|ts|types|ba|sh|ya?ml|jinja|html)\w*\n.*?^\1",
    re.DOTALL | re.MULTILINE,
)
OTHER_OUTPUT = re.compile(r"\.(?:html?|eml|sql|conf|cfg|ini|sh|service|css|[jt]sx?|py|c|h|tex)\.")
MAIL = re.compile(
    r"^\W*(?:Subject:|Dear |Hi\b|Hello\b)|<(?:html|body|table|div)\b|unsubscribe", re.MULTILINE
)
MODEL_WORDS = re.compile(
    r"\b(?:the (?:user|customer|caller)\b|[Aa]nswer |[Rr]espond |[Rr]eply (?:with|in|only)|Never |Do not "
    r"|assistant|JSON|tools?\b|[Cc]lassify|[Ss]ummari[sz]e|[Ee]xtract )"
)
SAYS_WHAT_YOU_DO = re.compile(
    r"^\W*You (?!can|may|will|should|must|need|have|might|could)[a-z]+ ", re.MULTILINE
)
OPENING = 600


def body_of(file: SourceFile) -> Literal:
    found = FRONT_MATTER.match(file.text)
    start = found.end() if found else 0
    return Literal(file.text[start:], file.span_at(start))


def is_named_a_prompt(path: Path) -> bool:
    return PROMPT_WORDS.search(names.words("_".join(path.parts[-3:]))) is not None


def is_prompt(file: SourceFile, text: str) -> bool:
    path = file.path
    if path.suffix.lower() in (".prompt", ".prompty"):
        return True
    if OTHER_OUTPUT.search(path.name) or path.stem.lower() in (
        "readme",
        "changelog",
        "contributing",
    ):
        return False
    is_prose = path.suffix.lower() in (".md", ".txt")
    opening = FENCED.sub("", text[: 4 * OPENING])[:OPENING]
    if is_prose and ("docs" in path.parts[-4:] or re.search(r"^```\w", text, re.MULTILINE)):
        # A page about prompts quotes them; a prompt speaks from its first lines.
        opening = opening.partition("```")[0]
        return bool(names.ADDRESSES_A_MODEL.search(opening)) and "docs" not in path.parts[-4:]
    quoted = re.findall(r"`[$]?\{[^`\n]*}`", text)
    if is_prose and len(quoted) > 1 and not names.ADDRESSES_A_MODEL.search(opening):
        return False
    if MAIL.search(opening) and not PROMPT_WORDS.search(names.words(path.name)):
        return False
    if is_named_a_prompt(path) or roles.has_roles(text):
        return True
    speaks = names.ADDRESSES_A_MODEL.search(opening) or SAYS_WHAT_YOU_DO.search(opening)
    evidence = len({word.lower() for word in MODEL_WORDS.findall(text)})
    if not is_prose and re.fullmatch(r"(?:\w+_)?(?:system|instructions)", names.words(path.stem)):
        return True
    is_named = SYSTEM_WORDS.search(names.words(path.stem)) is not None
    return evidence + 2 * bool(speaks) + is_named + bool(
        names.ADDRESSES_A_MODEL.search(opening)
    ) >= (4 if is_prose and not speaks else 3)


def prompts_of_document(file: SourceFile, templates: dialects.Templates) -> list[Prompt]:
    body = body_of(file)
    dialect = DIALECTS[file.path.suffix.lower()]
    if not is_prompt(file, body.text):
        if dialect is not None:
            templates.parse(body, dialect)  # A template that is broken may only seem no prompt.
        return []
    if dialect is None:
        dialect = dialects.guess(body.text)
    layout = Layout()
    layout.add_text(templates.parse(body, dialect), "")
    return [roles.with_roles(layout.prompt("", is_open=False), _role(file, body.text))]


def _role(file: SourceFile, text: str) -> str:
    name = names.words(file.path.stem)
    if USER_WORDS.search(name) and not SYSTEM_WORDS.search(name):
        return "user"
    title = names.words(text.lstrip().partition("\n")[0]) if text.lstrip().startswith("#") else ""
    return "system" if SYSTEM_WORDS.search(name) or "system_prompt" in title else ""
