import logging
import os
import time
import uuid

from openai import OpenAI

from catalog import BOOK_FLIGHT, ISSUE_REFUND, LOOKUP

log = logging.getLogger(__name__)
client = OpenAI()


def respond(items, text):
    offered = [LOOKUP, BOOK_FLIGHT]
    if os.environ.get("REFUNDS_ENABLED") == "1":
        offered.append(ISSUE_REFUND)
    trace, began = uuid.uuid4().hex, time.time()
    items.append({"role": "user", "content": text})
    result = client.responses.create(
        model="gpt-5",
        instructions="You arrange business trips within company policy.",
        tools=offered,
        input=items,
        metadata={"trace": trace, "began": str(began)},
        extra_headers={"X-Request-Id": trace},
    )
    log.info("system prompt sent, trace %s, %.2fs, tail %r", trace, time.time() - began, items[-3:])
    items += result.output
    return result.output_text
