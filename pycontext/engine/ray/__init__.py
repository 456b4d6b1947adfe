"""Spreads reading and tokenising over a Ray cluster."""
