"""Files that are one template each."""

import re
from pathlib import Path

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.prompt import Prompt
from pycontext.linter.source import SourceFile
from pycontext.linter.templates import dialects, roles
from pycontext.linter.values import Literal

DIALECTS: dict[str, dialects.Dialect | None] = {
    **dict.fromkeys((".j2", ".jinja", ".jinja2", ".njk"), "jinja"),
    **dict.fromkeys((".hbs", ".handlebars", ".mustache"), "handlebars"),
    **dict.fromkeys((".prompt", ".prompty", ".md", ".txt", ".tmpl", ".tpl", ".template"), None),
}
FRONT_MATTER = regex(r"\s*---[ \t]*\n.*?\n---[ \t]*(?:\n|\Z)", re.DOTALL)
PROMPT_WORDS = regex(r"(?:^|_)(?:prompts?|sysprompt|skprompt|persona)(?:_|$)")
SYSTEM_WORDS = regex(r"(?:^|_)(?:system|sys|sysprompt|instructions|persona)(?:_|$)")
USER_WORDS = regex(r"(?:^|_)(?:user|human)(?:_|$)")
PROMPT_FOLDER = regex(r"(?:\w+_)?prompts|prompt(?:_templates?)?|personas")
SYSTEM_NAME = regex(r"(?:\w+_)?(?:system|instructions)")
ALWAYS_PROMPTS = (".prompt", ".prompty")
PROJECT_PAGES = (
    "agents",
    "claude",
    "readme",
    "changelog",
    "contributing",
    "test",
    "testing",
    "security",
    "roadmap",
)
CODE = regex(r"^(`{3,}|~{3,}).*?^\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
OTHER_OUTPUT = regex(r"\.(?:html?|eml|sql|conf|cfg|ini|sh|service|css|[jt]sx?|py|c|h|tex)\.")
MAIL = regex(
    r"^\W*(?:Subject:|Dear |Hi\b|Hello\b)|<(?:html|body|table|div)\b|unsubscribe", re.MULTILINE
)
MODEL_WORDS = regex(
    r"\b(?:the (?:user|customer|caller)\b|[Aa]nswer |[Rr]espond |[Rr]eply (?:with|in|only)"
    r"|Never |Do not |assistant|JSON|tools?\b|[Cc]lassify|[Ss]ummari[sz]e|[Ee]xtract )"
)
SAYS_WHAT_YOU_DO = regex(
    r"^\W*You (?!can|may|will|should|must|need|have|might|could)[a-z]+ ", re.MULTILINE
)
OPENING = 600
SIGNS_NEEDED = 3


def body_of(file: SourceFile) -> Literal:
    found = FRONT_MATTER.match(file.text)
    start = found.end() if found else 0
    return Literal(file.text[start:], file.span_at(start))


def is_named_a_prompt(path: Path) -> bool:
    folders = (PROMPT_FOLDER.fullmatch(names.words(folder)) for folder in path.parts[-4:-1])
    return PROMPT_WORDS.search(names.words(path.name)) is not None or any(folders)


def is_prompt(path: Path, text: str) -> bool:
    suffix, stem = path.suffix.lower(), names.words(path.stem)
    if suffix in ALWAYS_PROMPTS:
        return True
    is_prose = suffix in (".md", ".txt")
    opening = text[:OPENING].partition("```")[0]
    addresses = names.ADDRESSES_A_MODEL.search(opening) is not None
    if (
        OTHER_OUTPUT.search(path.name)
        or stem in PROJECT_PAGES
        or (is_prose and "docs" in path.parts[-3:-1])
    ):
        return False
    # A page about prompts shows its placeholders as code.
    if (
        is_prose
        and not addresses
        and dialects.guess(CODE.sub("", text)) is None
        and CODE.search(text)
    ):
        return False
    if MAIL.search(opening) and not PROMPT_WORDS.search(stem):
        return False
    if (
        is_named_a_prompt(path)
        or roles.has_roles(text)
        or (not is_prose and SYSTEM_NAME.fullmatch(stem))
    ):
        return True
    speaks = addresses or SAYS_WHAT_YOU_DO.search(opening) is not None
    signs = len({word.lower() for word in MODEL_WORDS.findall(text)}) + bool(
        SYSTEM_WORDS.search(stem)
    )
    if speaks:
        return addresses or signs > 0
    return signs >= SIGNS_NEEDED + is_prose


def prompts_of_document(file: SourceFile, templates: dialects.Templates) -> list[Prompt]:
    body, suffix = body_of(file), file.path.suffix.lower()
    # Parse first, so that a broken template is reported even if it does not look like a prompt.
    dialect = dialects.guess(body.text) if suffix in ALWAYS_PROMPTS else DIALECTS[suffix]
    parsed = dialect and templates.parse(body, dialect)
    if not is_prompt(file.path, body.text):
        return []
    return [roles.with_roles(parsed or templates.within(body), "", _role(file, body.text))]


def _role(file: SourceFile, text: str) -> str:
    name = names.words(file.path.stem)
    if USER_WORDS.search(name) and not SYSTEM_WORDS.search(name):
        return "user"
    title = names.words(text.lstrip().partition("\n")[0]) if text.lstrip().startswith("#") else ""
    is_filed_so = "system" in file.path.parts[-3:-1]
    return "system" if is_filed_so or SYSTEM_WORDS.search(name) or "system_prompt" in title else ""
