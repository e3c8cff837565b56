"""The blocks of Markdown around stale references, and the patches that change or remove them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from markdown_it.tree import SyntaxTreeNode

from memorybot.instructions.markdown import CODE, Document, code_lines, outwards, span
from memorybot.records import Edit, Finding

_MOST_LINES = 25
_COLONS = (":", "\uff1a")

# A file, and a line of it counted from 0.
_Line = tuple[str, int]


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


@dataclass(frozen=True)
class Patch:
    """A change that fixes `findings`: `new` takes the place of the `lines`, counted from 0."""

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


def blocks_of(document: Document, findings: Sequence[Finding]) -> list[Block]:
    """Return the blocks around the findings of one file. No two overlap."""
    leaves = {
        line: node for _, node in document.nodes("paragraph", "tr", *CODE) for line in range(*span(node))
    }
    around = [_block_around(document, leaves.get(finding.line - 1), finding) for finding in findings]
    blocks: list[Block] = []
    for block in sorted(around, key=lambda block: (block.lines.start, -block.lines.stop)):
        if blocks and block.lines.start in blocks[-1].lines:
            blocks[-1] = replace(blocks[-1], findings=blocks[-1].findings + block.findings)
        else:
            blocks.append(block)
    return blocks


def _block_around(document: Document, node: SyntaxTreeNode | None, finding: Finding) -> Block:
    line = finding.line - 1
    alone = Block(document, range(line, line + 1), None, (finding,))
    if node is None:
        return alone
    if node.type in CODE:
        code = code_lines(node)
        gaps = [code.start - 1, *(number for number in code if not document.lines[number].strip()), code.stop]
        lines = range(max(gap for gap in gaps if gap < line) + 1, min(gap for gap in gaps if gap > line))
    elif all(text.startswith("@") for text in document.lines[slice(*span(node))]):
        lines = alone.lines  # To Markdown, imports below each other are one paragraph.
    else:
        if node.parent and node.parent.type == "list_item" and node.previous_sibling is None:
            node = node.parent
        lines = range(span(node)[0], document.content_end(*span(node)))
    return replace(alone, lines=lines, node=node) if len(lines) <= _MOST_LINES else alone


def other_mentions(document: Document, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the file's other lines with these references, where they may be stale too or may be right."""
    reported = {(finding.line, finding.reference) for finding in findings}
    taken = {(finding.line, finding.column) for finding in findings}
    for reference, finding in {finding.reference: finding for finding in findings}.items():
        pattern = _mention_pattern(finding)
        for number, text in enumerate(document.lines, 1):
            match = reference in text and (number, reference) not in reported and pattern.search(text)
            if match and (number, match.start()) not in taken:
                yield finding.but(line=number, column=match.start(), fix=None)


def _mention_pattern(finding: Finding) -> re.Pattern[str]:
    """Return a pattern for its reference where that stands whole, and is not the number of a step."""
    ends = r"(?![\w-]|[.:]\w)" if finding.reference[-1].isalnum() else ""
    after = r"[^\w\s]" if finding.problem == "disabled" else ends
    return re.compile(rf"(?<![\w./-])(?!\d+[.)] ){re.escape(finding.reference)}{after}")


def rewrite_patch(block: Block, text: str) -> Patch | None:
    """Return the patch that gives a block a model's text, if that fixes any of it. It holds only what changes."""
    fixed = []
    for finding in block.findings:
        mention = _mention_pattern(finding)
        if len(mention.findall(text)) < len(mention.findall(block.text)):
            fixed.append(finding if finding.fix and finding.fix in text else finding.but(fix=None))
    old, new = block.text.split("\n"), text.split("\n")
    start = _equal_lines(old, new)
    end = _equal_lines(old[start:][::-1], new[start:][::-1])
    lines = range(block.lines.start + start, block.lines.stop - end)
    return (
        Patch(lines, tuple(new[start : len(new) - end]), tuple(fixed), "model") if fixed and lines else None
    )


def _equal_lines(old: list[str], new: list[str]) -> int:
    """Count the lines at the start that are the same in both."""
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def removable(blocks: Sequence[Block]) -> Iterator[tuple[Block, range]]:
    """Yield the blocks that can go if all of them do, each with the lines to remove."""
    gone = {(block.file, line) for block in blocks for line in block.lines}
    for block in blocks:
        if block.node and _can_go(block, block.node, gone):
            yield block, _with_blank_line(block, block.node, gone)


def _can_go(block: Block, node: SyntaxTreeNode, gone: set[_Line]) -> bool:
    """Return whether it leaves no empty list, table, fence or section, and no gap in numbered steps."""
    if node.type in CODE:
        others = [line for line in code_lines(node) if block.document.lines[line].strip()]
    elif node.parent and not node.parent.is_root:
        others = [span(sibling)[0] for sibling in node.siblings]
    else:
        section = block.document.section_at(block.lines.start)
        others = [span(sibling)[0] for sibling in section.blocks if sibling.type != "hr"]
        others += range(*span(node))
        before = block.document.text(section.start, block.lines.start).rstrip("\n* ")
        if before.endswith(_COLONS) or block.text.rstrip("* ").endswith(_COLONS):
            return False
    following = node.next_sibling
    is_step = node.type == "list_item" and node.info and following and following.info != node.info
    is_head = any(outer.type == "thead" for outer in outwards(node))
    return any((block.file, line) not in gone for line in others) and not (is_step or is_head)


def _with_blank_line(block: Block, node: SyntaxTreeNode, gone: set[_Line]) -> range:
    """Return its lines, and in code or a quotation a blank one too, which no later step closes up."""
    if node.parent and node.parent.type == "blockquote":
        around = range(*span(node.parent))
    elif node.type in CODE:
        around = code_lines(node)
    else:
        return block.lines
    blank = {line for line in around if not block.document.lines[line].strip("> \t\r\n")}
    start, stop = block.lines.start, block.lines.stop
    if any(line < start and line not in blank and (block.file, line) not in gone for line in around):
        return range(start - (start - 1 in blank), stop)
    return range(start, stop + (stop in blank))
