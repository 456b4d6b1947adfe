import json
import subprocess

from openai import OpenAI

from specs import GIT_TOOL

client = OpenAI()


def investigate(goal):
    msgs = [
        {"role": "system", "content": "You inspect repositories. Begin with git status."},
        {"role": "user", "content": goal},
    ]
    while True:
        step = client.chat.completions.create(model="gpt-4.1", messages=msgs, tools=[GIT_TOOL])
        said = step.choices[0].message
        msgs.append(said.model_dump())
        if not said.tool_calls:
            return said.content
        for call in said.tool_calls:
            path = json.loads(call.function.arguments)["path"]
            output = subprocess.check_output(["git", "status", "--", path], text=True)
            entry = {"role": "tool", "tool_call_id": call.id, "content": output}
            if len(output) > 4000:
                entry["content"] = output[-4000:]
            msgs.append(entry)
