"""The prompts that a file sends or builds."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pycontext.linter import names
from pycontext.linter.code import library, objects, sites, variables
from pycontext.linter.code.evaluator import Evaluator
from pycontext.linter.code.frames import Arguments, Class, Function, Instance, Place
from pycontext.linter.code.modules import Module, Project
from pycontext.linter.code.mutations import is_list
from pycontext.linter.code.scope import Scope
from pycontext.linter.code.sites import Level, Site, Strength
from pycontext.linter.code.syntax import Definition, dotted, name_of
from pycontext.linter.layout import Layout, has_messages, opens_with_system
from pycontext.linter.prompt import Changes, Prompt
from pycontext.linter.templates.dialects import Templates
from pycontext.linter.values import (
    Literal,
    Map,
    Seq,
    Template,
    Thunk,
    Unknown,
    Value,
    for_each_option,
    ready,
    walk,
)

NODES_FOR_TOOLS = 300
NODES_OF_A_WRAPPER = 100
SHORTEST_TEMPLATE = 300
NEAR_LINES = 30
MOST_CALLERS = 12
DEEPEST_CALLER = 2
USES_A_MODEL = re.compile(
    r"openai|anthropic|langchain|litellm|genai|gemini|bedrock|ollama|llm|ai-sdk|agent|claude|gpt|[\"']ai[\"']",
    re.IGNORECASE,
)
MAY_CHANGE = re.compile(
    r"now\(|today\(|new Date\(\)|time\(\)|uuid|random|\[-\w|slice\(-|listdir|search\(",
    re.IGNORECASE,
)
MAY_CHANGE_WORDS = ("now(", "today(", "new date()", "uuid", "random", "[-", "slice(-", "listdir")
NAMES_A_SYSTEM_MESSAGE = re.compile(
    r"(?:(?:build|get|make|create|render|compose|construct|default|base)_)?system"
)
MAY_BE_SENT = re.compile(
    r"prompt|system|messag|msg|history|conversation|turns|instruction|params|payload|body",
    re.IGNORECASE,
)
HISTORY_KEYS = ("history", "chat_history", "message_history")
NESTED_KEYS = ("config", "generation_config", "tool_config", "options")


Reading = tuple[Layout, bool]


class CodePrompts:
    def __init__(self, project: Project, templates: Templates, sinks: sites.Sinks) -> None:
        self._project = project
        self._templates = templates
        self._sinks = sinks

    def of(self, module: Module) -> Iterator[Prompt]:
        visited: set[ast.AST] = set()
        covered: set[tuple[object, int]] = set()
        numbers: Counter[str] = Counter()
        found = self._sites(module)
        routes = [
            (site, self._routes(module, site, visited))
            for site in found
            if site.strength is Strength.API
        ]
        routes += [(site, iter([route])) for site, route in self._forwarded(module, visited)]
        routes += [
            (site, self._routes(module, site, visited))
            for site in found
            if site.strength is not Strength.API
        ]
        for site, prompts in routes:
            was_reached = site.node in visited and not isinstance(site.node, ast.Call)
            for layout, is_open in prompts:
                lines = {(part.span.file.path, part.span.line) for part in layout.parts}
                if not lines or (was_reached and lines & covered):
                    continue
                covered |= lines
                name = ".".join(
                    filter(None, [*(name_of(level.node) for level in site.levels), site.variable])
                )
                numbers[name] += 1
                yield layout.prompt(f"{name}#{numbers[name]}", is_open=is_open)

    def _sites(self, module: Module) -> list[Site]:
        if module.sites is None:
            module.sites = sites.find_sites(module, self._sinks)
        return module.sites

    def _routes(
        self, module: Module, site: Site, visited: set[ast.AST], calls: Sequence[Site] = ()
    ) -> Iterator[Reading]:
        """Through each caller in the file, while the prompt depends on arguments."""
        run = Evaluator(self._project, self._templates, visited)
        place = _through(run, module, calls, site) if calls else _place_of(run, module, site)
        reading = place and _Reader(site, place).read()
        if reading is None:
            return
        further: list[Reading] = []
        if (
            reading[0].has_arguments
            and site.strength <= Strength.REQUEST
            and len(calls) < DEEPEST_CALLER
        ):
            is_cheap = run.nodes_used < NODES_OF_A_WRAPPER
            for call in self._callers(module, (calls[0] if calls else site).levels):
                if is_cheap or module.has(MAY_CHANGE, call.levels[-1].node):
                    further += self._routes(module, site, visited, [call, *calls])
        yield from further or [reading]

    def _callers(self, module: Module, levels: tuple[Level, ...]) -> list[Site]:
        functions = (level.node for level in reversed(levels) if isinstance(level.node, Definition))
        name = next(filter(None, map(name_of, functions)), "__init__")
        lines = [] if name == "__init__" else module.lines_with_words([f"{name.lower()}("])
        return [
            Site(Strength.API, above, node)
            for above, nodes in sites.statements_on(module, lines[: 2 * MOST_CALLERS])
            for node in nodes
            if isinstance(node, ast.Call)
            and dotted(node.func).rpartition(".")[2] == name
            and above[-1].node is not levels[-1].node
        ][:MOST_CALLERS]

    def _forwarded(self, module: Module, visited: set[ast.AST]) -> Iterator[tuple[Site, Reading]]:
        """Through the project's own wrapper in another file, from functions with a volatile call."""
        if not module.lines_with_words(
            ("llm", "openai", "anthropic", "claude", "chat", "prompt", "you are")
        ):
            return
        changing = module.lines_with_words(MAY_CHANGE_WORDS)
        near = sorted({line + step for line in changing for step in range(-5, NEAR_LINES)})
        lines = [
            line
            for line in near
            if 0 < line <= len(module.file.lines)
            and CALLS_WRAPPER.search(module.file.lines[line - 1])
        ]
        for levels, nodes in sites.statements_on(module, lines):
            scope = module.scope_of(levels[-1].node)
            for node in nodes:
                if isinstance(node, ast.Call) and WRAPPER.search(dotted(node.func)):
                    given = (*node.args, *(each.value for each in node.keywords))
                    if any(_is_built(each, scope) for each in given):
                        yield from self._into_wrapper(
                            module, Site(Strength.API, levels, node), visited
                        )

    def _into_wrapper(
        self, module: Module, call: Site, visited: set[ast.AST]
    ) -> Iterator[tuple[Site, tuple[Layout, bool]]]:
        assert isinstance(call.node, ast.Call)
        callee = _place_of(Evaluator(self._project, self._templates, set()), module, call).value(
            call.node.func
        )
        if not isinstance(callee, Function) or (home := callee.outer.frame.module) is module:
            return
        for site in self._sites(home):
            if site.strength <= Strength.REQUEST and any(
                level.node is callee.node for level in site.levels
            ):
                place = _through(
                    Evaluator(self._project, self._templates, visited), module, [call], site
                )
                if place is not None and (found := _Reader(site, place).read()) is not None:
                    yield call, found


