"""Chat templates in jinja2, set up as transformers does. It renders what the core declines."""

import json
import sys
from datetime import UTC, datetime
from functools import cache
from types import FrameType
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pycontext.errors import InputError

MOST_LINES = 200_000


class _GenerationTag(jinja2.ext.Extension):
    """Training templates mark the assistant's text with it. It writes nothing itself."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class SandboxedTemplate:
    def __init__(self, source: str, constants: dict[str, str]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_GenerationTag, "jinja2.ext.loopcontrols"],
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _raise_exception
        self._constants = constants
        try:
            self.tree = environment.parse(source)
            self._template = environment.from_string(source)
        except (jinja2.TemplateSyntaxError, SyntaxError) as error:
            raise InputError(
                f"the chat template has an error on line {error.lineno}: {error}"
            ) from error
        except RecursionError as error:
            raise InputError("the chat template is nested too deeply") from error
        self._line_of = cache(self._template.get_corresponding_lineno)

    def render(self, variables: str, microseconds: int | None) -> tuple[str | None, str]:
        """The text, or nothing and why the template failed."""

        def strftime_now(format: str) -> str:
            if microseconds is None:
                return datetime.now().strftime(format)
            return datetime.fromtimestamp(microseconds / 1e6, UTC).strftime(format)

        context: dict[str, Any] = {"strftime_now": strftime_now, **self._constants}
        try:
            text = self._template.render(context | json.loads(variables))
            text.encode()  # A template can spell a lone surrogate.
        except Exception as error:
            return None, str(error).encode(errors="replace").decode() or type(error).__name__
        return text, ""

    def pieces(self, variables: dict[str, Any]) -> list[tuple[str, int]]:
        """The text at one fixed time, in pieces, each with the line that wrote it."""
        lines_left = MOST_LINES

        def count_line(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal lines_left
            if (lines_left := lines_left - 1) < 0:
                raise jinja2.TemplateError(f"it runs for more than {MOST_LINES:,} steps")
            return count_line

        given = {"strftime_now": datetime(2026, 1, 1).strftime, **self._constants, **variables}
        writer: Any = self._template.root_render_func(self._template.new_context(given))

        tracer = sys.gettrace()
        sys.settrace(
            lambda frame, *_: count_line if "__jinja_template__" in frame.f_globals else None
        )
        try:
            return [(text, self._line_of(writer.gi_frame.f_lineno)) for text in writer]
        except Exception as error:
            raise InputError(str(error) or type(error).__name__) from error
        finally:
            sys.settrace(tracer)
