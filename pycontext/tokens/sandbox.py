"""Chat templates in jinja2, set up as transformers does. The core's renderer falls back on it."""

import json
from datetime import UTC, datetime
from functools import cache
from typing import Any, NoReturn

import jinja2
import jinja2.compiler
import jinja2.ext
import jinja2.parser
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pycontext.base.errors import InputError


class _WithoutFolding(jinja2.compiler.CodeGenerator):
    """Compiling must not run any of the template, since that is not confined."""

    def _output_child_to_const(self, node: nodes.Expr, frame: Any, finalize: Any) -> str:
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible
        return super()._output_child_to_const(node, frame, finalize)

    def visit_EvalContextModifier(self, node: Any, frame: Any) -> None:  # noqa: N802
        if not all(isinstance(option.value, nodes.Const) for option in node.options):
            self.fail("autoescape takes only true or false", node.lineno)
        super().visit_EvalContextModifier(node, frame)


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
    """Render only through `confinement`."""

    def __init__(self, source: str, constants: dict[str, str]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=[_GenerationTag, "jinja2.ext.loopcontrols"],
        )
        environment.code_generator_class = _WithoutFolding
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

    def render(self, variables: str, microseconds: int | None) -> str:
        def strftime_now(format: str) -> str:
            if microseconds is None:
                return datetime.now().strftime(format)
            return datetime.fromtimestamp(microseconds / 1e6, UTC).strftime(format)

        context: dict[str, Any] = {"strftime_now": strftime_now, **self._constants}
        text = self._template.render(context | json.loads(variables))
        text.encode()  # A template can spell a lone surrogate.
        return text

    def pieces(self, variables: dict[str, Any]) -> list[tuple[str, int]]:
        given = {"strftime_now": datetime(2026, 1, 1).strftime, **self._constants, **variables}
        writer: Any = self._template.root_render_func(self._template.new_context(given))
        return [(text, self._line_of(writer.gi_frame.f_lineno)) for text in writer]
