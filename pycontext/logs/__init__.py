"""Finds logs and reads them as batches of requests, in order of time."""
