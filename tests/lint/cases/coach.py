from openai import OpenAI

STRIDE = 40
PERSONA = {"role": "system", "content": "You coach amateur runners. Ask about injuries first."}


def visible(history):
    surplus = max(0, len(history) - 2 * STRIDE)
    start = surplus // STRIDE * STRIDE
    return history[start:]


def chat(client: OpenAI, history, text):
    history.append({"role": "user", "content": text})
    done = client.chat.completions.create(model="gpt-4.1", messages=[PERSONA] + visible(history))
    history.append({"role": "assistant", "content": done.choices[0].message.content})
    return history[-1]["content"]
