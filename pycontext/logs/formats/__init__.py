"""Readers for the logs that are not requests. Each turns its records into ones that are."""
