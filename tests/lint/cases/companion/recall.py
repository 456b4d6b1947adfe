from mem0 import Memory

_memory = Memory()


def facts_about(person, topic):
    hits = _memory.search(topic, user_id=person, limit=6)
    return "\n".join("* " + hit["memory"] for hit in hits["results"])
