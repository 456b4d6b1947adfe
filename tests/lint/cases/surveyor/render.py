from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from openai import OpenAI

env = Environment(loader=FileSystemLoader(Path(__file__).parent))


def ask(history):
    opening = env.get_template("opening.j2").render(heading=datetime.now().ctime())
    return OpenAI().chat.completions.create(
        model="gpt-4.1", messages=[{"role": "system", "content": opening}, *history]
    )
