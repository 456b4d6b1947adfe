from litellm import completion, token_counter

MODEL = "gpt-4.1-mini"


def make_narrator(setting, budget=12_000):
    scene = [{"role": "system", "content": setting}]

    def narrate(move):
        scene.append({"role": "user", "content": move})
        while token_counter(model=MODEL, messages=scene) > budget:
            scene.pop(1)
        text = completion(model=MODEL, messages=scene).choices[0].message.content
        scene.append({"role": "assistant", "content": text})
        return text

    return narrate
