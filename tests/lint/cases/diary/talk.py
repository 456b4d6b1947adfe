import litellm

from .recall import build_context

VOICE = "You help people keep a journal. Ask one question at a time."


def talk(person, history, text):
    history.append({"role": "user", "content": build_context(person, text) + "\n" + text})
    outgoing = list(history)
    outgoing.insert(0, {"role": "system", "content": VOICE})
    reply = litellm.completion(model="gpt-4.1", messages=outgoing).choices[0].message
    history.append({"role": "assistant", "content": reply.content})
    return reply.content
