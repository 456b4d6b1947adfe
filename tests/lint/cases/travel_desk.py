from openai import OpenAI

from catalog import BOOK_FLIGHT, FIND_HOTEL, ISSUE_REFUND, LOOKUP

client = OpenAI()


def respond(items, text):
    offered = [LOOKUP]
    lowered = text.lower()
    if "refund" in lowered:
        offered.append(ISSUE_REFUND)
    if any(word in lowered for word in ("fly", "flight", "hotel")):
        offered += [BOOK_FLIGHT, FIND_HOTEL]
    items.append({"role": "user", "content": text})
    result = client.responses.create(
        model="gpt-5",
        instructions="You arrange business trips within company policy.",
        tools=offered,
        input=items,
    )
    items += result.output
    return result.output_text
