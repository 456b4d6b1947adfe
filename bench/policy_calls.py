"""Each policy, and a request of 200 messages to call it on. The release can import this too."""

import json

from pycontext import policies
from tests.policies.transcripts import agent

REQUEST = json.dumps({**agent(99), "model": "claude-sonnet-4-6"})
POLICIES = {
    "copy through JSON": lambda store: lambda request: json.loads(json.dumps(request)),
    "stable-first": lambda store: policies.StableFirst(),
    "markers": lambda store: policies.Markers(),
    "window": lambda store: policies.Window(),
    "mask, with a store": lambda store: policies.Mask(store=store),
    "user-only": lambda store: policies.UserOnly(),
    "compact": lambda store: policies.Compact(16_000),
    "notes": lambda store: policies.Notes(),
    "pin": lambda store: policies.Pin(),
    "trim-tools": lambda store: policies.TrimTools(),
    "used-tools": lambda store: policies.UsedTools(["read"]),
    "tools-on-demand": lambda store: policies.ToolsOnDemand(),
    "scope": lambda store: policies.Scope(),
}
