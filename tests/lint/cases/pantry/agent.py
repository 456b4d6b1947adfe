from openai import OpenAI

from .sections import compose as opening


class Agent:
    def __init__(self):
        self._client = OpenAI()

    def step(self, items):
        return self._client.responses.create(model="gpt-5", instructions=opening(), input=items)
