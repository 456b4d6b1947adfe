import datetime as _dt


def stamp():
    return _dt.datetime.now(_dt.timezone.utc).isoformat(timespec="seconds")


def tag(name, body):
    return f"<{name}>\n{body}\n</{name}>"
