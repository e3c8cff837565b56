"""Applies an edit by inserting or changing whole lines, so that every other byte stays."""

from functools import lru_cache

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.generated import changed_block, in_block
from memorybot.knowledge.lists import is_catalogue, is_introduced
from memorybot.knowledge.markdown import MAX_BYTES, TOO_LARGE, Document, Section, last_title, prose_of, span
from memorybot.knowledge.splice import Splice, is_gap
from memorybot.records import Edit
from memorybot.text import printable

# A hundred edits may be tried on one file, and a dozen in a row more than once.
document_of = lru_cache(maxsize=32)(Document)


class NoPlaceError(Exception):
    """The edit does not fit the file; the message says why."""


def apply_edit(data: bytes, edit: Edit) -> bytes:
    """No bytes stand for no file, in `data` and in the result."""
    if makes_file(edit):
        if data:
            raise NoPlaceError(f"{edit.file} exists already")
        return edit.template.encode()
    if len(data) > MAX_BYTES:
        raise NoPlaceError(f"{edit.file} {TOO_LARGE}")
    document = document_of(data or edit.template.encode())
    if not edit.new.isascii() and document.is_in_code_page:
        raise NoPlaceError(f"{edit.file} would hold two encodings; save it as UTF-8")
    lines = splice_for(document, edit).applied_to(document)
    edited = document.encode(lines) if lines or not edit.verbatim else b""
    if document_of(edited).text() != "\n".join(line.rstrip("\r\n") for line in lines):
        raise NoPlaceError(f"{edit.file} would be read in another encoding; start it with a byte order mark")
    if edit.new and not edit.verbatim and not headings_over(document_of(edited), edit):
        raise NoPlaceError(
            f"it would not stand as a line of its own in {edit.file}; look for an unclosed code fence"
        )
    if problem := changed_block(edit.file, document, document_of(edited)):
        raise NoPlaceError(problem)
    return edited


@lru_cache(maxsize=64)
def splice_for(document: Document, edit: Edit) -> Splice:
    if edit.verbatim:
        wanted = _verbatim(document, edit)
    elif edit.new:
        wanted = _replace(document, edit) if edit.old else _add(document, edit)
    else:
        wanted = _remove(document, edit)
    if splice := wanted.kept_apart(document):
        return splice
    raise NoPlaceError(f"it would change how the lines around it are read, in {edit.file}")


def makes_file(edit: Edit) -> bool:
    """Whether writing its template is the whole edit."""
    return bool(edit.template and headings_over(Document(edit.template.encode()), edit))


def headings_over(document: Document, edit: Edit) -> list[str]:
    """The heading of each place where the edit's new text stands."""
    if edit.verbatim:
        return [document.section_at(start).path for start, _ in _runs(document, edit.new)]
    return [passage.heading for passage in document.passages(edit.file) if passage.text == edit.new]


