"""Results as JSON."""

import json
from dataclasses import asdict
from typing import Any

SCHEMA = 1


def as_dict(result: Any) -> dict[str, Any]:
    # A trailing underscore only keeps a name from being a keyword.
    fields = asdict(result, dict_factory=lambda pairs: {k.rstrip("_"): v for k, v in pairs})
    return {"schema": SCHEMA, **fields}


def as_json(result: Any) -> str:
    return json.dumps(as_dict(result), indent=2)
