import collections

import boto3


class Tutor:
    def __init__(self, model_id, depth=16):
        self.model_id = model_id
        self.runtime = boto3.client("bedrock-runtime")
        self.log = collections.deque(maxlen=depth)

    def say(self, text):
        new = {"role": "user", "content": [{"text": text}]}
        out = self.runtime.converse(
            modelId=self.model_id,
            system=[{"text": "You teach conversational Italian. Correct one error at a time."}],
            messages=[
                *self.log,
                {**new, "content": new["content"] + [{"cachePoint": {"type": "default"}}]},
            ],
        )
        self.log.extend([new, out["output"]["message"]])
        return out["output"]["message"]["content"][0]["text"]
