"""A chat companion that remembers."""
