"""Tokenizers and chat templates, set up for the native counter."""
