"""Builds the native counter for each model."""

import os
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import NoReturn

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, read_text
from pycontext.base.memory import Guard
from pycontext.base.model_names import matches
from pycontext.base.settings import Settings
from pycontext.logs.single import request_from
from pycontext.logs.sources import Record
from pycontext.tokens import openai_vocabulary
from pycontext.tokens.added_tokens import ESCAPE, SEAM
from pycontext.tokens.claude_vocabulary import ClaudeVocabulary, is_claude_model
from pycontext.tokens.families import estimator_of, family_of, numbers_of
from pycontext.tokens.images import IMAGE_RULES, image_rule_name
from pycontext.tokens.model_files import ModelFiles, load_model_files
from pycontext.tokens.vocabularies import load_vocabulary


class RejectedError(InputError):
    """The chat template refuses the request."""


class _NoVocabulary:
    """Is asked only for a prompt that is not token ids."""

    def __init__(self, model: str) -> None:
        self._model = model

    def encode_quickly(self, texts: list[str]) -> NoReturn:
        raise InputError(
            f"the model {self._model} has no tokenizer.json, and a request has text: "
            "config.json alone serves only for prompts of token ids"
        )


class Counters:
    """Only the settings choose a tokenizer, so a name in a log never causes a download."""

    def __init__(
        self,
        settings: Settings,
        *,
        is_chat: bool = True,
        expect_much: bool = False,
        guard: Guard | None = None,
    ) -> None:
        self._settings = settings
        self._bytes = settings.store_bytes // 2
        self._guard = guard
        self._is_chat = is_chat
        self._expect_much = expect_much
        self._has_own_template = settings.chat_template is not None
        self._counters: dict[Hashable, _core.Counter] = {}
        self._files_of = cache(load_model_files)

    def for_model(
        self, logged_name: str, billing_header: str = "dropped_from_system", **habits: bool
    ) -> _core.Counter:
        """`habits` override those of the estimate's layout."""
        model = self._model_for(logged_name)
        name = logged_name if model is None else os.fspath(model)
        family, uses_ctok = family_of(name), model is not None and is_claude_model(name)
        is_estimate, images = model is None or uses_ctok, image_rule_name(name)
        own = (family, uses_ctok, *habits.items()) if is_estimate else name
        key = (own, billing_header, images)
        if key not in self._counters:
            self._counters[key] = (
                self._estimate(family, uses_ctok, habits) if is_estimate else self._load(name)
            )
            self._counters[key].set_server(
                _core.BillingHeader[billing_header.upper()], IMAGE_RULES.get(images)
            )
            self._counters[key].document_tags = [
                tag.strip("<>") for tag in self._settings.document_tags
            ]
            if self._guard is not None:
                self._counters[key].ask_for_room(self._guard.make_room)
        return self._counters[key]

    def renderer_of(self, logged_name: str) -> _core.Counter | None:
        """A new counter that has only the chat template of an open model, if one was given."""
        if (model := self._open_model_for(logged_name)) is None:
            return None
        files, family = self._files_of(model), family_of(model)
        has_template = self._has_own_template or _templates(files) or self._is_harmony(files)
        if files.kind is None or self._is_laid_out_by_library(files) or not has_template:
            return None
        layout = self._chat_layout(model, files, lambda _: [])
        return _core.Counter(layout, estimator_of(family, numbers_of(family)), False, self._bytes)

    def window_of(self, logged_name: str) -> int | None:
        """As the tokenizer's config has it."""
        model = self._open_model_for(logged_name)
        return None if model is None else self._files_of(model).window

    def _open_model_for(self, logged_name: str) -> str | None:
        name = os.fspath(self._model_for(logged_name) or "")
        is_closed = is_claude_model(name) or openai_vocabulary.is_openai_model(name)
        return name if name and not is_closed else None

    def _model_for(self, logged_name: str) -> StrPath | None:
        mapped = (to for name, to in self._settings.models.items() if matches(logged_name, name))
        return self._settings.model or self._settings.models.get(logged_name) or next(mapped, None)

    def _estimate(self, family: str, uses_ctok: bool, habits: dict[str, bool]) -> _core.Counter:
        """With ctok too, since Anthropic does not publish how it lays out a prompt."""
        numbers = numbers_of(family) | habits
        layout = _core.Layout.generic(numbers) if self._is_chat else _core.Layout.plain()
        encoder = (
            _core.Encoder.tokenizer(ClaudeVocabulary(family), None)
            if uses_ctok
            else estimator_of(family, numbers, self._settings.threads)
        )
        return _core.Counter(layout, encoder, False, self._bytes)

    def _load(self, model: str) -> _core.Counter:
        layout = _core.Layout.plain()
        if openai_vocabulary.is_openai_model(model):
            if self._is_chat:
                source = self._own_template() or [openai_vocabulary.template_for(model)]
                layout = chat_layout(
                    source, {}, lambda _: openai_vocabulary.MARKERS, is_hosted=True
                )
            vocabulary = openai_vocabulary.OpenAiVocabulary(model)
            own = vocabulary.own_tokenizer(self._settings.threads) if self._expect_much else None
            encoder = _core.Encoder.tokenizer(vocabulary, own)
            return _core.Counter(layout, encoder, not self._is_chat, self._bytes)
        files = self._files_of(model)
        if files.tokenizer is None:
            encoder = _core.Encoder.tokenizer(_NoVocabulary(model), None)
            return _core.Counter(layout, encoder, True, self._bytes)
        # The vocabulary loads while jinja2 does.
        with ThreadPoolExecutor(1) as thread:
            loading = thread.submit(
                load_vocabulary,
                files.tokenizer,
                files,
                is_chat=self._is_chat,
                has_marks=self._is_harmony(files) or self._is_laid_out_by_library(files),
                expect_much=self._expect_much,
                threads=self._settings.threads,
            )
            if self._is_chat and files.kind != "tokenizers":
                special = {**loading.result().special_tokens, **files.special_tokens}
                files = replace(files, special_tokens=special)
            if self._is_chat and not self._is_laid_out_by_library(files):
                layout = self._chat_layout(
                    model, files, lambda texts: loading.result().tokenizer.cut_tokens(texts)
                )
        tokenizer, is_exact, _, own_layout = loading.result()
        layout = own_layout if own_layout and self._is_chat else layout
        encoder = _core.Encoder.tokenizer(tokenizer, tokenizer.own)
        counter = _core.Counter(layout, encoder, is_exact, self._bytes)
        counter.completion_start = tokenizer.opening
        if files.kind == "gguf" and self._is_chat:
            counter.chat_start = tokenizer.opening
        return counter

    def _chat_layout(
        self, model: str, files: ModelFiles, cut_tokens: Callable[[Iterable[str]], list[str]]
    ) -> _core.Layout:
        if self._is_harmony(files):
            source = resources.files(__package__).joinpath("harmony.jinja").read_text("utf-8")
            date = os.environ.get("VLLM_SYSTEM_START_DATE", "")
            constants = {"seam": SEAM, "escape": ESCAPE, "start_date": date}
            needs = _core.Needs(True, True, False, is_verbatim=True)
            return chat_layout([source], constants, cut_tokens, needs=needs)
        if not (sources := self._own_template() or _templates(files)):
            return _without_template(model)
        return chat_layout(sources, files.special_tokens, cut_tokens)

    def _is_laid_out_by_library(self, files: ModelFiles) -> bool:
        return files.kind == "mistral" and not self._has_own_template

    def _is_harmony(self, files: ModelFiles) -> bool:
        """vLLM ignores the template of gpt-oss. llama.cpp uses the one in its GGUF file."""
        return self._is_chat and files.model_type == "gpt_oss" and not self._has_own_template

    def _own_template(self) -> list[str]:
        path = self._settings.chat_template
        return [] if path is None else [read_text(path)]


