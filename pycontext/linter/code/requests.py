"""Lays out what one site sends or builds."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import (
    containers,
    filling,
    pieces,
    references,
    routes,
    sdks,
    sites,
    variables,
)
from pycontext.linter.code.callers import call_sites
from pycontext.linter.code.containers import is_list
from pycontext.linter.code.entering import arguments_of
from pycontext.linter.code.frames import Arguments, Function, Instance, Place
from pycontext.linter.code.history import has_history
from pycontext.linter.code.scope import YIELDED
from pycontext.linter.code.sites import Site, Strength
from pycontext.linter.code.statements import statements_on
from pycontext.linter.languages.syntax import Definition, dotted, last_name, name_of
from pycontext.linter.layout import Layout
from pycontext.linter.messages import CONTENT_KEYS, has_messages, opens_with_system, role_of
from pycontext.linter.prompt import Changes, Kind, Origin, ValueCause, has_kind
from pycontext.linter.source import Span
from pycontext.linter.values import (
    Const,
    Literal,
    Map,
    Seq,
    Template,
    Text,
    Thunk,
    Unknown,
    Value,
    for_each_option,
    only_if,
    ready,
    searched,
)
from pycontext.linter.walks import literals_in, walk

SHORTEST_TEMPLATE = 300
MOST_FILLINGS = 8
MESSAGE_KEYS = (
    "history",
    "chat_history",
    "message_history",
    "model_context",
    "conversation_manager",
    *sites.MESSAGE_KEYS,
    "prompt",
    "message",
)
STEP_HOOKS = ("prepare_step", "history_processors", "transform_context", "pre_model_hook")
HOOK_KEYS = {"active_tools": "tools", "llm_input_messages": "messages"}
NESTED_KEYS = ("config", "generation_config", "tool_config", "options")
USES_A_MODEL = regex(
    r"openai|anthropic|langchain|litellm|genai|gemini|bedrock|ollama|llm|ai-sdk|agent|claude|gpt"
    r"|[\"']ai[\"']",
    re.IGNORECASE,
)
MAY_BE_SENT = regex(
    r"prompt|system|messag|msg|history|conversation|turns|instruction|params|payload|body",
    re.IGNORECASE,
)
HOLDS_A_REQUEST = regex(r"(?i)(?:config|params|body)$")
SORTS = regex(r"(?i)\bsort")
WRITES_FOR_A_MODEL = regex(r"(?i)prompt|instruction|descri")
COMPACTS = regex(r"(?i)compact")
ACTS = regex(r"(?i)tool|hook|command")
NO_TEXT = regex(r"(?:^|_)(?:id|role|model|name|type|signal|ctx|key)$")
NAMES_A_SYSTEM_MESSAGE = regex(
    r"(?:(?:build|get|make|create|render|compose|construct|default|base|append)_)?system"
)
Fields = dict[str, Thunk]


class Reading(NamedTuple):
    layout: Layout
    is_open: bool
    """Messages may follow."""
    is_sent: bool = False


def read(site: Site, place: Place) -> Reading | None:
    """None if the site turns out not to be a prompt."""
    if site.strength is Strength.PIECE:
        layout = pieces.read(site.node, place)
        return Reading(layout, True) if layout else None
    return _built(site, place) if site.strength > Strength.REQUEST else _request(site, place)


def _by_word(value: Value, span: Span) -> Fields:
    is_made = isinstance(value, Instance) and value.arguments
    given = is_made.keywords if is_made else containers.merge([value], span).entries
    return {names.words(key): thunk for key, thunk in given.items()}


def _fields(site: Site, place: Place) -> Fields:
    node, span = site.node, place.span(site.node)
    if not isinstance(node, ast.Call):
        return _by_word(place.value(node), span)
    arguments, callee = arguments_of(node, place), dotted(node.func)
    if site.arguments:
        given = dict[str | int, Thunk](
            [*enumerate(arguments.positional), *arguments.named().items()]
        )
        return {part: given[key] for part, key in site.arguments.items() if key in given}
    if arguments.positional and sites.SETS_THE_SYSTEM.search(names.words(callee)):
        return {"system_prompt": ready(Text(_texts_given(node, place)))}
    if callee.endswith(("bind_tools", "bindTools")) and arguments.positional:
        return {"tools": arguments.positional[0], "messages": ready(Unknown("messages", span))}
    if isinstance(node.func, ast.Attribute) and callee.endswith(("invoke", "stream", "batch")):
        chain = place.value(node.func.value)
        if filling.has_template(chain):
            return {"messages": ready(filling.render_with(chain, arguments, place, None))}
    fields = {names.words(key): thunk for key, thunk in arguments.keywords.items()}
    takes_text = _is_sent(site)
    declared = _parameters(node, place) if takes_text and len(node.args) > 1 else []
    if any(map(names.is_history, declared)):
        keys = ("messages" if names.is_history(name) else names.words(name) for name in declared)
        return dict(zip(keys, arguments.positional, strict=False)) | fields
    for thunk, argument in zip(arguments.positional, node.args[:4], strict=False):
        is_plain = isinstance(argument, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        is_plain &= not (isinstance(argument, ast.Call) and "messages" in sites.keys_of(argument))
        if NO_TEXT.search(names.last_word(dotted(argument))):
            continue
        if takes_text and "tool" in last_name(argument).lower():
            fields.setdefault("tools", thunk)
        elif site.strength is Strength.API or not is_plain or MAY_BE_SENT.search(dotted(argument)):
            fields = _with_positional(fields, thunk(), dotted(argument), span, takes_text)
    if callee.endswith(("Agent", "_agent")) and "system" not in fields:
        own = [fields.pop(k)() for k in ("role", "goal", *sites.AGENT_PROMPT_KEYS) if k in fields]
        # LangGraph calls a function that it is given there before each step.
        key = "pre_model_hook" if any(isinstance(one, Function) for one in own) else "system"
        fields = {key: ready(Text(own))} | fields if own else fields
    return fields


def _parameters(call: ast.Call, place: Place) -> list[str]:
    """What the project's own methods of that name call their arguments, if they agree."""
    is_own = isinstance(call.func, ast.Attribute) and not sites.API.search(dotted(call.func))
    methods = references.methods_named(last_name(call.func), place) if is_own else []
    listed = [[given.arg for given in method.node.args.args[1:]] for method in methods]
    fitting = {tuple(one[: len(call.args)]) for one in listed if len(one) >= len(call.args)}
    return list(fitting.pop()) if len(fitting) == 1 else []


