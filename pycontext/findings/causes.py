"""What each cause is called, and what to do about it."""

SUBJECTS = {
    "timestamp": "A timestamp in",
    "identifier": "An id in",
    "counter": "A counter in",
    "whitespace": "A change of white space in",
    "unicode": "A change of Unicode spelling in",
    "key-order": "A change of key order in",
    "tool-order": "A change of tool order at",
    "tool-change": "A changed tool at",
    "system-edit": "An edit to",
    "content-order": "Per-request text in",
    "history-truncated": "History dropped at",
    "history-edited": "An edit to the history at",
    "reasoning-dropped": "Reasoning dropped from",
    "parameter-change": "A change of",
    "model-change": "A change of",
    "template": "The chat template rewriting",
    "breakpoint": "A missing cache marker at",
    "unknown": "A change in",
}

# Each fits one line of a terminal.
MOVE = "Move it behind the history; the end of the system prompt is not enough."
FIXES = {
    "timestamp": MOVE,
    "identifier": MOVE,
    "counter": MOVE,
    "whitespace": "Settle line endings and trimming once, where the text is loaded.",
    "unicode": "Normalise the text once, to NFC, where it is loaded.",
    "key-order": "Serialise it once and resend those bytes, or fix the order of keys and sets.",
    "tool-order": "Send the tools in one fixed order, such as by name.",
    "tool-change": "Send the same tools on every call; say in the newest message which apply.",
    "system-edit": "Let running conversations keep their prompt; append news as a message.",
    "content-order": "Put the shared text first, and this behind it and behind any history.",
    "history-truncated": "Drop old turns rarely and in large strides, so the start stays put.",
    "history-edited": "Leave sent messages as they are, or batch the edits so that they are rare.",
    "reasoning-dropped": "Send the reasoning back just as it came, or leave it out from the start.",
    "parameter-change": "Keep it the same for the whole conversation.",
    "model-change": "Keep a conversation on one model: each has a cache of its own.",
    "template": "Use a template, or a chat_template_kwargs switch, that keeps earlier turns.",
    "breakpoint": "Put a cache marker on this block, the last that the next request repeats.",
    "unknown": "Keep this the same from call to call, or move it behind the history.",
}
IN_HISTORY = "Write it once, when the message is added, and resend that message unchanged."
IN_TOOLS = "Take it out of the tool's definition, and put it in the newest message."


def fix_for(cause: str, section: str) -> str:
    if FIXES[cause] == MOVE:
        return {"history": IN_HISTORY, "tools": IN_TOOLS}.get(section, MOVE)
    return FIXES[cause]
