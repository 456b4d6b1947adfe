"""Replays a log under layouts and context policies."""
