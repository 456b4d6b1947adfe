from openai import OpenAI

from browser import ACTIONS, perform

client = OpenAI()


def browse(goal):
    msgs = [
        {"role": "system", "content": "You operate a web browser. Take one action at a time."},
        {"role": "user", "content": goal},
    ]
    while True:
        pages = [m for m in msgs if m["role"] == "tool"]
        for old in pages[:-2]:
            old["content"] = "(page no longer shown)"
        step = client.chat.completions.create(model="gpt-4.1", messages=msgs, tools=ACTIONS)
        said = step.choices[0].message
        msgs.append(said.model_dump())
        if not said.tool_calls:
            return said.content
        for call in said.tool_calls:
            msgs.append({"role": "tool", "tool_call_id": call.id, "content": perform(call)})