def count_call(counter: _core.Counter, batch: _core.Batch) -> _core.Call:
    """For a batch of one request. Raises RejectedError."""
    counted = _core.CallCounter(lambda *_: (counter, False)).render(batch).encode()
    for skipped in counted.skipped:
        raise RejectedError(skipped.reason)
    return counted.calls[0]


def total_tokens(counter: _core.Counter, request: Record) -> int:
    return sum(count_call(counter, request_from(request)).buckets)


def _templates(files: ModelFiles) -> list[str]:
    names = ("default", "tool_use") if "default" in files.templates else ()
    return [files.templates[name] for name in names if name in files.templates]


def _without_template(model: str) -> _core.Layout:
    """A base model still serves for plain prompts."""

    def refuse(*_: object) -> NoReturn:
        raise InputError(f"the model {model} has no chat template: give one with --chat-template")

    return chat_layout(
        ["{{ 1 // 0 }}"], {}, lambda _: [], render=refuse
    )  # The core declines errors.


def chat_layout(
    sources: list[str],
    constants: dict[str, str],
    cut_tokens: Callable[[Iterable[str]], list[str]],
    *,
    is_hosted: bool = False,
    needs: _core.Needs | None = None,
    render: Callable[..., NoReturn] | None = None,
) -> _core.Layout:
    """A second template is for requests with tools. `render` gets what the core declines."""
    from pycontext.tokens.confinement import ConfinedTemplate
    from pycontext.tokens.lowering import literals, lower
    from pycontext.tokens.template_needs import needs_of

    texts = list(constants.values())
    lowered = []
    for source in sources:
        template = ConfinedTemplate(source, constants)
        own = needs or needs_of(source, template.tree, is_hosted=is_hosted)
        lowered.append(
            _core.TemplateSource(lower(template.tree, constants), own, render or template.render)
        )
        texts += literals(template.tree)
    try:
        return _core.Layout.chat_template(lowered, cut_tokens(texts))
    except _core.JsonError as error:
        raise InputError("the chat template is nested too deeply") from error
