"""The parts of the report of `analyze`."""
