"""Runs every search for stale references. Nearly all ask one thing: was it there when this line was written?"""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from markdown_it.tree import SyntaxTreeNode

from memorybot.check.names import absent_names, name_finding, once_held
from memorybot.check.paths import stale_paths, unusable_references
from memorybot.check.subject import CheckContext
from memorybot.check.tasks import stale_tasks
from memorybot.check.tools import stale_tools
from memorybot.instructions.files import Files
from memorybot.instructions.markdown import CODE, LISTS, Document, span
from memorybot.instructions.paths import matcher
from memorybot.records import Finding
from memorybot.text import CODE_SPAN

# No colon after the name: a pull request that quoted it would hold BOX_MARK, and pass for a memory one.
LINE_MARK = "<!-- memorybot-ignore -->"

_MARK = re.compile(r"<!--\s*memorybot-ignore(-file)?(?:[\s:][^<>]*)?-->", re.IGNORECASE)


@dataclass(frozen=True)
class _Marked:
    """`lines` are 0-based."""

    whole_file: bool
    lines: set[int]


class IgnoreRules:
    def __init__(self, files: Files, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._globs = matcher(patterns)
        self._marked = cache(lambda file: _marked_in(files.document(file)))

    def covers(self, file: str, line: int = 0, reference: str = "") -> bool:
        """With no `line`, whether it covers the whole file."""
        if any(self._is_listed(each) for each in (file, reference) if each):
            return True
        return self._marked(file).whole_file or line - 1 in self._marked(file).lines

    def _is_listed(self, text: str) -> bool:
        return text in self._patterns or self._globs.match_file(text)


def _marked_in(document: Document) -> _Marked:
    # In a code span, the mark is only being talked about.
    marks = [
        (number, mark)
        for number, line in enumerate(document.lines)
        if "<!--" in line
        for mark in _MARK.finditer(CODE_SPAN.sub("``", line))
    ]
    if not marks:
        return _Marked(False, set())
    block_ends = _block_ends(document)
    lines = set()
    for number, mark in marks:
        if mark[1]:
            continue
        lines.add(number)
        if mark.string.lstrip("> \t").rstrip() == mark[0]:
            start = _next_written(document, number)
            lines.update(range(start, block_ends.get(start, start + 1)))
    return _Marked(any(mark[1] and number not in document.lines_in_code for number, mark in marks), lines)


def _next_written(document: Document, number: int) -> int:
    """Formatters put a blank line after a comment."""
    later = range(number + 1, len(document.lines))
    return next((each for each in later if document.lines[each].strip("> \t\r\n")), number)


def _block_ends(document: Document) -> dict[int, int]:
    """By their first lines. Of blocks that start together, the outermost."""
    ends: dict[int, int] = {}
    for _, node in document.nodes(*CODE, *LISTS, "table"):
        if not _resumes_a_list(node):
            ends.setdefault(*span(node))
    return ends


def _resumes_a_list(node: SyntaxTreeNode) -> bool:
    """A comment between two items cuts their list in two, but is not meant for all the rest."""
    comment = node.previous_sibling if node.type in LISTS else None
    before = comment and comment.previous_sibling
    return before is not None and before.type == node.type


def stale_references(subject: CheckContext, ignore: Sequence[str] = ()) -> list[Finding]:
    """Without those that a comment silences, or `ignore`, which is the setting `check_ignore`."""
    if not subject.checked:
        return []
    # Git reads the history while this thread reads the code. The other thread must not call `Repository.blob`,
    # whose one process is not for threads.
    with ThreadPoolExecutor(1) as pool:
        past = pool.submit(lambda: subject.past)
        absent = absent_names(subject)
        past.result()
        held = pool.submit(once_held, absent, subject)
        found = [
            *unusable_references(subject),
            *stale_paths(subject),
            *stale_tasks(subject),
            *stale_tools(subject),
        ]
        found += [name_finding(*name, subject) for name in held.result()]
    found = list(_apart(found))
    silence = IgnoreRules(subject.files, ignore)
    heard = (
        finding for finding in found if not silence.covers(finding.file, finding.line, finding.reference)
    )
    return sorted(heard, key=lambda finding: (finding.file, finding.line, finding.column))


def _apart(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Of those about the same words, yield the first."""
    taken: set[tuple[str, int, int]] = set()
    for finding in findings:
        columns = range(finding.column, finding.column + len(finding.reference))
        places = {(finding.file, finding.line, column) for column in columns}
        if taken.isdisjoint(places):
            taken |= places
            yield finding
