from datetime import datetime as dt
from zoneinfo import ZoneInfo

from openai import OpenAI


class Concierge:
    def __init__(self, tz="Europe/Lisbon"):
        self.zone = ZoneInfo(tz)
        self.api = OpenAI()
        self.turns = []

    def _local(self):
        return dt.now(self.zone).strftime("%a %H:%M")

    @property
    def briefing(self):
        text = "You work the front desk of a small hotel.\n"
        text += "At the hotel it is %s.\n" % self._local()
        text += "Breakfast runs from seven to ten. Never quote room rates from memory."
        return text

    def reply(self, said):
        self.turns.append({"role": "user", "content": said})
        out = self.api.chat.completions.create(
            model="gpt-4.1",
            messages=[{"role": "system", "content": self.briefing}, *self.turns],
        )
        answer = out.choices[0].message.content
        self.turns.append({"role": "assistant", "content": answer})
        return answer
