"""The pass over a log, on one machine or on Ray."""