WRAPPER = re.compile(
    r"(?:^|[._])a?(?:ask|chat|complet|generat|call|send|invoke|run|query|llm|respond|reply|answer|stream|infer|predict|prompt)\w*$|(?i:llm|model|claude|gpt)\w*$"
)


CALLS_WRAPPER = re.compile(
    r"(?:ask|chat|complet|generat|call|send|invoke|run|query|llm|respond|reply|answer|stream|infer"
    r"|predict|rompt|odel|LLM|laude|gpt)\w*\("
)


def _is_built(node: ast.AST, scope: Scope | None) -> bool:
    """Whether it is text or a list that this function puts together."""
    if isinstance(node, ast.Name) and scope is not None:
        return any(
            _is_built(event.node, None) for event in scope.events.get(node.id, ()) if event.replaces
        )
    if isinstance(node, ast.Dict):
        return any(_is_built(each, scope) for each in node.values)
    if isinstance(node, ast.Call):
        return dotted(node.func).endswith(
            (".join", ".format", ".slice", "dedent", ".strip", ".render", ".replace")
        )
    is_cut = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)
    return is_cut or isinstance(node, ast.JoinedStr | ast.BinOp | ast.List)


def _descend(place: Place, levels: Sequence[Level]) -> Place:
    """From a place in one level to the last, through functions whose callers are not known."""
    run = place.frame.run
    for level in levels:
        frame, step = place.frame, place.step
        is_statement = step.node is level.node or getattr(step.node, "value", None) is level.node
        if isinstance(level.node, ast.ClassDef):
            kind = Class(level.node, place.at(frame.scope.end))
            place = Place(
                kind.frame,
                level.step,
                Changes.PROCESS if frame.module.is_python else Changes.CONVERSATION,
            )
            continue
        assert isinstance(level.node, Definition)
        is_kept = not isinstance(frame.node, Definition) or (
            is_statement and _is_returned(level.node, place)
        )
        outer = place.at(frame.scope.end).capped(Changes.CONVERSATION) if is_kept else place
        if not is_kept:
            frame.anchor = step
            outer = place.at(frame.scope.end) if step.node is level.node else place
        owner = (
            frame.owner
            if isinstance(frame.node, ast.ClassDef) and step.node is level.node
            else None
        )
        is_start = name_of(level.node) in objects.INITIALISERS
        cap = Changes.CONVERSATION if is_start else Changes.REQUEST
        place = run.enter(Function(level.node, outer, owner), None, cap).at(level.step)
    return place


