"""The forms of `check`'s report. They do without `terminal`, as importing rich would slow every commit."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from memorybot.check.check import Report
from memorybot.check.stale import LINE_MARK
from memorybot.records import Finding
from memorybot.text import count, loggable, printable

_NAMED_FILES = 3
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def _as_text(report: Report) -> Iterator[str]:
    def entry(file: str, line: int, message: str) -> str:
        place = _line(f"{_from_here(report.root, file)}:{line}:")
        return f"{click.style(place, bold=True)} {_line(message)}"

    faults = report.faults
    for finding in faults.findings:
        yield entry(finding.file, finding.line, finding.message)
        yield from (f"  {_line(detail)}" for detail in _details(report, finding))
    if faults.findings:
        yield ""
    repeats = [entry(each.file, each.line, each.message) for each in faults.duplicates]
    sizes = [entry(each.file, 1, each.message) for each in faults.oversized]
    gaps = [_line(each) for each in report.unchecked]
    for title, lines in (("Stated twice:", repeats), ("Too large:", sizes), ("Not checked:", gaps)):
        if lines:
            yield from (click.style(title, fg="yellow"), *lines, "")
    yield _line(_summary(report))


def _as_json(report: Report) -> Iterator[str]:
    document = {
        "findings": [each.model_dump(exclude={"column"}) for each in report.faults.findings],
        "duplicates": [each.model_dump() for each in report.faults.duplicates],
        "oversized": [each.model_dump() for each in report.faults.oversized],
        "unchecked": report.unchecked,
        "checked": report.checked,
    }
    # The same string to a parser, but no command to GitHub Actions.
    yield json.dumps(document, indent=2).replace("##[", "##\\u005b")


def _as_annotations(report: Report) -> Iterator[str]:
    for finding in report.faults.findings:
        message = "\n".join(map(_line, (finding.message, *_details(report, finding))))
        yield _annotation("error", "Stale reference", message, finding.file, finding.line)
    for repeat in report.faults.duplicates:
        yield _annotation("warning", "Stated twice", repeat.message, repeat.file, repeat.line)
    for size in report.faults.oversized:
        yield _annotation("warning", "Too large", size.message, size.file)
    for sentence in report.unchecked:
        yield _annotation("notice", "Not checked", sentence)
    yield _line(_summary(report))


def _annotation(level: str, title: str, message: str, file: str = "", line: int = 1) -> str:
    place = f"file={loggable(file).translate(_PROPERTY_ESCAPES)},line={line}," if file else ""
    # The log shows an annotation's message, but not its file.
    said = f"{file}:{line}: {message}" if file else message
    return f"::{level} {place}title={title}::{loggable(said).translate(_DATA_ESCAPES)}"


def _line(text: str) -> str:
    return loggable(printable(text).replace("\n", " "))


def _from_here(root: Path, file: str) -> str:
    """A terminal opens a path from its own folder."""
    return os.path.relpath(root / file) if Path.cwd().is_relative_to(root) else str(root / file)


def _details(report: Report, finding: Finding) -> Iterator[str]:
    if finding.fix is not None:
        yield f"Fix: write `{finding.fix}`"
    if finding.commit in report.commits:
        yield f"Broken by {report.commits[finding.commit]}"


def _summary(report: Report) -> str:
    if not (report.checked or report.passed_over):
        return "Nothing to check: there is no AGENTS.md, CLAUDE.md or other instruction file, rule or skill."
    rest = f" Not checked: {_named(report.passed_over)}." if report.passed_over else ""
    if not report.checked:
        return rest.lstrip()
    findings = report.faults.findings
    since = f" since {report.base}" if report.base else ""
    older = f" ({report.older:,} older, shown without --base)" if report.older else ""
    if not findings:
        if not report.has_history:
            return f"Nothing found{since}{older}, but this clone lacks history that the check needs.{rest}"
        return f"No stale references{since} in {_named(report.checked)}{older}.{rest}"
    files = count(len({each.file for each in findings}), "file")
    return (
        f"{count(len(findings), 'stale reference')}{since} in {files}{older}. "
        f"Correct each line, or end it with {LINE_MARK} if it is right.{rest}"
    )


def _named(files: list[str]) -> str:
    return ", ".join(files) if len(files) <= _NAMED_FILES else count(len(files), "instruction file")


FORMATS: dict[str, Callable[[Report], Iterator[str]]] = {
    "text": _as_text,
    "json": _as_json,
    "github": _as_annotations,
}
