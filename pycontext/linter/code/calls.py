"""Evaluates calls: it follows the project's own functions, and models those of libraries."""

import ast
from collections.abc import Callable
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, volatile
from pycontext.linter.code import (
    callers,
    containers,
    filling,
    functions,
    history,
    imports,
    indirect,
    methods,
    objects,
    opaque,
    references,
    returns,
    sdks,
    sites,
    sources,
    stores,
    variables,
)
from pycontext.linter.code.entering import arguments_of
from pycontext.linter.code.frames import Arguments, Class, Function, Instance, Namespace, Place
from pycontext.linter.code.hints import as_gathered, as_limited, result_named
from pycontext.linter.languages.syntax import (
    SELF,
    dotted,
    expressions,
    key_of,
    last_name,
)
from pycontext.linter.prompt import Origin
from pycontext.linter.values import (
    LENGTH,
    NOTHING,
    Either,
    Lazy,
    Literal,
    Map,
    Text,
    Unknown,
    Value,
    followed,
    for_each_option,
    one_of,
    options_of,
    ready,
    searched,
)

ASKS_OF_A_HISTORY = regex(r"(?:has|contains|needs|uses|mentions)_(?!\w*(?:system|compact|summar))")
RUNS_A_BUILT_COMMAND = regex(r"\bCommand\.new\(\).*\.output$")
READS_A_STORE = regex(r"a?(?:load|fetch|search|query|retrieve|recall)")
GETS_THE_NEWEST = regex(r"(?i)la(?:te)?st_?(?:user|human)_?(?:message|msg|text|input)$")


def evaluate_call(node: ast.Call, place: Place) -> Value:
    memo, key = {} if place.locals else place.frame.memo, (node, place.cap)
    if key not in memo:
        arguments = arguments_of(node, place)
        result = as_limited(_evaluate_call(node, arguments, place), node.func, arguments, place)
        memo[key] = as_gathered(result, last_name(node.func), arguments, place)
    return memo[key]


def _evaluate_call(node: ast.Call, arguments: Arguments, place: Place) -> Value:
    span, spelt = arguments.span, dotted(node.func)
    if (declared := place.frame.run.templates.known.declared(spelt, span)) is not None:
        return Unknown(f"{spelt}()", span, [declared.at_most(place.cap)])
    if sites.calls_a_model(spelt) and not _only_builds(node.func, place):
        return Unknown("", span, [place.cause(Origin.REPLY, node)])
    if _runs_git(node) and (state := sources.of_call("git", arguments, place)) is not None:
        return state
    if RUNS_A_BUILT_COMMAND.search(spelt):
        words = sorted(
            (one for one in expressions(node) if isinstance(one, ast.Constant)),
            key=lambda one: place.span(one)[1:],
        )
        given = Arguments([ready(Text(map(place.value, words)))], {}, span)
        if (state := sources.of_call("sh", given, place)) is not None:
            return state
    if spelt == "require" and isinstance(source := arguments.at(0), Literal):
        return imports.from_script(source.text, "", place, span)
    if (meant := indirect.stands_for(node, spelt, arguments, place)) is not None:
        return meant
    name = names.last_word(spelt)
    if volatile.COUNTS_TOKENS.fullmatch(name):
        return sources.of_call(name, arguments, place) or Unknown(LENGTH, span)
    if ASKS_OF_A_HISTORY.match(name) and any(map(names.is_history, arguments.spellings)):
        return history.test_of_content(place, span)
    if spelt == "any" and history.has_history(_ranged_over(node, place)):
        return history.test_of_content(place, span)
    if GETS_THE_NEWEST.search(spelt) or (
        spelt == "next" and history.ends_with_newest(_ranged_over(node, place), spelt)
    ):
        return history.newest_message(span, place)
    if spelt in ("map", "filter") and place.frame.module.is_python:
        return methods.method(arguments.at(1), spelt, arguments, place)
    is_on_text = spelt == "re.sub" and isinstance(arguments.at(2), Literal | Text)
    if is_on_text and isinstance(pattern := arguments.at(0), Literal):
        slot = ready(pattern.but(text=pattern.text.replace("\\", "")))
        given = arguments._replace(positional=[slot, *arguments.positional[1:2]])
        return methods.method(arguments.at(2), "replace", given, place)
    if (known := sdks.sdk_value(spelt, arguments, place)) is not None:
        return known
    if (rendered := filling.named_template(node, arguments, place)) is not None:
        return rendered
    if not isinstance(node.func, ast.Attribute):
        return call(place.value(node.func), arguments, place)
    name, owner = node.func.attr, place.frame.owner
    key = str(key_of(node.args[0])) if name == "get" and node.args else ""
    if key and (kept := stores.of_key(dotted(node.func.value), key, place, span)) is not None:
        return kept
    if dotted(node.func.value) in ("super", "super()") and owner is not None:
        member = objects.class_member(objects.lineage(owner)[1:], name, place.cap)
        if not isinstance(member, Function):
            return call(Unknown(f"super.{name}", span), arguments, place)
        return call(member.but(receiver=variables.look_up(SELF, place, span)), arguments, place)
    subject = place.value(node.func.value)
    if READS_A_STORE.match(name):
        subject = containers.as_object(subject)
    if methods.NEEDS_ITS_SUBJECT.fullmatch(name):
        subject = searched(subject)
    objects_with_fields = Instance | Class | Namespace | Unknown | Map
    if not any(isinstance(option, objects_with_fields) for option in options_of(subject)):
        return methods.method(subject, name, arguments, place)
    return for_each_option(subject, lambda option: _method(option, name, spelt, arguments, place))


