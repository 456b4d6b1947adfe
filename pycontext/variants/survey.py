"""What the variants must know of a log before they rewrite it."""

from collections import Counter
from collections.abc import Iterable

from pycontext import policies
from pycontext.policies.tools import called_tools
from pycontext.variants.entries import Entry, called_in_response

REQUESTS_STUDIED = 5000


class Survey:
    def __init__(self, *, wants_calls: bool) -> None:
        self.models: Counter[str] = Counter()
        self.called_tools: set[str] = set()
        self.unsupported = 0
        self.incomplete = 0
        self.layout = policies.StableFirst()
        self._wants_calls = wants_calls
        self._requests = 0

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._requests += 1
            self.models[entry.request.model] += 1
            self.incomplete += entry.request.is_incomplete
            if entry.body is None:
                self.unsupported += 1
                continue
            if self._requests <= REQUESTS_STUDIED:
                self.layout.study(entry.body)
            if self._wants_calls:
                self.called_tools |= {*called_tools(entry.body), *called_in_response(entry.record)}
