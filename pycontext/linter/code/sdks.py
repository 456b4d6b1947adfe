"""The SDKs' messages and templates. They are recognised by name, whoever defines them."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import filling, history
from pycontext.linter.code.containers import is_list
from pycontext.linter.code.frames import Arguments, Place
from pycontext.linter.messages import ROLES, role_of
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.templates.dialects import Dialect
from pycontext.linter.values import Const, Lazy, Literal, Map, Seq, Thunk, Unknown, Value, ready
from pycontext.linter.walks import rewrite, walk

MESSAGE = regex(
    r"(?:^|_)(system|developer|human|user|ai|assistant|tool)_(?:message|prompt_part|content)(?:_param|_args_default_content)?$"
    r"|messages?_(?:from_)?(system|user|assistant)(?:_message)?$"
)
MESSAGE_TEMPLATE = regex(r"(system|human|ai)_message_prompt_template(?:_from_template)?$")
PROMPT_TEMPLATE = regex(r"prompt_template(?:_from_(?:messages|template))?$")
WINDOW = regex(
    r"(?:^|_)(?:trim_messages|take_right|get_last_n_messages|buffer_window_memory"
    r"|buffered_chat_completion_context|sliding_window_conversation_manager)$"
)
PRUNES_BY_AGE = regex(r"before-last-\w+-messages|toolCalls: .before-last")
OF_A_CLASS = regex(r"(?:^|\.)[A-Z]\w*(?:\.default\(\))?(?:\.\w+)?$")
PICKS_TOOLS = "ToolSelectorMiddleware"
AGNO_SWITCHES = (
    "add_datetime_to_context",
    "add_datetime_to_instructions",
    "add_history_to_context",
    "add_history_to_messages",
)
DIALECTS: dict[str, Dialect] = {"jinja2": "jinja", "mustache": "handlebars"}


@lru_cache(maxsize=8192)
def _may_be_of_an_sdk(path: str) -> bool:
    return bool(WINDOW.search(names.words(path)) or re.search("Message|Prompt|Content", path))


def sdk_value(path: str, arguments: Arguments, place: Place) -> Value | None:
    if not _may_be_of_an_sdk(path):
        return None
    name, span = names.words(path), arguments.span
    if WINDOW.search(name) and arguments.text("strategy") in ("", "last"):
        subject = arguments.at(0, "messages")
        if not is_list(subject) and not isinstance(subject, Unknown):
            subject = Unknown("history", span)
        if OF_A_CLASS.search(path):  # It cuts on each call, wherever it is made.
            place = place._replace(cap=Changes.REQUEST)
        return history.newest(subject, Unknown("", span), place, span)
    if path.endswith("pruneMessages") and place.frame.module.has(PRUNES_BY_AGE, place.step.node):
        return history.mark_edited(
            arguments.main("messages"), place, place.step.node, is_guess=True
        )
    if not OF_A_CLASS.search(path):
        return None
    if found := MESSAGE.search(name):
        return _message(
            found[1] or found[2], Lazy(lambda: arguments.main("content", "parts")), arguments
        )
    if found := MESSAGE_TEMPLATE.search(name):
        content = Lazy(lambda: _template(arguments.main("template", "prompt"), arguments, place))
        return _message(found[1], content, arguments)
    if name.endswith("messages_placeholder"):
        variable = arguments.main("variable_name", "variableName")
        slot = Literal(f"{{{variable.text if isinstance(variable, Literal) else 'history'}}}", span)
        return Seq([Literal("placeholder", span), _template(slot, arguments, place)])
    return _prompt_template(arguments, place) if PROMPT_TEMPLATE.search(name) else None


def _message(role: str, content: Thunk, arguments: Arguments) -> Map:
    label = Literal(ROLES.get(role, role), arguments.span)
    return Map({**arguments.named(), "role": ready(label), "content": content}, arguments.span)


def _template(text: Value, arguments: Arguments, place: Place) -> Value:
    dialect = DIALECTS.get(arguments.text("template_format"), "braces")
    parsed = place.frame.run.templates.within(text, dialect)
    named = arguments.named()
    given = named.get("partial_variables") or named.get("partialVariables")
    partials = given and given()
    return filling.fill(parsed, partials.entries, place) if isinstance(partials, Map) else parsed


def _prompt_template(arguments: Arguments, place: Place) -> Value:
    """A LangChain prompt template. Only its (role, text) pairs are parsed as templates."""

    def parse(value: Value) -> Value:
        if not isinstance(value, Seq) or role_of(value) is None:
            return value
        return Seq([value.items[0], _template(value.items[1], arguments, place)])

    content = arguments.main("messages", "template")
    return rewrite(content, parse) if is_list(content) else _template(content, arguments, place)


def chosen_by_middleware(fields: Mapping[str, Thunk]) -> Iterator[Value]:
    """The tools that LangChain's selector picks, with a model, for each request."""
    for layer in walk(fields["middleware"]()) if "middleware" in fields else ():
        if isinstance(layer, Map | Unknown) and PICKS_TOOLS in getattr(
            layer, "kind", getattr(layer, "path", "")
        ):
            cause = ValueCause(Origin.SELECTION, Changes.REQUEST, layer.span, is_occasional=True)
            yield Unknown("tools", layer.span, [cause])


def added_by_options(fields: Mapping[str, Thunk], call: ast.AST, place: Place) -> Iterator[Value]:
    """The messages that Agno adds on each run: the time in the system prompt, and a window."""
    spans = {keyword.arg: place.span(keyword) for keyword in getattr(call, "keywords", ())}
    switched_on = [
        key
        for key in AGNO_SWITCHES
        if key in spans and isinstance(flag := fields[key](), Const) and flag.value
    ]
    for key in switched_on:
        if "datetime" in key:
            now = Unknown("", spans[key], [ValueCause(Origin.CLOCK, Changes.REQUEST, spans[key])])
            system = ready(Literal("system", spans[key]))
            yield Map({"role": system, "content": ready(now)}, spans[key])
        else:
            span = spans.get("num_history_runs", spans[key])
            yield Unknown("history", span, [ValueCause(Origin.WINDOW, Changes.REQUEST, span)])
