"""Shows results. Computes nothing."""
