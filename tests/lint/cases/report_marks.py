from pathlib import Path

import requests

RUBRIC = Path("rubric.md").read_text()
WORKED_EXAMPLES = Path("marked_samples.md").read_text()


def mark(report: str, base_url: str) -> str:
    prompt = "You are an examiner. Mark the lab report against this rubric.\n"
    prompt += RUBRIC
    prompt += "\nMarked samples for calibration:\n" + WORKED_EXAMPLES
    prompt += "\n\nReport:\n" + report + "\n\nMark:"
    body = {"model": "qwen3-32b", "messages": [{"role": "user", "content": prompt}]}
    r = requests.post(f"{base_url}/v1/chat/completions", json=body, timeout=120)
    r.raise_for_status()
    return r.json()["choices"][0]["message"]["content"]