def _is_sent(site: Site) -> bool:
    callee = dotted(site.node.func) if isinstance(site.node, ast.Call) else ""
    is_to_a_model = sites.MODEL_METHOD.search(callee) or sites.calls_a_model(callee)
    return site.strength is Strength.API or bool(is_to_a_model) or callee.endswith(".override")


def _texts_given(call: ast.Call, place: Place) -> Iterator[Value]:
    """What a call such as `add_to_system_message(request, text)` adds."""
    for node in call.args[:3]:
        word = names.last_word(dotted(node))
        if not NO_TEXT.search(word) and word not in ("req", "request", "options", "opts"):
            text = place.piece(node)
            if role_of(text) is None and (held := text.get("content") or text.get("text")):
                text = Text(
                    [filling.on_each_use(held, place) if isinstance(held, Function) else held]
                )
            is_record = isinstance(text, Map | Instance) or has_messages(text) or has_history(text)
            if not is_record or role_of(text) == "system":
                yield text


def _with_positional(
    fields: Fields, value: Value, spelt: str, span: Span, takes_text: bool
) -> Fields:
    if takes_text and HOLDS_A_REQUEST.search(spelt):
        value = searched(value, 2)
    if (inner := _by_word(value, span)) and not has_messages(Seq([value])):
        return inner | fields
    if is_list(value) or names.is_history(spelt):
        return {"messages": ready(value)} | fields
    if not takes_text or isinstance(value, Function | Const):
        return fields
    if "system" in spelt.lower():
        return {"system": ready(value)} | fields
    if "prompt" in fields and "system" not in fields:  # Of two texts, the instructions come first.
        return fields | {"system": fields["prompt"], "prompt": ready(value)}
    return {"prompt": ready(value)} | fields


