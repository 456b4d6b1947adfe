"""One file of code, with the searches of its text that spare most of it from evaluation."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.scope import Scope
from pycontext.linter.languages.parsing import Parsed, code_of
from pycontext.linter.languages.syntax import Definition, expressions, has_line, lines_of
from pycontext.linter.source import SourceFile, Span

LONG_LINE = 300
WORD_END = regex(r"\b")
CHANGES = regex(
    r"(?:\[[^\n]*?])*(?:(?:, self\.\w+)*\s*(?::[^=\n]+)?(?:[-+|]|\?\?|\|\|)?=(?![=>])"
    r"|\+\+|\[[^\n]*:[^\n]*]"
    r"|\.(?:append|push|extend|add|set|update|insert|unshift|pop|popleft|shift|splice|sort"
    r"|push_str|WriteString|remove|delete|discard|clear)\b|\.slice\(0, -)"
)


_compiled = lru_cache(None)(re.compile)


class Module:
    def __init__(self, file: SourceFile) -> None:
        self.file = code_of(file)
        self.parsed = Parsed(self.file)
        self.language = self.parsed.language
        self.is_python = self.language == "python"
        self._scopes: dict[ast.AST, Scope] = {}
        self._spans: dict[ast.AST, Span] = {}
        self._matches: dict[object, bool] = {}
        self._changes: dict[str, list[int]] = {}

    @property
    def tree(self) -> ast.Module:
        """Raises ParseError."""
        return self.parsed.tree

    def scope_of(self, node: ast.AST) -> Scope:
        if node not in self._scopes:
            self._scopes[node] = Scope(node, is_python=self.is_python)
        return self._scopes[node]

    @cached_property
    def _lowered(self) -> bytes:
        return self.file.text.encode("ascii", "replace").lower()

    def has_any(self, words: Iterable[str]) -> bool:
        return any(word.encode() in self._lowered for word in words)

    def lines_with_words(self, words: Mapping[str, bytes] | Iterable[str]) -> list[int]:
        """The lines with any word, in any case. `bytes.find` is much faster than one regex.

        A word may come with a pattern, which must then match where it starts.
        """
        text, offsets = self._lowered, []
        for word in words:
            setting = words[word] if isinstance(words, Mapping) else b""
            at = -1
            while (at := text.find(word.encode(), at + 1)) >= 0:
                if not setting or _compiled(setting).match(text, at):
                    offsets.append(at)
        return sorted(map(self.file.line_at, offsets))

    def has(self, pattern: re.Pattern[str], node: ast.AST) -> bool:
        """Searches the node's source text, which costs far less than evaluating it."""
        if (pattern, node) not in self._matches:
            self._matches[pattern, node] = pattern.search(self.text_of(node)) is not None
        return self._matches[pattern, node]

    def lines_changing(self, name: str) -> list[int]:
        """The lines that may change a variable, so that only their functions need evaluating."""
        if name not in self._changes:
            text = self.file.text
            self._changes[name] = [
                self.file.line_at(at)
                for at in self._offsets_of(name)
                if CHANGES.match(text, at + len(name)) or text.endswith("assign(", 0, at)
            ]
        return self._changes[name]

    def lines_with(self, word: str, after: re.Pattern[str] = WORD_END) -> list[int]:
        """The lines where `after` follows the word."""
        offsets = (
            at for at in self._offsets_of(word) if after.match(self.file.text, at + len(word))
        )
        return list(map(self.file.line_at, offsets))

    def _offsets_of(self, word: str) -> Iterator[int]:
        text, at = self.file.text, -1
        while (at := text.find(word, at + 1)) >= 0:
            if word[0] == "." or not text[at - 1 : at].isidentifier():
                yield at

    def text_of(self, node: ast.AST) -> str:
        """The node's source, as whole lines unless they are long."""
        first, last = lines_of(node)
        text = self.file.between(first, last)
        if first == last and len(text) > LONG_LINE:
            return text[getattr(node, "col_offset", 0) : getattr(node, "end_col_offset", None)]
        return text

    def statement_at(self, line: int) -> tuple[int, int]:
        """The first and last line of the innermost statement on this line."""
        node: ast.AST = self.tree
        found = (line, line)
        while inner := [
            s for s in self.scope_of(node).steps if has_line([line], *lines_of(s.node))
        ]:
            found = lines_of(statement := inner[-1].node)
            nested = (statement, *expressions(statement))
            holders = (held for held in nested if has_line([line], *lines_of(held)))
            blocks = [held for held in holders if isinstance(held, Definition | ast.ClassDef)]
            if not blocks:
                break
            node = blocks[0]
        return found

    def span_of(self, node: ast.AST) -> Span:
        if (span := self._spans.get(node)) is None:
            (line, last), column = lines_of(node), getattr(node, "col_offset", 0)
            end = getattr(node, "end_col_offset", 0) if last == line else 1 << 20
            span = self._spans[node] = Span(self.file, line, column, end - column)
        return span
