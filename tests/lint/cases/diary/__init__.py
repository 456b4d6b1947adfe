"""A journalling partner."""