def _request(site: Site, place: Place) -> Reading | None:
    span = place.span(site.node)

    def called(value: Value) -> Value:
        return for_each_option(
            value, lambda v: filling.on_each_use(v, place) if isinstance(v, Function) else v
        )

    fields = _fields(site, place)
    for key in NESTED_KEYS:
        if key in fields:
            fields = _by_word(fields[key](), span) | fields
    fields = _after_hooks(fields, place, span)
    systems = [called(thunk()) for key, thunk in fields.items() if sites.SYSTEM_KEYS.fullmatch(key)]
    messages = {key: fields[key]() for key in MESSAGE_KEYS if key in fields}
    if site.strength is not Strength.API and not _is_for_a_model(
        site, place, fields, systems, messages
    ):
        return None
    # Messages that are only handed on, as to a hook or a log, are not worth the search.
    is_handed_on = not (systems or any(map(has_messages, messages.values())) or _is_sent(site))
    is_handed_on &= not {"model", "tools"} <= fields.keys()
    layout = Layout(None if is_handed_on else place.frame.run.renew)
    for tools in (fields[key] for key in ("tools", "functions") if key in fields):
        layout.add_text(containers.as_list(called(tools())), "tools")
    if "tools" in fields and last_name(site.node) == "override()":
        # A hook's change to the tools holds only on the turns that reach it.
        layout.add_text(only_if(place.ways(place.step.arms), Unknown("tools", span)), "tools")
    for choice in sdks.chosen_by_middleware(fields):
        layout.add_text(choice, "tools")
    for system in systems:
        layout.add_text(system, "system")
    for option in sdks.added_by_options(fields, site.node, place):
        layout.add_messages(option)
    if "previous_response_id" in fields or "conversation" in fields:
        layout.add_messages(Unknown("history", span))
    for key, value in messages.items():
        if _is_one_message(key, value):
            layout.add_text(value, "user")
        else:
            layout.add_messages(value)
    if "cache_control" in fields:
        layout.add_marker_of(Map({"cache_control": fields["cache_control"]}, span), "user")
    is_whole = any(map(has_messages, messages.values()))
    is_whole &= _is_sent(site) or "tool_choice" in fields
    is_open = not messages or (
        not is_whole and all(part.role in ("system", "tools") for part in layout.parts)
    )
    # An agent that is given tools and one message keeps the history itself.
    is_open |= (
        site.strength is not Strength.API
        and "tools" in fields
        and "tool_choice" not in fields
        and not has_kind(layout.parts, Kind.HISTORY)
    )
    hooks = (thunk() for key, thunk in fields.items() if sites.SYSTEM_KEYS.fullmatch(key))
    return Reading(layout, is_open, not is_open or any(isinstance(h, Function) for h in hooks))


def _after_hooks(fields: Fields, place: Place, span: Span) -> Fields:
    """The fields after the functions that an SDK calls before each step."""
    history = fields.get("messages", ready(Unknown("messages", span)))
    count = Unknown("step", span, [ValueCause(Origin.COUNTER, Changes.REQUEST, span)])
    steps = Unknown("steps", span).but(is_grown=True)
    # Some are given the messages, and some a record that holds them.
    held = {"messages": history, "stepNumber": ready(count), "steps": ready(steps)}
    given = Arguments([ready(Unknown("messages", span).but(assigned=held))], {}, span, False)
    hooks = (inner for key in STEP_HOOKS if key in fields for inner in walk(fields[key]()))
    for hook in [hook for hook in hooks if isinstance(hook, Function)]:
        result = place.call(hook, given, cap=Changes.REQUEST)
        key = "system" if isinstance(result, Text | Literal) else "messages"
        new = _by_word(result, span) or {key: ready(result)}
        fields = fields | {"messages": history} | {HOOK_KEYS.get(k, k): v for k, v in new.items()}
    return fields


def _is_one_message(key: str, value: Value) -> bool:
    if key not in ("prompt", "message", "input", "contents") or is_list(value):
        return False
    value = searched(value, 2) if key == "input" else value
    path = value.path if isinstance(value, Unknown) else ""
    return not names.is_history(path) and names.last_word(path) not in ("contents", "items")


def _is_for_a_model(
    site: Site, place: Place, fields: Fields, systems: list[Value], messages: Mapping[str, Value]
) -> bool:
    if (
        last_name(site.node) == "override()"
        or any(map(sites.CLEAR_KEYS.fullmatch, fields))
        or any(map(opens_with_system, messages.values()))
    ):
        return True
    if not systems and not messages:
        return False
    if not {*sites.MODEL_KEYS, *STEP_HOOKS}.isdisjoint(fields) or (
        systems and "messages" in fields
    ):
        return True
    is_named = re.search(r"llm|model|chain|agent|chat|assistant", dotted(site.node).lower())
    return bool(is_named) and place.frame.module.has(USES_A_MODEL, place.frame.module.tree)


def _result(site: Site, place: Place) -> Value:
    frame, span = place.frame, place.span(site.node)
    if isinstance(site.node, Definition) and frame.outer is not None:
        is_method = isinstance(frame.outer.frame.node, ast.ClassDef)
        function = Function(site.node, frame.outer, frame.owner if is_method else None)
        return frame.outer.call(function, Arguments((), {}, span, is_complete=False), cap=place.cap)
    end = place.at(frame.scope.end._replace(node=place.step.node))
    root, *fields = re.split(r"(?<!^self)\.", site.variable)
    holder = ready(Unknown(root, span)) if fields else None
    value = variables.replay(root, end, frame.argument(root, end) or holder)
    return variables.pick_part(value, fields, place, span)


