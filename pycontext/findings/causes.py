"""The causes of a cache break, and the fix for each. `analyze`, `diff` and `lint` share them.

`lint` runs in commit hooks, so this module imports nothing slow and never the compiled core.
"""

from enum import StrEnum
from typing import Self

# Each fix fits one line of a terminal.
_MOVE = "Move it after the history, to the newest turn, and keep it there from then on."
_IN_HISTORY = "Write it once, when the message is added, and resend that message unchanged."
_IN_TOOLS = "Take it out of the tool's definition, and put it in the newest message."
_IN_MARKED_BLOCK = "Move it out of the marked block, to a block after the last cache marker."
_REMINDER = "Keep the reminder in the history, or send it after the last cache marker."
_BY_PROVIDER = (
    "The provider drops this reasoning once a new user turn starts, though it is sent. "
    "Within a tool loop, send only tool results; or use a model that keeps its reasoning."
)


class Cause(StrEnum):
    """What changed between two requests. The value is the name that the core and the JSON use."""

    subject: str
    """Starts a sentence, and is followed by the place: "A timestamp in" `messages[0]`."""
    _fix: str

    def __new__(cls, value: str, subject: str = "", fix: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.subject, member._fix = value, subject, fix
        return member

    TIMESTAMP = "timestamp", "A timestamp in", _MOVE
    IDENTIFIER = (
        "identifier",
        "An id in",
        "Send it as metadata, or move it after the history and keep it there.",
    )
    COUNTER = "counter", "A counter in", _MOVE
    WHITESPACE = (
        "whitespace",
        "A change of white space in",
        "Normalise line endings and spacing once, where the text is loaded.",
    )
    UNICODE = (
        "unicode",
        "A change of Unicode spelling in",
        "Normalise the text to NFC once, where it is loaded.",
    )
    KEY_ORDER = (
        "key-order",
        "A change of key order in",
        "Sort the keys or items, or serialise them once and resend the same text.",
    )
    TOOL_ORDER = (
        "tool-order",
        "A change of tool order at",
        "Send the tools in one fixed order, such as sorted by name.",
    )
    TOOL_CHANGE = (
        "tool-change",
        "A changed tool at",
        "Send the same tools on every call; say in the newest message which apply.",
    )
    SYSTEM_EDIT = (
        "system-edit",
        "An edit to",
        "Keep the old prompt for running conversations; send updates as a message.",
    )
    CONTENT_ORDER = (
        "content-order",
        "Per-request text in",
        "Put shared text first, then the history, then this text, and keep it there.",
    )
    HISTORY_TRUNCATED = (
        "history-truncated",
        "History dropped at",
        "Drop old turns rarely and many at a time, so that the start stays the same.",
    )
    HISTORY_EDITED = (
        "history-edited",
        "An edit to the history at",
        "Leave sent messages as they are, or batch the edits so that they are rare.",
    )
    REASONING_DROPPED = (
        "reasoning-dropped",
        "Reasoning dropped from",
        "Send the reasoning back unchanged, or leave it out from the start.",
    )
    PARAMETER_CHANGE = (
        "parameter-change",
        "A change of",
        "Keep this parameter the same for the whole conversation.",
    )
    MODEL_CHANGE = (
        "model-change",
        "A change of",
        "Keep a conversation on one model, because each model has its own cache.",
    )
    TEMPLATE = (
        "template",
        "The chat template rewriting",
        "Use a template or chat_template_kwargs that leave earlier turns unchanged.",
    )
    BREAKPOINT = (
        "breakpoint",
        "A missing cache marker at",
        "Put a cache marker on the last block that the next request repeats.",
    )
    PAUSE = (
        "pause",
        "A pause before",
        "Compact or start afresh ahead of a long pause, or ask for a longer lifetime.",
    )
    COMPACTION = (
        "compaction",
        "A compaction of",
        "It pays for itself in later calls. Between tasks, a new session costs less.",
    )
    RESULTS_CLEARED = (
        "results-cleared",
        "Old results cleared from",
        "Keep long results out of the session, or compact before they are cleared.",
    )
    VERSION_CHANGE = (
        "version-change",
        "A new version of",
        "Finish long sessions before you upgrade the agent.",
    )
    MODE_CHANGE = (
        "mode-change",
        "A change of",
        "Choose the mode, effort and thinking at a session's start, and keep them.",
    )
    RESUME = (
        "resume",
        "A resumption of",
        "Keep a long session running, or start a new one from a summary.",
    )
    REWIND = (
        "rewind",
        "A rewind of",
        "Rewind soon: an earlier turn expires, though later ones are in use.",
    )
    NOTIFICATION = (
        "notification",
        "A task's notification in",
        "Have the agent wait for a background task, before it ends its turn.",
    )
    RETRY = "retry", "A retry of", "Nothing: the provider was failing, and may have lost the entry."
    UNKNOWN = (
        "unknown",
        "A change in",
        "Keep this the same from call to call, or move it after the history.",
    )

    def fix(self, section: str = "", situation: str = "") -> str:
        """What to do about it. `section` is the part of the prompt that has the change.

        The core gives a `situation` where the usual fix would not help.
        """
        is_movable = self in (*VOLATILE_VALUES, Cause.CONTENT_ORDER)
        if situation == "reminder":
            return _REMINDER
        if situation == "by-provider":
            return _BY_PROVIDER
        if section == "tools" and is_movable:
            return _IN_TOOLS
        # In a system prompt, a volatile value after the marker would still break the history.
        is_usual = section == "system" and self in VOLATILE_VALUES
        if situation == "marked-tail" and is_movable and not is_usual:
            return _IN_MARKED_BLOCK
        if section == "history" and self in VOLATILE_VALUES:
            return _IN_HISTORY
        return self._fix

    def __repr__(self) -> str:
        return repr(self.value)


VOLATILE_VALUES = (Cause.TIMESTAMP, Cause.IDENTIFIER, Cause.COUNTER)
"""The causes where only a short value changed, and the text around it is the same."""
