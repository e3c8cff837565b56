"""Applies an edit by inserting or changing whole lines, so that every other byte stays."""

import difflib

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.markdown import HEADING_SEPARATOR, Document, Section, span
from memorybot.records import Edit
from memorybot.text import printable


class NoPlaceError(Exception):
    """The edit does not fit the file; the message says why."""


def apply_edit(data: bytes, edit: Edit) -> bytes:
    document = Document(data or edit.template.encode())
    if not data and any(passage.text == edit.new for passage in document.passages(edit.file)):
        return edit.template.encode()
    if not edit.new:
        return document.encode(_remove(document, edit))
    lines = _replace(document, edit) if edit.old else _add(document, edit)
    edited = document.encode(lines)
    if not any(passage.text == edit.new for passage in Document(edited).passages(edit.file)):
        raise NoPlaceError(
            f"it would not stand as a line of its own in {edit.file}; look for an unclosed code fence"
        )
    return edited


def diff(before: bytes | None, edit: Edit, context: int = 2) -> str:
    def shown(data: bytes) -> list[str]:
        return [printable(line.rstrip("\r\n")) for line in Document(data).lines]

    old_name = "/dev/null" if before is None else f"a/{edit.file}"
    old, new = shown(before or b""), shown(apply_edit(before or b"", edit))
    return (
        "\n".join(difflib.unified_diff(old, new, old_name, f"b/{edit.file}", n=context, lineterm="")) + "\n"
    )


def _line_of(document: Document, edit: Edit) -> int:
    for passage in document.passages(edit.file):
        index = passage.line - 1
        wanted = (passage.heading, passage.text) == (edit.heading, edit.old)
        if wanted and edit.old in document.lines[index] and index not in document.managed_lines:
            return index
    raise NoPlaceError(f"the rule that it replaces is not one line of {edit.file}")


def _replace(document: Document, edit: Edit) -> list[str]:
    lines, index = list(document.lines), _line_of(document, edit)
    lines[index] = lines[index].replace(edit.old, edit.new, 1)
    return lines


def _remove(document: Document, edit: Edit) -> list[str]:
    """The heading goes too, if nothing else stands under it."""
    lines, start = document.lines, _line_of(document, edit)
    end = start + 1
    section, *later = document.sections[sum(each.start <= start for each in document.sections) - 1 :]
    stop = later[0].start - 1 if later else len(lines)
    is_alone = not "".join([*lines[section.start : start], *lines[end:stop]]).strip()
    is_leaf = section.level > 1 and not (later and later[0].level > section.level)
    if is_alone and is_leaf and lines[section.start - 1].startswith("#"):
        start = section.start - 1
    if start and not lines[start - 1].strip() and not "".join(lines[end : end + 1]).strip():
        start -= 1
    kept = [*lines[:start], *lines[end:]]
    if kept and not lines[-1].endswith(("\n", "\r")):  # The file keeps its lack of a final newline.
        kept[-1] = kept[-1].rstrip("\r\n")
    return kept


def _add(document: Document, edit: Edit) -> list[str]:
    # A heading that an earlier edit created has other headings above it in its path.
    sections = [document.sections[0], *document.open_sections()]
    title = edit.heading.rpartition(HEADING_SEPARATOR)[2]
    matches = [s for s in sections if s.path == edit.heading] or [s for s in sections if s.title == title]
    if not matches:
        added = [f"{_heading_marks(document)} {title}", "", _usual_bullet(document) + edit.new]
        return _insert(document, len(document.lines), added, apart=True)
    section = matches[0]
    blocks = [block for block in section.blocks if span(block)[0] not in document.managed_lines]
    while blocks and _closes_a_section(blocks[-1]):
        blocks.pop()
    # Only a closing list is continued: an earlier one is introduced as a list of something else.
    if blocks and blocks[-1].type == "bullet_list":
        items = blocks[-1].children
        loose = len(items) > 1 and not document.lines[span(items[1])[0] - 1].strip()
        end = _content_end(document, section, blocks)
        return _insert(document, end, [_bullet(document, items[-1]) + edit.new], apart=loose)
    end = _content_end(document, section, blocks)
    return _insert(document, end, [_usual_bullet(document) + edit.new], apart=True)


def _closes_a_section(block: SyntaxTreeNode) -> bool:
    """A divider, or a comment or anchor that leads into the next heading."""
    return block.type == "hr" or (block.type == "html_block" and block.content.startswith(("<!--", "<a ")))


def _content_end(document: Document, section: Section, blocks: list[SyntaxTreeNode]) -> int:
    end = span(blocks[-1])[1] if blocks else section.start
    while end > section.start and not document.lines[end - 1].strip():
        end -= 1
    return end


def _insert(document: Document, index: int, added: list[str], apart: bool) -> list[str]:
    before, after = document.lines[:index], document.lines[index:]
    if apart and before and before[-1].strip():
        added = ["", *added]
    if apart and after and after[0].strip():
        added = [*added, ""]
    if before and not before[-1].endswith(("\n", "\r")):  # The file keeps its lack of a final newline.
        return [*before, *(document.newline + line for line in added)]
    return [*before, *(line + document.newline for line in added), *after]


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
