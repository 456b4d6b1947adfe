"""Who served a call, and what they charge for it."""
