import json
import random as rnd
from pathlib import Path

from litellm import completion

SHOTS = json.loads((Path(__file__).parent / "shots.json").read_text())


def classify(utterance, k=12):
    picked = rnd.sample(SHOTS, k)
    lines = ["Label each banking request with one intent.", "", "Examples:"]
    lines.extend("{text} => {label}".format(**shot) for shot in picked)
    lines.append("Use 'other' when no intent fits. Reply with the label alone.")
    result = completion(
        model="deepseek/deepseek-chat",
        messages=[
            dict(role="system", content="\n".join(lines)),
            dict(role="user", content=utterance),
        ],
    )
    return result.choices[0].message.content.strip()
