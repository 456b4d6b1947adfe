"""Findings as text, as GitHub's annotations and as SARIF. Without rich, which is slow to load."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import quote

from pycontext.base.formatting import counted
from pycontext.linter.result import BaselineUse, Finding, Lint, Unparsed
from pycontext.linter.rules import RULES
from pycontext.report.text import harmless

COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "place": "1", "quiet": "2"}


def as_text(result: Lint, *, colour: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{COLOURS[style]}m{text}\x1b[0m" if colour else text

    def lines(found: Finding) -> Iterator[str]:
        place = paint(f"{harmless(found.file)}:{found.line}:{found.column}:", "place")
        label = paint(f"{found.severity}[{found.rule}]", found.severity)
        yield f"{place} {label} {harmless(found.message)}"
        start, end = (column - found.text_column for column in (found.column, found.end_column))
        pieces = (found.text[:start].lstrip(), found.text[start:end], found.text[end:])
        before, marked, after = (harmless(piece.replace("\t", " ")) for piece in pieces)
        margin = " " * (len(str(found.line)) + 2)
        yield f"{paint(f'  {found.line} |', 'quiet')} {before}{marked}{after}"
        carets = paint("^" * max(_cells(marked), 1), found.severity)
        yield f"{paint(f'{margin} |', 'quiet')} {' ' * _cells(before)}{carets}"
        if len(found.path) > 1:
            yield f"{margin} path: {harmless(_path(found))}"
        yield f"{margin} fix: {found.fix}\n"

    return "\n".join(
        [*(line for found in result.findings for line in lines(found)), summary(result)]
    )


def _path(found: Finding) -> str:
    """A file is named only where the path enters it."""
    steps = found.path
    return " > ".join(
        str(step.line) if at and step.file == steps[at - 1].file else f"{step.file}:{step.line}"
        for at, step in enumerate(steps)
    )


def _cells(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def summary(result: Lint) -> str:
    severities = Counter(finding.severity for finding in result.findings)
    found = ", ".join(counted(number, severity) for severity, number in sorted(severities.items()))
    unparsed = f"; {len(result.unparsed):,} did not parse" if result.unparsed else ""
    hint = " `pycontext lint --explain RULE` says more." if found else ""
    known = "" if result.baseline is None else _baseline_use(result.baseline)
    seen = f"{counted(result.prompts, 'prompt')} understood"
    if result.unseen:
        seen += f", {len(result.unseen):,} out of sight"
    files = counted(result.files, "file")
    return f"{found or 'No findings'} in {files}{unparsed}. {seen}.{known}{hint}"


def _baseline_use(use: BaselineUse) -> str:
    hidden, stale = counted(use.hidden, "finding"), counted(use.stale, "entry is", "entries are")
    if use.is_written:
        return f" Wrote the baseline {harmless(use.file)}, which hides {hidden}."
    hint = ", which --write-baseline would drop" if use.stale else ""
    return f" The baseline {harmless(use.file)} hides {hidden}; {stale} stale{hint}."


def not_parsed(found: Unparsed) -> str:
    line = "" if found.line is None else f":{found.line}"
    return harmless(f"{found.file}{line}: did not parse: {found.reason}")


def as_github(result: Lint) -> str:
    def command(level: str, message: str, **properties: object) -> str:
        def escape(text: object, also: str = "") -> str:
            text = harmless(str(text)).replace("%", "%25")
            return text.translate({ord(character): f"%{ord(character):02X}" for character in also})

        listed = ",".join(f"{key}={escape(value, ':,')}" for key, value in properties.items())
        return f"::{level} {listed}::{'%0A'.join(map(escape, message.split(chr(0))))}"

    lines = [
        command(
            "notice" if finding.severity == "note" else finding.severity,
            f"{finding.message}\0Fix: {finding.fix}",
            file=finding.file,
            line=finding.line,
            col=finding.column,
            endColumn=finding.end_column,
            title=f"pycontext ({finding.rule})",
        )
        for finding in result.findings
    ]
    lines += [
        command(
            "warning",
            f"Did not parse: {unparsed.reason}",
            file=unparsed.file,
            line=unparsed.line or 1,
        )
        for unparsed in result.unparsed
    ]
    return "\n".join([*lines, summary(result)])


def as_sarif(result: Lint, version: str) -> str:
    def location(file: str, **region: int) -> dict[str, object]:
        uri = quote(file, errors="surrogateescape")
        artifact = {"uri": f"file://{uri}" if PurePosixPath(file).is_absolute() else uri}
        return {"physicalLocation": {"artifactLocation": artifact, "region": region}}

    def message(text: str) -> dict[str, str]:
        return {"text": text.replace("{", "{{").replace("}", "}}")}

    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.doc.partition("\n")[0]},
            "help": {"text": rule.doc, "markdown": rule.doc},
        }
        for rule in RULES.values()
    ]
    results = [
        {
            "ruleId": finding.rule,
            "ruleIndex": list(RULES).index(finding.rule),
            "level": finding.severity,
            "message": message(f"{finding.message} Fix: {finding.fix}"),
            "locations": [
                location(
                    finding.file,
                    startLine=finding.line,
                    startColumn=finding.column,
                    endColumn=finding.end_column,
                )
            ],
            "relatedLocations": [
                location(step.file, startLine=step.line)
                for step in finding.path
                if (step.file, step.line) != (finding.file, finding.line)
            ],
        }
        for finding in result.findings
    ]
    notifications = [
        {
            "level": "warning",
            "message": message(f"Did not parse: {unparsed.reason}"),
            "locations": [location(unparsed.file, startLine=unparsed.line or 1)],
        }
        for unparsed in result.unparsed
    ]
    run = {
        "tool": {"driver": {"name": "pycontext", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def explanation(name: str) -> str:
    """A section of docs/rules.md."""
    return f"## {name}\n\n{RULES[name].doc}"
