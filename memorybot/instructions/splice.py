"""Puts lines in the place of others, so that the rest keep their bytes and their meaning."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple, Self

from memorybot.instructions.markdown import Document, ending, parsed, span

_LEAVES = ("paragraph", "heading", "fence", "code_block", "html_block", "hr", "tr")


class _Role(NamedTuple):
    """The kind of block that a line is in, how deep that is, and whether the line starts it."""

    kind: str
    depth: int
    starts: bool


def shared_start(first: list[str], second: list[str]) -> int:
    """Return how many items both start with."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


def is_gap(line: str) -> bool:
    """Return whether the line is blank. A form feed or a no-break space counts as text."""
    return not line.strip(" \t\r\n")


@dataclass(frozen=True)
class Splice:
    """A replacement of the lines from `start` up to `end` by `new` ones, which have no line endings."""

    start: int
    end: int
    new: list[str]

    def applied_to(self, document: Document) -> list[str]:
        """Return the document's lines after the change, with their endings."""
        lines = list(document.lines)
        is_unended = bool(lines) and not ending(lines[-1])
        if is_unended:
            lines[-1] += document.newline
        lines[self.start : self.end] = _with_endings(self.new, lines[self.start : self.end], document.newline)
        for number in range(max(self.start, 1), min(self.start + len(self.new) + 1, len(lines))):
            # A lone CR and an empty line after it would be read as one CRLF.
            if lines[number - 1].endswith("\r") and lines[number] == "\n":
                if number > self.start:
                    lines[number - 1] += "\n"
                else:
                    lines[number] = "\r\n"
        while is_unended and lines and ending(lines[-1]):  # The file keeps its lack of a final newline.
            lines[-1:] = filter(None, [lines[-1].rstrip("\r\n")])
        return lines

    def kept_apart(self, document: Document) -> Self | None:
        """Return it with the blank lines that keep its neighbours' meaning, or None if none would."""
        if self.start < document.front_matter_end:  # The whole file goes.
            return self
        top = document.section_at(max(self.start - 1, 0)).top
        stop = next(
            (section.start for section in document.sections if section.top >= self.end and section.level),
            None,
        )
        above, below = document.lines[top : self.start], document.lines[self.end : stop]
        was = _roles(document.lines[top:stop])
        old = was[len(above)] if self.new and self.start < self.end else None
        for before, after in (([], []), ([], [""]), ([""], []), ([""], [""])):
            new = [*before, *self.new, *after]
            now = _roles([*above, *new, *below])
            around = [*range(len(above)), *range(-len(below), 0)]
            first = now[len(above) + len(before)] if old and old.starts else None
            is_joined = first and first.kind in ("paragraph", "html_block") and not first.starts
            if not is_joined and all(_keeps_role(was[number], now[number]) for number in around):
                return replace(self, new=new)
        return None


def _with_endings(new: list[str], old: list[str], usual: str) -> list[str]:
    """Return the new lines, each with the ending of the line whose place it takes."""
    ended = []
    matcher = SequenceMatcher(None, [line.rstrip("\r\n") for line in old], new)
    for change, old_start, old_end, start, end in matcher.get_opcodes():
        endings = map(ending, old[old_start:old_end])
        ended += [
            line + (next(endings, usual) if line or change == "equal" else usual) for line in new[start:end]
        ]
    return ended


def _roles(lines: list[str]) -> list[_Role | None]:
    roles: list[_Role | None] = [None] * len(lines)
    for node in parsed(lines).walk(include_self=False):
        if node.type in _LEAVES:
            start, end = span(node)
            roles[start:end] = [_Role(node.type, node.level, number == start) for number in range(start, end)]
    return [None if is_gap(line) else role for line, role in zip(lines, roles, strict=True)]


def _keeps_role(was: _Role | None, now: _Role | None) -> bool:
    """Return whether a line is read as before.

    It may come to start its block, but only code may take in another block's lines.
    """
    if was is None or now is None:
        return was == now
    return was[:2] == now[:2] and (now.starts or not was.starts or now.kind == "code_block")
