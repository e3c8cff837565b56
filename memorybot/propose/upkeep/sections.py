"""The whole sections of a file, and what it takes for one to stand in another file."""

import posixpath
import re
from collections.abc import Iterator

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.markdown import Document, Section, Span, span
from memorybot.text import CODE_SPAN

_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?![a-z][\w+.-]*:|/)([^)\s]+)", re.IGNORECASE)
_DEFINITION = re.compile(r"^ {0,3}(\[[^\]]{1,999}\]):", re.MULTILINE)


def whole_sections(document: Document) -> Iterator[tuple[Section, Span, list[Section]]]:
    """Each with all the lines under its heading, and the sections that those are in."""
    sections = document.open_sections()
    for section in sections:
        stop = document.end_of(section)
        parts = [each for each in document.sections[1:] if section.top <= each.top < stop]
        blocks = _blocks(document, parts)
        is_whole_file = len(parts) == len(sections) and section.level == 1
        if blocks and not is_whole_file:
            start = next(n for n in range(section.start, stop) if document.lines[n].strip())
            yield (
                section,
                (start, document.content_end(start, max(span(blocks[-1])[1], parts[-1].start))),
                parts,
            )


def _blocks(document: Document, parts: list[Section]) -> list[SyntaxTreeNode]:
    return [*(block for each in parts[:-1] for block in each.blocks), *document.own_blocks(parts[-1])]


def can_move(document: Document, lines: Span) -> bool:
    """Not if an import, a link or another tool depends on where it stands."""
    text, whole = document.text(*lines), document.text()
    headed = (each for each in document.sections[1:] if each.top in range(*lines))
    return not (
        Document(text.encode()).imports()
        or not document.managed_lines.isdisjoint(range(*lines))
        or any(span(node)[0] in range(*lines) for _, node in document.nodes("html_block"))
        or re.search(r"\]\(<|\b(?:href|src)=", text)
        or any(label.lower() in text.lower() for label in _DEFINITION.findall(whole))
        or any(f"{each.anchor})" in whole for each in headed)
    )


def relinked(text: str, source: str, destination: str) -> str:
    """The text of one file, with its relative links as they must be in another."""

    def moved(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        path, mark, anchor = match[1].partition("#")
        target = posixpath.join(posixpath.dirname(source), path) if path else source
        relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(destination)}")
        return relative + ("/" if path.endswith("/") else "") + mark + anchor

    code = Document(text.encode()).lines_in_code
    return "\n".join(
        line if n in code else _TARGET.sub(moved, line) for n, line in enumerate(text.split("\n"))
    )
