SPECS = {
    name: {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("read_file", "write_file", "grep", "run", "fetch")
}
DISABLED = ["fetch"]


def enabled_specs():
    names = set(SPECS) - set(DISABLED)
    return [SPECS[name] for name in names]
