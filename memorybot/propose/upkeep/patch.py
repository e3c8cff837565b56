"""A change to neighbouring lines of one file, and the stale references that it mends."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from memorybot.knowledge.markdown import Document
from memorybot.propose.upkeep.blocks import Block, mention_pattern
from memorybot.records import Edit, Finding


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