def _is_returned(function: ast.AST, place: Place) -> bool:
    """A function that outlives the one that made it sees the same outer values on every call."""
    for step in place.frame.scope.returns:
        value = getattr(step.node, "value", None)
        for each in (value, *getattr(value, "values", ())):
            if each is function or (isinstance(each, ast.Name) and each.id == name_of(function)):
                return True
    return False


def _place_of(run: Evaluator, module: Module, site: Site) -> Place:
    top = run.top(module).at(site.levels[0].step)
    place = _descend(top, site.levels[1:])
    if site.strength <= Strength.REQUEST:
        place.frame.anchor = place.step
        run.senders[place.frame.node] = place.frame
    if len(site.levels) == 1 and (
        site.strength is Strength.API
        or (isinstance(site.node, ast.Call) and sites.MODEL_METHOD.search(dotted(site.node.func)))
    ):
        return place._replace(cap=Changes.REQUEST)  # A script sends its prompt once in each run.
    if (
        name_of(place.frame.node) == "main"
        and site.strength is not Strength.API
        and not place.step.loops
    ):
        return place.capped(Changes.CONVERSATION)
    return place


def _through(run: Evaluator, module: Module, calls: Sequence[Site], site: Site) -> Place | None:
    place = _place_of(run, module, calls[0])
    for call, target in zip(calls, [*calls[1:], site], strict=True):
        assert isinstance(call.node, ast.Call)
        callee = place.value(call.node.func)
        nodes = [level.node for level in target.levels]
        if not isinstance(callee, Function) or callee.node not in nodes:
            return None
        if (
            isinstance(receiver := callee.receiver, Instance)
            and receiver.cap > Changes.CONVERSATION
        ):
            callee.receiver = Instance(
                receiver.kind, receiver.path, receiver.arguments, Changes.CONVERSATION
            )
        inside = run.enter(callee, run.arguments_of(call.node, place), Changes.REQUEST)
        inside.frame.caller = place
        index = nodes.index(callee.node)
        place = _descend(inside.at(target.levels[index].step), target.levels[index + 1 :])
        place.frame.anchor = place.step
        run.senders[place.frame.node] = place.frame
    return place


