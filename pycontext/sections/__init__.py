"""One file to a section of the report of `analyze`. `section.py` says what such a file has."""
