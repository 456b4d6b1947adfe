from pathlib import Path

from anthropic import Anthropic

from clause_tools import SEARCH_CLAUSES

KEEP = {"type": "ephemeral"}


def block(name):
    return {"type": "text", "text": Path("kb", name).read_text(), "cache_control": KEEP}


def review(question):
    return Anthropic().messages.create(
        model="claude-opus-4-5",
        max_tokens=3000,
        tools=[{**SEARCH_CLAUSES, "cache_control": KEEP}],
        system=[
            block("role.md"),
            block("playbook.md"),
            block("glossary.md"),
            block("precedents.md"),
        ],
        messages=[{"role": "user", "content": question}],
    )
