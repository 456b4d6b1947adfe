"""The grammars of tree-sitter, each loaded when it is first needed."""

import importlib
import re
from functools import cache

from tree_sitter import Language, Node, Parser, Range

GRAMMARS = {
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}
JAVASCRIPT = ("javascript", "language")
FAR = 2**32 - 1
OBJECT_TYPE = rb"\{(?:[^{}`]|\{(?:[^{}`]|\{[^{}`]*+\})*+\})*+\}"  # Up to three deep.
TYPE_PIECE = rb"%s|[\w\[\]|,.\s]" % OBJECT_TYPE
# Syntax that a grammar lacks, and what may stand in for it. Spaces fill the rest of its place.
SCRIPT_STAND_INS = {
    rb"""(?<!await )\bimport\(\s*["'][^"'\n]*["'],?\s*\)(?=\.(?!then|catch)|\s*[>|\[])""": b"_",
    rb"(?<!} )&(?! \{)|(?<=&)&": b"|",  # In the text of JSX.
    rb"\0": b"_",
    rb"(?<=[\w)])<(?:%s|<(?:%s)++>)++>(?=`)" % (TYPE_PIECE, TYPE_PIECE): b"",
    rb"(?<=export )type(?= \*)|(?<=import )defer(?= \*)|\baccessor(?= [\w#])": b"",
    rb"(?<=[{,] )t(?=ype(?:,| }))": b"_",
    rb"(?<=abstract )override\b": b"",
    rb"""(?<=["'] )(?:with|assert) \{[^{}]*\}""": b"",
    rb"(?:(?<=<)|(?<=, ))(?:in out|in|out)(?= [A-Z])": b"",
    rb"\b(?:await )?using(?= \w+ (?:=|of ))": b"const",
    rb"\bi(?=n(?:[\d_]|\??:| =|\.))": b"_",  # Not as keywords.
    rb"\b(?=(?:abstract|accessor|override|using)(?: =|[?:.,;)}\[]))\w": b"_",
}
STAND_INS = {
    "javascript": SCRIPT_STAND_INS,
    "typescript": SCRIPT_STAND_INS,
    "rust": {rb"\bfor<'[\w', ]+>|\bsafe(?= fn)": b"", rb"\b(?=str!|try!|unsafe\()\w": b"_"},
    "go": {rb"\bnew(?=\()": b"New"},
}


@cache
def _parser(package: str, function: str) -> Parser:
    return Parser(Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)()))


def parse(suffix: str, content: bytes, start: tuple[int, int] = (0, 0)) -> Node:
    """`start` is the row and column of the content, if it is a piece of a file."""
    grammar = GRAMMARS.get(suffix, JAVASCRIPT)
    parser, content = _parser(*grammar), content + b"\n"
    parser.included_ranges = [Range(start, (FAR, FAR), 0, FAR)]
    root = parser.parse(content).root_node
    if not root.has_error:
        return root
    respelt = bytearray(content)
    for pattern, stand_in in STAND_INS[grammar[0]].items():
        for found in re.finditer(pattern, content):
            blank = re.sub(rb"[^\n]", b" ", found[0])
            respelt[found.start() : found.end()] = stand_in + blank[len(stand_in) :]
    if respelt == content:
        return root
    second = parser.parse(respelt).root_node
    respelt[:] = content  # Nodes read their text from it, so all keeps the spelling that it had.
    return max(second, root, key=lambda tree: faulty_line(tree) or FAR)


def faulty_line(root: Node) -> int | None:
    fault = root
    while inner := [part for part in fault.children if part.has_error]:
        if fault.is_error and fault != root:
            break
        fault = inner[0]
    return fault.start_point[0] + 1 if root.has_error else None
