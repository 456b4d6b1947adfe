def cached(text):
    return {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}


def with_tail(history):
    *earlier, last = history
    return [*earlier, {"role": last["role"], "content": [cached(last["content"])]}]