def _only_builds(callee: ast.expr, place: Place) -> bool:
    """Such as `agent.generate_system_prompt` or `LlmContext.create`, whose names are misleading."""
    if sites.BUILDER_NAME.search(names.last_word(dotted(callee))):
        return True
    match callee:
        case ast.Attribute(value=ast.Name() as owner, attr="create") if owner.id[0].isupper():
            return isinstance(place.value(owner), Class)
    return False


def _runs_git(call: ast.Call) -> bool:
    match call.args:
        case [
            ast.Constant(value=str() as word)
            | ast.List(elts=[ast.Constant(value=str() as word), *_]),
            *_,
        ]:
            return word.partition(" ")[0] == "git"
    return False


def _ranged_over(call: ast.Call, place: Place) -> Value:
    match call.args:
        case [ast.GeneratorExp(generators=[loop, *_]), *_]:
            return place.value(loop.iter)
    return NOTHING


@followed
def call(callee: Value, arguments: Arguments, place: Place, spelt: str = "") -> Value:
    match callee:
        case Either():
            return for_each_option(callee, lambda option: call(option, arguments, place, spelt))
        case Function():
            return returns.of_call(callee, spelt, arguments.after(callee.bound), place)
        case Class() if (message := opaque.as_message(arguments)) is not None:
            return message
        case Class():
            return Instance(callee, arguments, place.cap).but(path=callee.node.name)
        case Unknown(is_document=True):
            return filling.render_with(callee, arguments, place, None)
        case Unknown(path=path):
            known = sdks.sdk_value(path, arguments, place) or sources.of_call(
                path, arguments, place
            )
            return known or result_named(functions.function(path, arguments, place), path, place)
        case _ if filling.has_template(callee):
            return filling.render_with(callee, arguments, place, None)
    return callee if isinstance(callee, Literal) else Unknown("", arguments.span)


@followed
def _method(subject: Value, name: str, spelt: str, arguments: Arguments, place: Place) -> Value:
    span = arguments.span
    if (
        isinstance(subject, Instance)
        and name in objects.DUMPS
        and not objects.class_member(objects.lineage(subject.kind), name, place.cap)
    ):
        return objects.as_record(subject, place, span)
    is_package = imports.is_package(subject, place)

    def called(callee: Value) -> Value:
        return call(callee, arguments, place, spelt)

    if isinstance(subject, Instance | Class | Namespace) or is_package or subject.get(name):
        callee = place.field(subject, name, span)
        if objects.is_also_a_field(subject, name):
            # With an argument, it is a builder's setter.
            given = {**getattr(subject, "assigned", {}), name: partial(arguments.at, 0)}
            return subject.but(assigned=given) if arguments.positional else callee
        result = called(callee)
        if isinstance(callee, Unknown) and not is_package:
            return _or_own(result, subject, name, called, place)
        if isinstance(subject, Instance) and isinstance(result, Instance):
            is_chained = result.arguments is subject.arguments and result.kind is subject.kind
            return subject.after(name, arguments, place) if is_chained else result
        return result
    if isinstance(subject, Map) and subject.kind.endswith("DateTimeFormat"):
        return methods.formatted_by_intl(subject, name, arguments, place)
    if isinstance(subject, Map) and subject.kind:
        subject = Unknown(f"{subject.kind}()", span)
    if isinstance(subject, Unknown) and all(
        c.is_guess or c.origin is Origin.STATE for c in subject.changing
    ):
        for path in dict.fromkeys((f"{subject.path}.{name}", spelt)):
            if (value := sources.of_call(path, arguments, place)) is not None:
                return value
    result = result_named(methods.method(subject, name, arguments, place), spelt, place)
    is_foreign = not isinstance(subject, Unknown) or subject.is_import
    return result if is_foreign else _or_own(result, subject, name, called, place)


def _or_own(
    result: Value, subject: Value, name: str, called: Callable[[Value], Value], place: Place
) -> Value:
    """A method that was not found is a subclass's, or any of the project's with so rare a name."""

    def own() -> Value:
        found = objects.in_subclasses(subject, name) if isinstance(subject, Instance) else []
        if not found and callers.is_telling(place.frame.run.project, place.frame.module, name):
            found = references.methods_named(name, place)
        return called(one_of(found)) if found else result

    is_open = isinstance(subject, Instance) or not callers.is_of_libraries(name)
    return result.but(deeper=Lazy(own)) if is_open and isinstance(result, Unknown) else result
