from datetime import datetime

from mem0 import Memory

_memory = Memory()


def build_context(person, topic):
    hits = _memory.search(topic, user_id=person, limit=6)
    facts = "\n".join("* " + hit["memory"] for hit in hits["results"])
    return f"<context>\n{datetime.now():%c}\n{facts}\n</context>"
