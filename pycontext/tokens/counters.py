"""Builds the native counter for each model."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase

from pycontext import _core
from pycontext.errors import InputError
from pycontext.files import StrPath, read_text
from pycontext.settings import Settings
from pycontext.tokens.model_files import ModelFiles, load_model_files
from pycontext.tokens.tokenizer import Tokenizer


class Counters:
    """Only the settings choose a tokenizer, so a name in a log never causes a download."""

    def __init__(
        self, settings: Settings, *, is_chat: bool = True, expect_much: bool = False
    ) -> None:
        self._settings = settings
        self._is_chat = is_chat
        self._expect_much = expect_much
        self._counters: dict[str | None, _core.Counter] = {}
        if settings.model is not None:
            self.for_model("")  # A model that does not load fails before any log is read.

    def for_model(self, logged_name: str) -> _core.Counter:
        model = self.tokenizer_of(logged_name)
        if model not in self._counters:
            self._counters[model] = self._build(model)
        return self._counters[model]

    def tokenizer_of(self, logged_name: str) -> str | None:
        chosen = self._settings.model or _lookup(self._settings.models, logged_name)
        return None if chosen is None else os.fspath(chosen)

    def compare_prompts(self, earlier: _core.Request, later: _core.Request) -> _core.Excerpt:
        return _core.Excerpt(*(self.for_model(each.model).text(each) for each in (earlier, later)))

    def count_one(self, batch: _core.Batch) -> _core.Call:
        """Raises `_core.Rejected`."""
        counted = _core.CallCounter(self.for_model).count(batch)
        if counted.skipped:
            raise _core.Rejected(counted.skipped[0].reason)
        return counted.calls[0]

    def _build(self, model: str | None) -> _core.Counter:
        layout = _core.Layout.generic() if self._is_chat else _core.Layout.plain()
        if model is None:
            return _core.Counter(layout, _core.Encoder.estimator(), False, self._settings.memory)
        files = load_model_files(model)
        tokenizer = Tokenizer(files.tokenizer, expect_much=self._expect_much)
        if self._is_chat:
            templates = self._templates(model, files)
            layout = chat_layout(templates, files.special_tokens, tokenizer)
        return _core.Counter(
            layout, _core.Encoder.tokenizer(tokenizer), True, self._settings.memory
        )

    def _templates(self, model: str, files: ModelFiles) -> list[str]:
        if self._settings.chat_template is not None:
            return [read_text(self._settings.chat_template)]
        if "default" not in files.templates:
            raise InputError(
                f"the model {model} has no chat template: give one with --chat-template"
            )
        return [
            files.templates[name] for name in ("default", "tool_use") if name in files.templates
        ]


def chat_layout(
    sources: list[str], constants: dict[str, str], tokenizer: Tokenizer
) -> _core.Layout:
    """The second template, if there is one, is for requests with tools."""
    from pycontext.tokens.lowering import literals, lower
    from pycontext.tokens.sandbox import SandboxedTemplate

    texts = list(constants.values())
    lowered = []
    for source in sources:
        template = SandboxedTemplate(source, constants)
        own_texts = literals(template.tree)
        knows_developer = "developer" in own_texts
        lowered.append(
            _core.TemplateSource(lower(template.tree, constants), knows_developer, template.render)
        )
        texts += own_texts
    return _core.Layout.chat_template(lowered, tokenizer.cut_tokens(texts))


def _lookup(models: Mapping[str, StrPath], name: str) -> StrPath | None:
    matches = (model for pattern, model in models.items() if fnmatchcase(name, pattern))
    return models.get(name) or next(matches, None)