def _built(site: Site, place: Place) -> Reading | None:
    value, layout = _result(site, place), Layout(place.frame.run.renew)
    name = names.words(site.variable or name_of(site.node))
    is_named = any(
        p.search(name) for p in (sites.BUILDER_NAME, sites.HOLDS_SECTIONS)
    ) or sites.is_builder(site.node)
    is_named |= place.frame.module.has(sites.NAMES_A_SYSTEM_TEMPLATE, site.node)
    if sites.lists_tools(site.node):
        if not _is_used_unsorted(site, place):
            return None
        # It is not known when the list is made, so only its order is judged.
        layout.add_text(containers.as_list(value), "tools")
        layout.parts = [
            p for p in layout.parts if any(c.origin is Origin.UNORDERED for c in p.causes)
        ]
        return Reading(layout, True)
    if name == "system" and isinstance(site.node, Definition) and role_of(value) is not None:
        return None  # It makes any system message, also a notice that ends a history.
    if isinstance(value, Map) and (held := value.get("messages")) and opens_with_system(held):
        value = held
    if is_list(value) and opens_with_system(value) and (not is_named or has_messages(value)):
        where = " ".join([name_of(place.frame.node), *place.frame.module.file.path.parts[-2:]])
        if COMPACTS.search(where):
            return None  # It starts a new history, which then stays as it is.
        layout.add_messages(value)
        is_open = all(part.role == "system" for part in layout.parts)
        if is_open and YIELDED in place.frame.scope.events and not is_named and ACTS.search(where):
            return None  # A tool or a hook yields notices, which are added to a history.
        return Reading(layout, is_open, has_kind(layout.parts, Kind.HISTORY) and not site.is_edit)
    if not is_named and any(isinstance(inner, Template) for inner in walk(value)):
        if has_messages(value) or not is_list(value):
            layout.add_messages(value if is_list(value) else Template(lambda _: value))
        return Reading(layout, False)
    if is_named and not has_messages(Seq([value])):
        value = _texts_of(value)
    if isinstance(value, Map | Instance) and not has_messages(Seq([value])):
        return None
    if (role := _role_of_text(value, name, place, is_named=is_named)) is None:
        return None
    if site.variable and isinstance(value, Literal):
        value = _as_filled(value, place) or place.frame.run.templates.within(value)
    layout.add_text(value, role)
    return Reading(layout, role == "system")


def _is_used_unsorted(site: Site, place: Place) -> bool:
    """A function that is named for its tools may be called from outside the project."""
    module = place.frame.module
    calls = call_sites(place.frame.run.project, module, site.node, site.levels[-2].node)
    if not calls:
        return sites.LISTS_TOOLS.search(names.words(name_of(site.node))) is not None
    users = [call for call in calls if not call.module.has(SORTS, call.levels[-1].node)]
    if sites.NAMES_TOOLS.search(names.words(name_of(site.node))):
        return any(WRITES_FOR_A_MODEL.search(name_of(call.levels[-1].node)) for call in users)
    return bool(users)


def _texts_of(result: Value) -> Value:
    """A builder may return its text in a record, or in a tuple with other things."""
    if isinstance(result, Seq):
        return Seq(map(_texts_of, result.items), result.causes)
    record = result.as_map() if isinstance(result, Instance) else None
    if record is None or any(
        key.lower() in CONTENT_KEYS for key in record.entries if key != "parts"
    ):
        return result
    return Text(field for field in record.fields() if isinstance(field, Text | Seq))


def _as_filled(template: Literal, place: Place) -> Value | None:
    """The template with the values that its own file gives it. They count for more than names."""
    module, run = place.frame.module, place.frame.run
    lines = module.lines_with(".format")[:MOST_FILLINGS] if "{" in template.text else []
    for levels, nodes in statements_on(module, lines):
        for node in (n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) == "format"):
            at = routes.place_of(run.top(module), levels, is_anchor=False)
            filled = at.value(node)
            if any(text.span == template.span for text in literals_in(filled)):
                return filled
    return None


def _role_of_text(value: Value, name: str, place: Place, *, is_named: bool) -> str | None:
    """Empty for a prompt of unknown role, and None for text that is not a prompt."""
    if is_named and isinstance(value, Instance) and role_of(value) == "system":
        return "system"
    texts = [literal.text for literal in literals_in(value, into_maps=is_named)]
    if any("add_generation_prompt" in text for text in texts):
        return None  # A model's chat template lays a prompt out, and is none itself.
    speaks = any(names.ADDRESSES_A_MODEL.search(text) for text in texts)
    uses_a_model = place.frame.module.has(USES_A_MODEL, place.frame.module.tree)
    is_decorated = is_named and not sites.BUILDER_NAME.search(name)
    if is_decorated or (is_named and (names.SYSTEM_PROMPT.search(name) or speaks)):
        return "system"
    is_shown = not {"ui", "tui", "components", "views"}.isdisjoint(
        place.frame.module.file.path.parts[-4:]
    )
    if is_named and uses_a_model and not is_shown and NAMES_A_SYSTEM_MESSAGE.match(name):
        return "system"
    is_long = sites.PROMPT_NAME.search(name) and sum(map(len, texts)) >= SHORTEST_TEMPLATE
    return "" if is_long or (speaks and (uses_a_model or "prompt" in name)) else None
