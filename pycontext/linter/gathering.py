"""Joins what was found in each file. One fault may be reached from several prompts and files."""

from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from pycontext.base.masking import Masker
from pycontext.linter.baseline import SEVERITIES
from pycontext.linter.checker import Checked, CheckedPrompt
from pycontext.linter.discovery import shown
from pycontext.linter.result import Finding, Location, Unparsed
from pycontext.linter.rules import content_order, counter, live_state, varying_tools

# These have one finding for each source, however many requests it reaches.
SHARED = (counter.RULE.name, live_state.RULE.name, varying_tools.RULE.name)
# Any other finding on their line says more.
VAGUE = (live_state.RULE.name, content_order.RULE.name)


def _precedence(found: Finding) -> tuple[int, ...]:
    return SEVERITIES.index(found.severity), found.rule in VAGUE, -len(found.path)


class Gathered:
    def __init__(self, checked: list[Checked], given: AbstractSet[Path]) -> None:
        """Files that were not `given` count only for what those that were do to their prompts."""
        self._given = given
        self._files = [file for file in checked if file.path in given]
        self._prompts = [prompt for file in checked for prompt in file.prompts]
        self._masker = Masker()
        in_code = [prompt for prompt in self._prompts if not prompt.is_document]
        self._borrowed = {line for p in in_code for line in p.lines if line[0] != p.site[0]}
        self._judged = {
            Location(shown(file), line) for p in in_code if p.is_request for file, line in p.sources
        }

    def findings(self) -> list[Finding]:
        names = set(map(shown, self._given))
        unmasked = [found for file in self._files for found in file.findings] + [
            found
            for prompt in self._prompts
            for found in prompt.findings
            if prompt.site[0] in self._given or any(at.file in names for at in found.finding.path)
            if not self._is_judged_elsewhere(found.finding, prompt)
        ]
        kept: list[Finding] = []
        seen: set[object] = set()
        everything = (found.masked(self._masker) for found in unmasked)
        for found in sorted(everything, key=_precedence):
            here, rule = Location(found.file, found.line), found.rule
            keys = [(here, rule), *[(found.path[0], rule)] * (rule in SHARED)]
            if seen.isdisjoint(keys) and not (rule in VAGUE and here in seen):
                seen.update(keys, [here])
                kept.append(found)
        return sorted(kept, key=attrgetter("file", "line", "column"))

    def unparsed(self) -> list[Unparsed]:
        errors = filter(None, (file.unparsed for file in self._files))
        return [replace(error, reason=self._masker.text(error.reason)) for error in errors]

    def understood(self) -> int:
        return sum(p.is_understood and not self._is_a_piece(p) for p in self._own())

    def unseen(self) -> list[Location]:
        sites = {prompt.site for prompt in self._own() if prompt.is_request}
        sites -= {prompt.site for prompt in self._prompts if prompt.is_understood}
        return [Location(shown(file), line) for file, line in sorted(sites)]

    def _own(self) -> Iterator[CheckedPrompt]:
        for prompt in self._prompts:
            if any(file in self._given for file, _ in (prompt.site, *prompt.lines)):
                yield prompt

    def _is_a_piece(self, prompt: CheckedPrompt) -> bool:
        """Whether another file's prompt holds its text."""
        own = (line for line in prompt.lines if line[0] == prompt.site[0])
        return not prompt.is_request and not self._borrowed.isdisjoint(own)

    def _is_judged_elsewhere(self, found: Finding, prompt: CheckedPrompt) -> bool:
        """Code that uses a template or a builder decides its values and its place."""
        if prompt.is_request:
            return False
        is_of_a_placeholder = prompt.is_document or found.source is None
        return found.path[0] in self._judged or (is_of_a_placeholder and self._is_a_piece(prompt))
