"""The front ends for templates, and for prompts in data files."""
