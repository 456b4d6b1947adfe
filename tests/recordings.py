"""Reads the public transcripts and recordings, where they are at hand."""

import json

from xopen import xopen

from tests.traffic import requests_of


def read_lines(path):
    with xopen(path, "rt", threads=0) as file:
        return [json.loads(line) for line in file]


def session_requests(shared, pattern="*"):
    sessions = (
        s for path in sorted((shared / "data/sessions").glob(pattern)) for s in read_lines(path)
    )
    return [request for s in sessions for request in requests_of(s["messages"], s["tools"])]
