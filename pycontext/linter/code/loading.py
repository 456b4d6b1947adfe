"""Text that code reads from a file."""

import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.frames import Place
from pycontext.linter.source import Span
from pycontext.linter.values import Literal, Text, Unknown, Value
from pycontext.linter.walks import literals_in

NO_PART_OF_A_PATH = regex(r"|utf-?8|r[bt]?|\.+/?|.*\n.*|.{200,}", re.DOTALL)


def file_path(pieces: list[Value], span: Span) -> Value:
    return Unknown("path", span).but(pieces=Text(pieces))


def document(path: list[Value], place: Place, span: Span) -> Value:
    """Reads a file of the project. Any other file is assumed to be fixed text."""
    pieces = [
        literal.text.removeprefix("./")
        for literal in literals_in(*path)
        if not literal.is_file and not NO_PART_OF_A_PATH.fullmatch(literal.text)
    ]
    files, here = place.frame.run.templates.files, place.frame.module.file
    for start in range(len(pieces)):
        if (file := files.beside(here, "/".join(pieces[start:]).replace("../", ""))) is not None:
            return Literal(file.text, file.span_at(0), is_file=True)
    return Unknown("", span).but(is_document=True)
