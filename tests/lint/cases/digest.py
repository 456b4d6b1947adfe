from datetime import date, datetime
from pathlib import Path

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage

CUTOVER = date(2023, 7, 1)


def run(notes: str) -> Path:
    system_prompt = "Entries before {:%B %Y} use the old cost codes. ".format(CUTOVER)
    system_prompt += "Condense meeting notes into decisions and owners."
    now = datetime.now()
    reply = ChatAnthropic(model="claude-haiku-4-5").invoke(
        [SystemMessage(system_prompt), HumanMessage(notes)]
    )
    target = Path(f"digest-{now:%Y%m%d-%H%M}.md")
    target.write_text(f"Generated {now.isoformat()}\n\n{reply.content}")
    return target