class _Reader:
    """Lays out one site. The flag that comes with the layout says that messages may follow."""

    def __init__(self, site: Site, place: Place) -> None:
        self._site = site
        self._place = place
        self._layout = Layout()
        self._span = place.span(site.node)

    def read(self) -> tuple[Layout, bool] | None:
        is_open = self._built() if self._site.strength > Strength.REQUEST else self._request()
        return None if is_open is None else (self._layout, is_open)

    def _called(self, value: Value) -> Value:
        """An SDK calls a function that it is given for a prompt on every request."""

        def call(option: Value) -> Value:
            if not isinstance(option, Function):
                return option
            arguments = Arguments((), {}, self._span, is_complete=False)
            return self._place.frame.run.call(
                option, arguments, self._place._replace(cap=Changes.REQUEST)
            )

        return for_each_option(value, call)

    def _fields(self) -> dict[str, Thunk]:
        node, place = self._site.node, self._place
        run = place.frame.run
        assert isinstance(run, Evaluator)
        if not isinstance(node, ast.Call):
            return _by_word(place.value(node), self._span)
        arguments = run.arguments_of(node, place)
        callee = dotted(node.func)
        if callee.endswith(("bind_tools", "bindTools")) and arguments.positional:
            return {
                "tools": arguments.positional[0],
                "messages": ready(Unknown("messages", self._span)),
            }
        if isinstance(node.func, ast.Attribute) and node.func.attr.endswith(
            ("invoke", "stream", "batch")
        ):
            chain = place.value(node.func.value)
            if library.has_template(chain):
                return {"messages": ready(library.rendered(chain, arguments, place, None))}
        fields = {names.words(key): thunk for key, thunk in arguments.keywords.items()}
        if self._site.arguments:
            given = {**dict(enumerate(arguments.positional)), **arguments.named()}
            return {part: given[key] for part, key in self._site.arguments.items() if key in given}
        for thunk, given in list(zip(arguments.positional, node.args, strict=True))[:4]:
            is_built_here = isinstance(
                given, ast.List | ast.BinOp | ast.JoinedStr | ast.Dict | ast.Constant
            )
            if not (
                is_built_here
                or self._site.strength is Strength.API
                or MAY_BE_SENT.search(dotted(given))
            ):
                continue
            value = thunk()
            if (inner := _by_word(value, self._span)) and not has_messages(Seq([value])):
                fields = inner | fields
            elif is_list(value) or names.is_history(dotted(given)):
                fields.setdefault("messages", thunk)
            elif self._site.strength is Strength.API or sites.MODEL_METHOD.search(callee):
                is_system = "system" in dotted(given).lower() or (
                    "prompt" in fields and "system" not in fields
                )
                if is_system and "prompt" in fields:
                    fields["system"], fields["prompt"] = fields["prompt"], thunk
                else:
                    fields.setdefault("system" if is_system else "prompt", thunk)
        if "prompt" in fields and re.search(r"Agent$|_agent$", callee) and "system" not in fields:
            fields["system"] = fields.pop("prompt")
        return fields

    def _request(self) -> bool | None:
        fields = self._fields()
        for key in NESTED_KEYS:
            if key in fields:
                fields = _by_word(fields[key](), self._span) | fields
        systems = [
            self._called(thunk())
            for key, thunk in fields.items()
            if sites.SYSTEM_KEYS.fullmatch(key)
        ]
        keys = (*HISTORY_KEYS, *sites.MESSAGE_KEYS, "prompt", "message")
        messages = {key: fields[key]() for key in keys if key in fields}
        if self._site.strength is not Strength.API and not self._is_for_a_model(
            fields, systems, messages
        ):
            return None
        layout, run = self._layout, self._place.frame.run
        for key in ("tools", "functions"):
            if key in fields:
                run.nodes_left, left = NODES_FOR_TOOLS, run.nodes_left
                layout.add_text(library.listed(self._called(fields[key]())), "tools")
                run.nodes_left = max(left, NODES_FOR_TOOLS)
        for system in systems:
            layout.add_text(system, "system")
        if "previous_response_id" in fields or "conversation" in fields:
            layout.add_messages(Unknown("history", self._span))
        for key, value in messages.items():
            is_text = key in ("prompt", "message", "input", "contents") and not is_list(value)
            if is_text and not (
                isinstance(value, Unknown)
                and (
                    names.is_history(value.path)
                    or (key == "contents" and not value.causes and "content" in value.path)
                )
            ):
                layout.add_text(value, "user")
            else:
                layout.add_messages(value)
        layout.add_marker_of(
            Map(
                {key: thunk for key, thunk in fields.items() if key == "cache_control"}, self._span
            ),
            "user",
        )
        return not messages or all(part.role in ("system", "tools") for part in layout.parts)

    def _is_for_a_model(
        self, fields: Mapping[str, Thunk], systems: list[Value], messages: Mapping[str, Value]
    ) -> bool:
        if any(map(sites.CLEAR_KEYS.fullmatch, fields)) or any(
            opens_with_system(each) for each in messages.values()
        ):
            return True
        is_named = not sites.MODEL_KEYS.isdisjoint(fields) or (
            bool(systems) and "messages" in fields
        )
        callee = dotted(self._site.node).lower()
        is_model = re.search(
            r"llm|model|chain|agent|chat|assistant", callee
        ) and USES_A_MODEL.search(self._place.frame.module.file.text)
        return bool(is_named or is_model) and bool(systems or messages)

    def _built(self) -> bool | None:
        site, place = self._site, self._place
        run = place.frame.run
        if site.strength is Strength.RESULT:
            assert isinstance(site.node, Definition) and place.frame.outer is not None
            function = Function(
                site.node,
                place.frame.outer,
                place.frame.owner
                if isinstance(place.frame.outer.frame.node, ast.ClassDef)
                else None,
            )
            value = run.call(
                function,
                Arguments((), {}, self._span, is_complete=False),
                place.frame.outer._replace(cap=place.cap),
            )
            name, is_named = name_of(site.node), sites.is_builder(site.node)
        else:
            end = place.step._replace(order=place.frame.scope.end.order, loops=())
            root, *fields = re.split(r"(?<!^self)\.", site.variable)
            value = variables.replayed(root, place.at(end), place.frame.arguments.get(root))
            value = variables.picked(value, fields, place, self._span)
            name = site.variable
            is_named = sites.BUILDER_NAME.search(names.words(name)) is not None
        if is_list(value) and opens_with_system(value):
            self._layout.add_messages(value)
            return all(part.role == "system" for part in self._layout.parts)
        if not is_named and any(isinstance(each, Template) for each in walk(value)):
            if is_list(value) and has_messages(value):
                self._layout.add_messages(value)
            elif not is_list(value):
                self._layout.add_text(value, "")
            return False
        texts = [
            inner.text for inner in walk(value, into_maps=is_named) if isinstance(inner, Literal)
        ]
        speaks = any(names.ADDRESSES_A_MODEL.search(text) for text in texts)
        is_clear = names.SYSTEM_PROMPT.search(names.words(name)) is not None or (
            is_named and not sites.BUILDER_NAME.search(names.words(name))
        )
        uses_a_model = USES_A_MODEL.search(place.frame.module.file.text) is not None
        is_system = is_clear or (
            is_named
            and (
                speaks
                or (uses_a_model and NAMES_A_SYSTEM_MESSAGE.match(names.words(name)) is not None)
            )
        )
        if isinstance(value, Map | Instance) and not has_messages(Seq([value])):
            return None
        is_long = (
            sites.PROMPT_NAME.search(names.words(name))
            and sum(map(len, texts)) >= SHORTEST_TEMPLATE
        )
        if (
            not is_system
            and not is_long
            and not (speaks and (uses_a_model or "prompt" in name.lower()))
        ):
            return None
        if site.variable and isinstance(value, Literal):
            value = run.templates.within(value)
        self._layout.add_text(value, "system" if is_system else "")
        return is_system


def _by_word(value: Value, span: object) -> dict[str, Thunk]:
    merged = library.merged([value], Arguments((), {}, span))  # type: ignore[arg-type]
    given = (
        value.arguments.keywords
        if isinstance(value, Instance) and value.arguments
        else merged.entries
    )
    return {names.words(key): thunk for key, thunk in given.items()}
