"""The dated rules of each engine and provider."""
