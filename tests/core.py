"""Reaches the native counter directly, for tests of tokens and rendering."""

from pycontext import _core
from tests.traffic import jsonl


def read(requests):
    batch = _core.Batch()
    _core.LogReader(_core.MessageStore(1 << 28), 0).read(jsonl(requests).encode(), True, batch)
    assert not [skipped.reason for skipped in batch.skipped]
    return batch


def count(counter, requests):
    counted = _core.CallCounter(lambda _: counter).count(read(requests))
    assert not [skipped.reason for skipped in counted.skipped]
    return counted.calls


class Template:
    """Renders natively, and counts the renders that went to jinja2."""

    def __init__(self, source, constants=None, cuts=()):
        from pycontext.tokens.lowering import literals, lower
        from pycontext.tokens.sandbox import SandboxedTemplate

        constants = constants or {}
        sandboxed = SandboxedTemplate(source, constants)
        self.fallbacks = 0

        def fall_back(variables, time):
            self.fallbacks += 1
            return sandboxed.render(variables, time)

        knows_developer = "developer" in literals(sandboxed.tree)
        lowered = _core.TemplateSource(lower(sandboxed.tree, constants), knows_developer, fall_back)
        layout = _core.Layout.chat_template([lowered], list(cuts))
        self._counter = _core.Counter(layout, _core.Encoder.estimator(), True, 1 << 28)

    def render(self, request):
        """None if the template rejects it."""
        try:
            return self._counter.text(request)
        except _core.Rejected:
            return None
