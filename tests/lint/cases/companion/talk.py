import litellm

from companion.recall import facts_about

VOICE = "You are a warm, brief companion. Do not give medical advice."


def talk(person, history, text):
    head = VOICE
    known = facts_about(person, text)
    if known:
        head = f"{head}\n\nThings you know:\n{known}"
    outgoing = list(history)
    outgoing.insert(0, {"role": "system", "content": head})
    outgoing.append({"role": "user", "content": text})
    return litellm.completion(model="gpt-4.1", messages=outgoing)
