"""Plain versions of the fast paths, which those must equal."""
