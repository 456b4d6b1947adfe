from openai import AzureOpenAI

import toolshed


def advance(client: AzureOpenAI, messages):
    request = {"model": "gpt-4.1", "messages": messages}
    request["tools"] = toolshed.enabled_specs()
    return client.chat.completions.create(**request)
