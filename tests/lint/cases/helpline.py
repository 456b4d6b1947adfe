import os
from importlib.metadata import version

from google import genai

BRAND = os.getenv("BRAND", "the shop")
RELEASE = version("helpline")
LANGUAGES = ("English", "Polish", "Turkish")

SYSTEM_PROMPT = (
    f"You are the help assistant of {BRAND}, app release {RELEASE}.\n"
    f"You speak {', '.join(LANGUAGES)}.\n"
    "The returns policy of 2024-03-01 applies. Phone lines open at 09:00."
)


def answer(client: genai.Client, contents):
    return client.models.generate_content(
        model="gemini-2.5-pro", contents=contents, config={"system_instruction": SYSTEM_PROMPT}
    )
