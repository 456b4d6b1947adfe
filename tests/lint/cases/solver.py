import anthropic

from sandbox import SPECS, run_calls

CHARTER = """You repair failing builds.
This is step {n} of {limit}.
Read the log before editing, and change as little as you can."""


def solve(task, limit=30):
    claude = anthropic.Anthropic()
    transcript = [{"role": "user", "content": task}]
    for n in range(1, limit + 1):
        msg = claude.messages.create(
            model="claude-sonnet-4-5",
            max_tokens=4096,
            cache_control={"type": "ephemeral"},
            system=CHARTER.format(n=n, limit=limit),
            tools=SPECS,
            messages=transcript,
        )
        transcript.append({"role": "assistant", "content": msg.content})
        if msg.stop_reason != "tool_use":
            return msg
        transcript.append({"role": "user", "content": run_calls(msg.content)})
    raise TimeoutError(task)
