"""Finds cache breakers in source code: front ends turn files into prompts, and rules check them."""
