"""The request that the lossless fix was given, with all that its decisions rest on."""

from collections.abc import Sequence

from pycontext.policies import sizes
from pycontext.policies.changes import Change
from pycontext.policies.first_seen import spelling_of
from pycontext.policies.head import QUESTION, SYSTEM, Head
from pycontext.policies.memory import Memory, digest
from pycontext.policies.predecessors import Lineage
from pycontext.policies.route import Trip
from pycontext.shapes import Request

ANSWER_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Given:
    """Sizes are in characters."""

    def __init__(self, request: Request, trip: Trip, memory: Memory) -> None:
        self.request = request
        self.trip = trip
        self.target = trip.target
        self.shape = shape = trip.target.shape
        self.messages = shape.messages(request)
        self.outline = trip.outline(self.messages)
        self.head = Head(shape, request)
        self.lineage = Lineage(memory, trip, self.head, self.messages)
        self.tools = spelling_of(shape, shape.tools(request)).serialized
        self.system_size = sum(map(len, self.head.of_kind(SYSTEM)))
        self.shared_size = self.system_size + len(self.tools)
        """Of what other conversations may have too."""
        self.size = self.shared_size + self.outline.size(self.head.start)

    @property
    def shared_key(self) -> int:
        return digest(self.head.of_kind(SYSTEM), self.tools)

    @property
    def user(self) -> int:
        metadata = self.request.get("metadata")
        named = [*map(self.request.get, ("user", "safety_identifier"))]
        return digest(*named, metadata.get("user_id") if isinstance(metadata, dict) else None)

    @property
    def has_bound_thinking(self) -> bool:
        return self.target.binds_thinking and bool(self.outline.last_seal())

    @property
    def is_trimmed_by_server(self) -> bool:
        """Then an addition may be gone by the next request."""
        return self.outline.has_compaction or self.shape.is_trimmed_by_server(self.request)

    @property
    def end(self) -> int:
        """Where an addition goes. A prefilled answer must stay last."""
        end = len(self.messages)
        while end > self.head.start and self.shape.role(self.messages[end - 1]) == "assistant":
            end -= 1
        return end

    @property
    def takes_system_message(self) -> bool:
        return self.end == len(self.messages) and self.target.follows_system_messages

    def has_room(self, added: int) -> bool:
        """Whether that many more characters fit the window."""
        if (window := self.target.window) is None:
            return True
        room = window - max(int(self.request.get(key) or 0) for key in ANSWER_LIMITS)
        # A token has two characters or more, unless the text is odd.
        return self.size + added < room or sizes.request_tokens(self.request) + added / 2 <= room

    def size_after(self, changes: Sequence[Change]) -> int:
        """Of the system prompt and tools, from the first of these changes on."""
        if not changes or not (first := changes[0]).place.startswith(SYSTEM):
            return 0 if changes and changes[0].place.startswith(QUESTION) else self.shared_size
        system = "\n".join(self.head.of_kind(SYSTEM))
        later = len(system) - max(system.find("".join(first.new)), 0)
        # Only an engine's template has the tools after the system prompt.
        tools = len(self.tools) * self.target.rules.is_engine
        return max(later - sum(len(piece) for one in changes for piece in one.new), 0) + tools
