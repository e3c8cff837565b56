"""Makes edits from line numbers, which count from 1. An edit is then found by its text, on any later base."""

import re

from memorybot.knowledge.edit import NoPlaceError
from memorybot.knowledge.generated import in_block
from memorybot.knowledge.markdown import HEADING_SEPARATOR, Document
from memorybot.records import Edit, Passage


def passage_at(document: Document, file: str, line: int | None) -> Passage | None:
    """Return the passage that holds the line, or the last above it under the same heading."""
    if line is None or not 0 < line <= len(document.lines):
        return None
    start = document.section_at(line - 1).start
    above = (passage for passage in document.passages(file) if start < passage.line <= line)
    return max(above, key=lambda passage: passage.line, default=None)


def addition_at(document: Document, file: str, line: int | None, heading: str, text: str) -> Edit:
    """Return the edit that adds a rule after the line, or under a new heading after the line's section.

    The `heading` may have its marks. With three or more it is a subsection of one that holds the line.
    """
    passage = passage_at(document, file, line)
    if heading:
        if line and not passage:  # It is a heading's line.
            passage = passage_at(document, file, document.end_of(document.section_at(line - 1)))
        path = _new_path(document, passage, heading)
        return Edit(file=file, heading=path, new=text, after=passage.text if passage else "")
    if line and document.lines:
        _check_line(document, file, line, passage)
    if passage:
        return Edit(file=file, heading=passage.heading, new=text, after=passage.text)
    return Edit(file=file, heading=document.section_at((line or len(document.lines)) - 1).path, new=text)


def replacement_at(document: Document, file: str, line: int | None, old: str, new: str) -> Edit:
    """Return the edit that replaces whole words of the passage that holds the line."""
    passage = passage_at(document, file, line)
    words = re.compile(rf"(?:(?<!\w)|(?!\w)){re.escape(old)}(?:(?!\w)|(?<!\w))", re.ASCII)
    if not (line and passage and old and len(words.findall(passage.text)) == 1):
        raise NoPlaceError(f"the words that it replaces are not on that line of {file}, or are there twice")
    _check_line(document, file, line, passage)
    return Edit(
        file=file, heading=passage.heading, old=passage.text, new=words.sub(lambda _: new, passage.text)
    )


def _new_path(document: Document, passage: Passage | None, heading: str) -> str:
    title, level = heading.lstrip("# "), min(len(heading) - len(heading.lstrip("#")), 6)
    parents = [
        section
        for section in document.sections
        if passage and 1 < section.level < level and section.top < passage.line <= document.end_of(section)
    ]
    return f"{parents[-1].path}{HEADING_SEPARATOR}{title}" if parents else title


def _check_line(document: Document, file: str, line: int, passage: Passage | None) -> None:
    if not 0 < line <= len(document.lines):
        raise NoPlaceError(f"{file} has no line {line}")
    if problem := in_block(file, document, [line - 1]):
        raise NoPlaceError(problem)
    if (
        passage
        and sum(
            (other.heading, other.text) == (passage.heading, passage.text)
            for other in document.passages(file)
        )
        > 1
    ):
        raise NoPlaceError(f"line {line} of {file} cannot be told from another under the same heading")
