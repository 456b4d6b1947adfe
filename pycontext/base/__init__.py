"""Errors, units, settings and files: what every other package may use."""
