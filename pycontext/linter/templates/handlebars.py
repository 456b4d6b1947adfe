"""Handlebars, which also reads Mustache and Dotprompt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pycontext.base.lazy_regex import regex
from pycontext.linter import clocks, names, operations
from pycontext.linter.prompt import Origin
from pycontext.linter.source import Files, ParseError, Span
from pycontext.linter.templates.placeholders import Bindings, look_up, unbound
from pycontext.linter.values import (
    ITEM,
    Const,
    Each,
    Either,
    Literal,
    Template,
    Text,
    Unknown,
    Value,
    Way,
    new_condition,
    ready,
)
from pycontext.linter.walks import element_of

DEEPEST_PARTIAL = 3
WORD = regex(r"""\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([()])|([^\s()=]+)(=?))""")
LOOP_VARIABLES = ("this", ".", "@index", "@key", "@first", "@last")


@dataclass
class Tag:
    sigil: str
    words: str
    start: int
    """The offset of `words` in the template."""
    body: "list[Node]" = field(default_factory=list)
    otherwise: "list[Node]" = field(default_factory=list)


Node = Tag | slice


def handlebars(literal: Literal, known: names.Names, files: Files, depth: int = 0) -> Template:
    nodes = _tree(literal)
    return Template(lambda bindings: _Renderer(literal, known, files, depth).all(nodes, bindings))


def _tokens(literal: Literal) -> Iterator[Node]:
    text, done = literal.text, 0
    opening, closing = "{{", "}}"
    while (start := text.find(opening, done)) >= 0:
        inside = start + len(opening)
        if text[start - 1 : start] == "\\":
            yield slice(done, inside)
            done = inside
            continue
        yield slice(done, start)
        inside += text.startswith("~", inside)
        ending = re.escape(closing)
        if text.startswith("{{{{", start):
            ending = r"\{\{\{\{/[^}]*}}}}"
        elif text.startswith("!--", inside):
            ending = f"--~?{ending}"
        elif text.startswith("{", inside):
            ending = f"}}~?{ending}"
        if (end := re.compile(ending).search(text, inside)) is None:
            raise ParseError(f"{opening} is never closed", literal.span_of(start, opening).line)
        done = end.end()
        content = text[inside : end.start()].rstrip("~")
        sigil = content.lstrip()[:1] if content.lstrip()[:1] in "#^/!>&{=$<" else ""
        words = content.lstrip().removeprefix(sigil).strip()
        if text.startswith("{{{{", start):
            yield slice(text.find("}}}}", start) + 4, end.start())
        elif sigil == "=" and len(delimiters := words.rstrip("=").split()) == 2:
            opening, closing = delimiters
        elif sigil != "!":
            yield Tag(sigil, words, inside + content.find(words))
    yield slice(done, len(text))


def _tree(literal: Literal) -> list[Node]:
    root = Tag("", "", 0)
    open_tags = [(root, root.body)]
    for node in _tokens(literal):
        section, nodes = open_tags[-1]
        if isinstance(node, slice):
            nodes.append(node)
        elif node.sigil == "/":
            if section is root or node.words.split()[:1] != section.words.lstrip(">* ").split()[:1]:
                line = literal.span_of(node.start, node.words).line
                raise ParseError(f"/{node.words} closes nothing that is open", line)
            open_tags.pop()
        elif node.words.split()[:1] == ["else"] or (node.sigil == "^" and not node.words):
            open_tags[-1] = (section, section.otherwise)
        else:
            nodes.append(node)
            if node.sigil in ("#", "^"):
                open_tags.append((node, node.body))
    if (section := open_tags[-1][0]) is not root:
        line = literal.span_of(section.start, section.words).line
        raise ParseError(f"#{section.words} is never closed", line)
    return root.body


class _Renderer:
    def __init__(self, literal: Literal, known: names.Names, files: Files, depth: int) -> None:
        self._literal = literal
        self._known = known
        self._files = files
        self._depth = depth
        self._loops = 0

    def all(self, nodes: list[Node], bindings: Bindings) -> Value:
        return Text(self._one(node, bindings) for node in nodes)

    def _one(self, node: Node, bindings: Bindings) -> Value:
        if isinstance(node, slice):
            return self._literal.cut(node.start, node.stop)
        span = self._literal.span_of(node.start, node.words)
        name, _, rest = re.sub(r"\s+", " ", node.words).partition(" ")
        if node.sigil == ">":
            return self._partial(name.strip("\"'"), span, bindings)
        if node.sigil in ("#", "^"):
            return self._section(node, name, rest, span, bindings)
        if name == "role" and rest[:1] in ("'", '"'):
            return Literal(f"\n{rest[1:].split(rest[0])[0]}:\n", span)
        return self._call(WORD.finditer(node.words), span, bindings)

    def _section(self, tag: Tag, name: str, rest: str, span: Span, bindings: Bindings) -> Value:
        role = re.search(r"role=[\"'](\w+)", rest)
        if role or name in ("system", "assistant"):
            mark = Literal(f"\n{role[1] if role else name}:\n", span)
            return Text([mark, self.all(tag.body, bindings)])
        rest, _, aliases = rest.partition(" as |")
        subject = self._call(WORD.finditer(rest or name), span, bindings)
        is_list = names.is_history(name) or names.words(name).endswith("s")
        if name == "each" or (not rest and tag.sigil == "#" and is_list):
            element = ready(element_of(subject, span))
            inner = {**bindings, **dict.fromkeys(aliases.strip("| ").split(), element)}
            self._loops += 1
            body: Value = Each(self.all(tag.body, inner), subject)
            self._loops -= 1
        else:
            body = self.all(tag.body, bindings)
        arms = (body, self.all(tag.otherwise, bindings))
        if isinstance(subject, Const) and isinstance(subject.value, bool):
            return arms[subject.value == (name == "unless" or tag.sigil == "^")]
        condition = new_condition()
        return Either(((Way(condition, index),), arm) for index, arm in enumerate(arms))

    def _call(self, words: Iterator[re.Match[str]], span: Span, bindings: Bindings) -> Value:
        """A name, or a helper with its arguments, up to the closing parenthesis."""
        helper, values = "", []
        for word in words:
            if word[3] == ")":
                break
            if word[3] == "(":
                values.append(self._call(words, span, bindings))
            elif word[4] is None:
                values.append(Literal(word[1] or word[2] or "", span))
            elif not word[5]:
                helper = helper or word[4]
                values.append(self._name(word[4], span, bindings))
        if len(values) <= 1:
            return values[0] if values else Unknown("", span)
        own, *arguments = values
        subjects = [value for value in arguments if not isinstance(value, Literal)]
        if not subjects and isinstance(own, Unknown):
            # A helper such as `date` that is given only a format reads the clock.
            is_clock = any(cause.origin is Origin.CLOCK for cause in own.causes)
            subjects = [unbound("now", span, self._known) if is_clock else own]
            helper = "format"
        if not subjects or not isinstance(subject := subjects[0], Unknown):
            return subjects[0] if subjects else own
        if (
            re.fullmatch(r"last|take_(?:last|right)|tail", names.words(helper))
            and len(subjects) > 1
        ):
            return operations.newest(subject, subjects[1], span)
        formats = (
            clocks.of_format(value.text) for value in arguments if isinstance(value, Literal)
        )
        if (changes := next(filter(None, formats), None)) is not None:
            return clocks.coarsen_clock(subject, changes)
        return operations.apply(helper, subject, arguments, span)

    def _name(self, word: str, span: Span, bindings: Bindings) -> Value:
        path = re.sub(r"^(?:\.\./|@root\.|@(?=\w+\.))+|[][]", "", word).replace("/", ".")
        is_of_item = self._loops > 0 and path == word and path.partition(".")[0] not in bindings
        if is_of_item or word.partition(".")[0] in LOOP_VARIABLES:
            return Unknown(ITEM, span)
        return look_up(path, span, bindings, self._known)

    def _partial(self, name: str, span: Span, bindings: Bindings) -> Value:
        file = self._literal.span.file
        for candidate in (name, f"_{name}") if self._depth < DEEPEST_PARTIAL else ():
            for folder in ("", "partials/"):
                if found := self._files.beside(file, f"{folder}{candidate}{file.path.suffix}"):
                    literal = Literal(found.text, found.span_at(0))
                    return handlebars(literal, self._known, self._files, self._depth + 1).render(
                        bindings
                    )
        return Unknown(name, span).but(is_document=True)
