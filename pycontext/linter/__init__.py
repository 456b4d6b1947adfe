"""Finds cache breakers in source: files become prompts made of parts, which rules then read."""
