"""Writes the logs that the fuzzer starts from: python -m tests.fuzz.seeds FOLDER"""

import json
import sys
from pathlib import Path

from tests import dialects
from tests.policies.transcripts import request, step
from tests.readers import exports

LOG = [
    {**request(*(step(n, "ok") for n in range(turns))), "tools": request()["tools"][:1]}
    for turns in range(3)
]
STREAM = [
    {"choices": [{"delta": {"content": "Lo"}, "token_ids": [1]}]},
    {"usage": {"prompt_tokens": 9}},
]
SHAPES = [
    exports.plain,
    exports.litellm,
    exports.spend_log,
    lambda _, body: dialects.with_moving_marker(dialects.anthropic(body)) | {"model": "odd"},
    lambda _, body: dialects.converse(body),
    lambda _, body: {"request": dialects.gemini(body), "url": "/models/gemini:generate"},
    lambda n, body: {
        "request": dialects.responses(body) | {"previous_response_id": f"r{n}"},
        "response": {"id": f"r{n + 1}", "output": [{"type": "reasoning"}]},
    },
    lambda n, body: {
        "time": f"2027-01-0{n + 1}T09:00:00+01:00",
        "body": json.dumps(body),
        "res": STREAM,
    },
    lambda n, _: {"model": "m", "prompt": [1, 2, n] if n else "é\ud800"},
    lambda n, _: {"timestamp": n, "input_length": 600, "hash_ids": [0, n]},
    lambda n, body: (
        exports.plain(n, body) | {"pycontext": {"prompt": "abridged", "conversation": "a"}}
    ),
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for number, shape in enumerate(SHAPES):
        exports.write(folder / str(number), (shape(*line) for line in enumerate(LOG)))
    transcript = exports.Transcript(cwd="/a")
    transcript.say("<command-name>/mcp</command-name>")
    transcript.answer("m", 0, 9, {"type": "tool_use", "id": "c", "name": "Skill", "input": {}})
    transcript.say([{"type": "tool_result", "tool_use_id": "c", "content": "é\n"}])
    cleared = {"microcompactMetadata": {"compactedToolIds": ["c"]}}
    transcript.add("system", subtype="microcompact_boundary", **cleared)
    transcript.add("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": ["Hi"]})
    transcript.answer("n", 9, 2)
    transcript.add("system", None, subtype="compact_boundary")
    exports.write(folder / "transcript", transcript.lines)
    (folder / "array").write_text(json.dumps(LOG[:2], indent=1, ensure_ascii=False))
