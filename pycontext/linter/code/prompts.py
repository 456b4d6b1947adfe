"""The prompts that a file sends or builds."""

import ast
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pycontext.base.lazy_regex import regex
from pycontext.linter.code import requests, routes, sites
from pycontext.linter.code.evaluator import MOST_NODES, Evaluator
from pycontext.linter.code.frames import Place
from pycontext.linter.code.index import A_TEST
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project
from pycontext.linter.code.sites import Site, Strength
from pycontext.linter.languages.syntax import dotted, name_of
from pycontext.linter.prompt import Changes, Prompt
from pycontext.linter.settings import Sinks
from pycontext.linter.settling import by_caller, settled
from pycontext.linter.templates.dialects import Templates

Line = tuple[Path, int]
ONLY_RECORDS = regex(r"(?i)(?:logger|logging|telemetry|tracing)(?:/\w+)?\.\w+$")


class CodePrompts:
    def __init__(self, project: Project, templates: Templates, sinks: Sinks) -> None:
        self._project = project
        self._templates = templates
        self._sinks = sinks

    def of(self, module: Module) -> Iterator[Prompt]:
        """The module's prompts. Text that is part of a sent prompt is not listed on its own."""
        reached: set[Line] = set()
        run = Evaluator(self._project, self._templates, reached)
        covered: set[Line] = set()
        numbers: Counter[str] = Counter()
        if A_TEST.fullmatch(module.file.path.name) or ONLY_RECORDS.search(str(module.file.path)):
            return
        for site in sites.find_sites(self._project, module, self._sinks):
            if run.nodes_left < 0:  # What it has noted may be cut short.
                run = Evaluator(self._project, self._templates, reached)
            span = module.span_of(site.node)
            run.nodes_left, was_reached = MOST_NODES, span.file_and_line in reached
            is_request = site.strength <= Strength.REQUEST and isinstance(site.node, ast.Call)
            if (reading := requests.read(site, _place_of(site, run.top(module)))) is None:
                continue
            lines = {part.span.file_and_line for part in reading.layout.parts}
            if lines and (is_request or not (was_reached and lines & covered)):
                covered |= lines
                names = [*(name_of(level.node) for level in site.levels), site.variable]
                for own in by_caller(reading.layout.parts):
                    parts = settled(own, is_open=reading.is_open)
                    numbers[name := ".".join(filter(None, names))] += 1
                    yield Prompt(
                        parts,
                        reading.is_open,
                        f"{name}#{numbers[name]}",
                        span,
                        reading.is_sent,
                        is_request or reading.is_sent,
                    )


def _place_of(site: Site, top: Place) -> Place:
    place = routes.place_of(top, site.levels, is_anchor=site.strength <= Strength.REQUEST)
    callee = dotted(site.node.func) if isinstance(site.node, ast.Call) else ""
    is_sent = site.strength is Strength.API or sites.MODEL_METHOD.search(callee)
    if len(site.levels) == 1 and is_sent:
        return place._replace(cap=Changes.REQUEST)  # A script sends its prompt once in each run.
    if name_of(place.frame.node) == "main" and not is_sent and not place.step.loops:
        return place.capped(Changes.CONVERSATION)
    return place
