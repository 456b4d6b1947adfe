import anthropic

from sandbox import SPECS, run_calls

MAX_STEPS = 30
CHARTER = """You repair failing builds.
You may take {limit} steps in all.
Read the log before editing, and change as little as you can."""


def mend(task):
    claude = anthropic.Anthropic()
    transcript = [{"role": "user", "content": task}]
    for n in range(1, MAX_STEPS + 1):
        msg = claude.messages.create(
            model="claude-sonnet-4-5",
            max_tokens=4096,
            cache_control={"type": "ephemeral"},
            system=CHARTER.format(limit=MAX_STEPS),
            tools=SPECS,
            messages=transcript,
        )
        transcript.append({"role": "assistant", "content": msg.content})
        if msg.stop_reason != "tool_use":
            return msg
        note = {"type": "text", "text": f"Step {n} of {MAX_STEPS} used."}
        transcript.append({"role": "user", "content": [*run_calls(msg.content), note]})
    raise TimeoutError(task)
