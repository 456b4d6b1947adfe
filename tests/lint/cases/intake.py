import time
from importlib.resources import files

import boto3

MANUAL = files("claims_data").joinpath("manual.txt").read_text()
bedrock = boto3.client("bedrock-runtime")


def handler(event, _context):
    system = [{"text": MANUAL}]
    system.append({"cachePoint": {"type": "default"}})
    system.append({"text": "Received " + time.strftime("%Y-%m-%d %H:%M:%S")})
    reply = bedrock.converse(
        modelId="us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        system=system,
        messages=[{"role": "user", "content": [{"text": event["claim"]}]}],
    )
    return reply["output"]["message"]
