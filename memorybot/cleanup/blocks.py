"""A change to neighbouring lines of one file, and the stale references that it mends."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from markdown_it.tree import SyntaxTreeNode

from memorybot.instructions.markdown import CODE, Document, code_lines, outwards, span
from memorybot.records import Edit, Finding

_MOST_LINES = 25


@dataclass(frozen=True)
class Block:
    """A list item with all that hangs from it, a table row, a paragraph, or code between blank lines.

    `lines` count from 0. `node` is None for a heading, and for one line of something too long.
    """

    document: Document
    lines: range
    node: SyntaxTreeNode | None
    findings: tuple[Finding, ...]

    @property
    def file(self) -> str:
        return self.findings[0].file

    @property
    def text(self) -> str:
        return self.document.text(self.lines.start, self.lines.stop)


def mention_pattern(finding: Finding) -> re.Pattern[str]:
    """Match its reference where that stands whole, and is not the number of a step."""
    ends = r"(?![\w-]|[.:]\w)" if finding.reference[-1].isalnum() else ""
    after = r"[^\w\s]" if finding.problem == "disabled" else ends
    return re.compile(rf"(?<![\w./-])(?!\d+[.)] ){re.escape(finding.reference)}{after}")


def repeats(document: Document, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the file's other lines with these references, where they may be stale too or may be right."""
    reported = {(found.line, found.reference) for found in findings}
    taken = {(found.line, found.column) for found in findings}
    for finding in {found.reference: found for found in findings}.values():
        pattern = mention_pattern(finding)
        for number, text in enumerate(document.lines, 1):
            found = (
                finding.reference in text
                and (number, finding.reference) not in reported
                and pattern.search(text)
            )
            if found and (number, found.start()) not in taken:
                yield finding.but(line=number, column=found.start(), fix=None)


def blocks_of(document: Document, findings: Sequence[Finding]) -> list[Block]:
    """For the findings of one file. No two blocks overlap."""
    leaves = {
        line: node for _, node in document.nodes("paragraph", "tr", *CODE) for line in range(*span(node))
    }
    around = [(*_around(document, leaves.get(found.line - 1), found.line - 1), found) for found in findings]
    blocks: list[Block] = []
    for lines, node, finding in sorted(around, key=lambda place: (place[0].start, -place[0].stop)):
        if blocks and lines.start in (last := blocks[-1]).lines:
            blocks[-1] = Block(document, last.lines, last.node, (*last.findings, finding))
        else:
            blocks.append(Block(document, lines, node, (finding,)))
    return blocks


def _around(
    document: Document, node: SyntaxTreeNode | None, line: int
) -> tuple[range, SyntaxTreeNode | None]:
    if node is None:
        return range(line, line + 1), None
    if node.type in CODE:
        code = code_lines(node)
        gaps = [code.start - 1, *(number for number in code if not document.lines[number].strip()), code.stop]
        lines = range(max(gap for gap in gaps if gap < line) + 1, min(gap for gap in gaps if gap > line))
    elif all(text.startswith("@") for text in document.lines[slice(*span(node))]):
        lines = range(line, line + 1)  # To Markdown, imports below each other are one paragraph.
    else:
        is_item = node.parent and node.parent.type == "list_item" and node.previous_sibling is None
        node = node.parent if node.parent and is_item else node
        lines = range(span(node)[0], document.content_end(*span(node)))
    return (lines, node) if len(lines) <= _MOST_LINES else (range(line, line + 1), None)


def removable(blocks: Iterable[Block]) -> Iterator[tuple[Block, range]]:
    """Yield those that leave no empty list, table, fence or section, and no gap in numbered steps, if all go.

    With each come its lines. In code and in a quotation they include a blank one, which no later step closes up.
    """
    blocks = list(blocks)
    gone = {(block.file, line) for block in blocks for line in block.lines}

    def can_go(block: Block, node: SyntaxTreeNode) -> bool:
        if node.type in CODE:
            others = [line for line in code_lines(node) if block.document.lines[line].strip()]
        elif node.parent and not node.parent.is_root:
            others = [span(sibling)[0] for sibling in node.siblings]
        else:
            section = block.document.section_at(block.lines.start)
            others = [span(sibling)[0] for sibling in section.blocks if sibling.type != "hr"]
            others += range(*span(node))
            before = block.document.text(section.start, block.lines.start).rstrip("\n* ")
            if before.endswith((":", "\uff1a")) or block.text.rstrip("* ").endswith((":", "\uff1a")):
                return False
        is_step = (
            node.type == "list_item"
            and node.info
            and node.next_sibling
            and node.next_sibling.info != node.info
        )
        is_head = any(outer.type == "thead" for outer in outwards(node))
        return any((block.file, line) not in gone for line in others) and not (is_step or is_head)

    for block in blocks:
        if block.node and can_go(block, block.node):
            yield block, _with_gap(block, block.node, gone)


def _with_gap(block: Block, node: SyntaxTreeNode, gone: set[tuple[str, int]]) -> range:
    is_quoted = node.parent is not None and node.parent.type == "blockquote"
    around = (
        range(*span(node.parent))
        if node.parent and is_quoted
        else code_lines(node)
        if node.type in CODE
        else ()
    )
    blank = {line for line in around if not block.document.lines[line].strip("> \t\r\n")}
    start, stop = block.lines.start, block.lines.stop
    if any(line < start and line not in blank and (block.file, line) not in gone for line in around):
        return range(start - (start - 1 in blank), stop)
    return range(start, stop + (stop in blank))


@dataclass(frozen=True)
class Patch:
    """`new` takes the place of the `lines`, counted from 0."""

    lines: range
    new: tuple[str, ...]
    findings: tuple[Finding, ...]
    engine: str = "builtin"

    @property
    def file(self) -> str:
        return self.findings[0].file

    def edit(self, document: Document) -> Edit:
        start = self.lines.start
        old, new = document.text(start, self.lines.stop), "\n".join(self.new)
        # A last line that is empty would be taken for the end of the one before.
        old, new = (text + "\n" if text.endswith("\n") else text for text in (old, new))
        return Edit(file=self.file, heading=document.section_at(start).path, old=old, new=new, verbatim=True)


def rewritten(block: Block, text: str) -> Iterator[Patch]:
    """Yield the patch that gives a block a model's text, if that mends any of it. It holds only what changes."""
    mended = tuple(
        finding if finding.fix and finding.fix in text else finding.but(fix=None)
        for finding in block.findings
        for mentions in [mention_pattern(finding).findall]
        if len(mentions(text)) < len(mentions(block.text))
    )
    old, new = block.text.split("\n"), text.split("\n")
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    lines = range(block.lines.start + start, block.lines.stop - end)
    if mended and lines:
        yield Patch(lines, tuple(new[start : len(new) - end]), mended, "model")


def _shared(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, old, new))))