def _lines_of(text: str) -> list[str]:
    return [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _runs(document: Document, text: str) -> list[tuple[int, int]]:
    """Where these whole lines stand."""
    wanted, lines = _lines_of(text), _lines_of(document.text() + "\n")
    starts = (n for n, line in enumerate(lines) if wanted and line == wanted[0])
    return [(n, n + len(wanted)) for n in starts if lines[n : n + len(wanted)] == wanted]


def _verbatim(document: Document, edit: Edit) -> Splice:
    new = _lines_of(edit.new)
    if not edit.old:
        return _add_lines(document, edit.heading, new)
    if not new and _lines_of(edit.old) == _lines_of(printable(document.text() + "\n")):
        return Splice(0, len(document.lines), [])
    found = _old_lines(document, edit)
    if found is None:
        lines = (line for run in _runs(document, edit.old) for line in range(*run))
        raise NoPlaceError(
            in_block(edit.file, document, lines) or f"the lines that it changes are not in {edit.file}"
        )
    return Splice(*found, new) if new else _cut(document, *found)


def _old_lines(document: Document, edit: Edit) -> tuple[int, int] | None:
    """The last copy under the heading, so that of a line that is there twice the first stays."""
    found = (
        (start, end)
        for start, end in reversed(_runs(document, edit.old))
        if start >= document.front_matter_end
        and (not edit.heading or document.section_at(start).path == edit.heading)
        and document.managed_lines.isdisjoint(range(start, end))
    )
    return next(found, None)


def is_found_at(document: Document, edit: Edit, line: int) -> bool:
    """Whether a verbatim edit would take the lines that start there, and can be stored as text."""
    found = _old_lines(document, edit)
    return found is not None and found[0] == line and printable(edit.old) == edit.old


def _paragraph(document: Document, edit: Edit) -> SyntaxTreeNode:
    for section, node in document.nodes("paragraph"):
        wanted = (section.path, prose_of(node)) == (edit.heading, edit.old)
        if wanted and document.managed_lines.isdisjoint(range(*span(node))):
            return node
    lines = (each.line - 1 for each in document.passages(edit.file) if each.text == edit.old)
    raise NoPlaceError(
        in_block(edit.file, document, lines)
        or f"the rule that it replaces is not a paragraph or list item of {edit.file}"
    )


def _replace(document: Document, edit: Edit) -> Splice:
    node = _paragraph(document, edit)
    start, end = span(node)
    words = node.children[0].content.split("\n")
    marker, found, _ = document.text(start, start + 1).rpartition(words[0].strip())
    if not found:
        raise NoPlaceError(f"the rule that it replaces holds bytes that are not text, in {edit.file}")
    last = document.text(end - 1, end)
    return Splice(start, end, [marker + edit.new + last[len(last.rstrip()) :]])


def _remove(document: Document, edit: Edit) -> Splice:
    node = _paragraph(document, edit)
    if node.parent and node.parent.type == "list_item" and len(node.siblings) > 1:
        raise NoPlaceError(f"other lines of {edit.file} hang from the rule that it removes")
    start, end = span(node)
    return _cut(document, document.cut_start(start, end), end)


def _cut(document: Document, start: int, end: int) -> Splice:
    """Of the gaps above and below it, one goes too."""
    lines = document.lines
    if is_gap("".join(lines[end : end + 1])):
        if start and is_gap(lines[start - 1]):
            start -= 1
        elif not start and end < len(lines):
            end += 1
    return Splice(start, end, [])


def _section(document: Document, heading: str) -> Section | None:
    # A heading that an earlier edit created has other headings above it in its path.
    sections = [document.sections[0], *document.open_sections()]
    title = last_title(heading)
    matches = [s for s in sections if s.path == heading] or [s for s in sections if s.title == title]
    return matches[0] if matches else None


def _add(document: Document, edit: Edit) -> Splice:
    section = _section(document, edit.heading)
    blocks = document.own_blocks(section) if section else []
    # Only a closing list is continued: an earlier one is introduced as a list of something else.
    if not blocks or blocks[-1].type != "bullet_list":
        marker = _usual_bullet(document)
    elif is_catalogue(blocks[-1]) or is_introduced(blocks[-1]):
        marker = ""
    else:
        marker = _bullet(document, blocks[-1].children[-1])
    return _add_lines(document, edit.heading, [marker + edit.new])


def _add_lines(document: Document, heading: str, added: list[str]) -> Splice:
    section = _section(document, heading)
    if section is None:
        title = f"{_heading_marks(document)} {last_title(heading)}"
        return _insert(document, document.marks.end, [title, "", *added], apart=True)
    blocks = document.own_blocks(section)
    end = document.content_end(section.start, span(blocks[-1])[1] if blocks else section.start)
    items = blocks[-1].children if blocks and blocks[-1].type == "bullet_list" else []
    joins = bool(items and added) and added[0].lstrip().startswith(
        (f"{items[0].markup} ", f"{items[0].markup}\t")
    )
    loose = len(items) > 1 and not document.lines[span(items[1])[0] - 1].strip()
    return _insert(document, end, added, apart=loose or not joins)


def _insert(document: Document, index: int, added: list[str], apart: bool) -> Splice:
    before, after = document.lines[:index], document.lines[index:]
    if apart and before and before[-1].strip():
        added = ["", *added]
    if apart and after and after[0].strip():
        added = [*added, ""]
    return Splice(index, index, added)


def _bullet(document: Document, item: SyntaxTreeNode) -> str:
    indent, marker, rest = document.lines[span(item)[0]].partition(item.markup)
    return indent + marker + (rest[: len(rest) - len(rest.lstrip(" \t"))][:3] or " ")


def _usual_bullet(document: Document) -> str:
    markers = [node.markup for _, node in document.nodes("bullet_list")]
    return max("-*+", key=markers.count) + " "


def _heading_marks(document: Document) -> str:
    """A lone top heading is the file's title, so new sections go one level below it."""
    levels = [section.level for section in document.sections[1:]]
    return "#" if levels.count(1) > 1 else "##"
