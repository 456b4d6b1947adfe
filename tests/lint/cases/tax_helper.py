import datetime
from textwrap import dedent

from google import genai
from google.genai import types

gemini = genai.Client()


def answer(question: str, as_of: datetime.date | None = None) -> str:
    as_of = as_of or datetime.date.today()
    guidance = dedent(
        f"""\
        Answers are valid as of {as_of:%d %B %Y}.
        You explain sales tax to owners of small shops.
        Name the form that applies and the office that receives it.
        When a rate differs by county, say so and ask which county.
        """
    )
    settings = types.GenerateContentConfig(system_instruction=guidance, temperature=0.1)
    result = gemini.models.generate_content(
        model="gemini-2.5-flash", contents=question, config=settings
    )
    return result.text
