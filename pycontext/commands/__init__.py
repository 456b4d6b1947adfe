"""One library function for each command that reads requests."""
