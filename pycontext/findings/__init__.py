"""Causes, notes and advice, with their wording."""
