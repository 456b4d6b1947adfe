"""The policy that chooses the others."""

from collections.abc import Collection
from functools import lru_cache

from pycontext.base import units
from pycontext.base.files import StrPath
from pycontext.policies.memory import LOCK
from pycontext.policies.pacing import Pacer
from pycontext.policies.route import MAX_TARGETS, Trip
from pycontext.policies.stable_first import StableFirst
from pycontext.policies.store import Conversation, Store
from pycontext.policies.summaries import Summariser, extractive
from pycontext.policies.thrift import Thrift
from pycontext.shapes import Request


class Auto(StableFirst):
    """The lossless fix, markers and lifetimes, each only where it is expected to save money.

    With `lossy`, it also masks results older than `keep` turns where that pays, and compacts when
    the model's `window` is nearly full. Use one object for all requests.
    """

    _is_frugal = True

    def __init__(
        self,
        lossy: bool = False,
        *,
        store: Store | Conversation | StrPath | None = None,
        keep: int = 2,
        pinned: Collection[str] = (),
        window: int | None = None,
        summarise: Summariser = extractive,
    ) -> None:
        super().__init__(store=store)
        size = None if window is None else units.tokens("window", window)
        # Results are kept only for a conversation, since only its own model may read them back.
        own = store if isinstance(store, Conversation) else None
        thrift = Thrift(keep, pinned, size, summarise, own)
        self._thrift = thrift if units.flag("lossy", lossy) else None
        self._pacer_of = lru_cache(MAX_TARGETS)(Pacer)

    def rewrite(self, request: Request, trip: Trip) -> Request:
        with LOCK:
            layout = self.lay_out(request, trip)
            pacer = self._pacer_of(trip.target)
            if pacer.has_choices and not layout.is_repeat:
                pacer.observe(layout)
        request, ends = layout.request, list[int]()
        if self._thrift is not None:
            request, ends = self._thrift.rewrite(request, trip, pacer.spare_markers(layout))
        if pacer.has_choices:
            request = pacer.mark(request, layout, ends)
        return request
