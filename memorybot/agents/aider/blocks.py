"""Tells who wrote each line of a run.

Aider starts a person's lines with `#### ` and its own with `> `, and the model can write both. But Aider
ends those lines with two spaces, and leaves two blank lines between a reply and the next prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Writer = Literal["person", "aider", "model"]

_FENCE = "```"
_REPORT = "> Tokens: "
_AFTER_REPLY = (_REPORT, "> ^C", "> Applied edit to ", "> Unexpected error")


@dataclass
class Block:
    """One prompt, one reply, or one of Aider's notices."""

    writer: Writer
    line: int
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def split(lines: Sequence[str], first_line: int) -> list[Block]:
    return _Splitter(lines, first_line).blocks


def _fenced(lines: Sequence[str]) -> set[int]:
    """The lines inside code blocks. A reply that is cut off leaves its block open, and that is none."""
    inside: set[int] = set()
    opening = None
    for index, line in enumerate(lines):
        if line.rstrip() == _FENCE and opening is not None:
            inside.update(range(opening, index))
            opening = None
        elif line.startswith(_FENCE):
            opening = index
        elif line.startswith(_AFTER_REPLY):
            opening = None
    return inside


def _headings(lines: Sequence[str]) -> set[int]:
    """The `####` lines that prose follows at once, which it never does after a prompt."""
    found = set()
    for index in reversed(range(len(lines) - 1)):
        following = lines[index + 1]
        is_prose = following.strip() and not following.startswith(("####", ">"))
        if lines[index].startswith("####") and (is_prose or index + 1 in found):
            found.add(index)
    return found


class _Splitter:
    def __init__(self, lines: Sequence[str], first_line: int) -> None:
        # An editor may have trimmed the spaces, and old versions do not report after each reply.
        self._has_spaces = any(line.startswith(("> ", "#### ")) and line.endswith("  ") for line in lines)
        self._has_reports = any(line.startswith(_REPORT) for line in lines)
        self._lines = lines
        self._first_line = first_line
        self._code = _fenced(lines)
        self._headings = _headings(lines) if self._has_spaces else set()
        self.blocks: list[Block] = []
        self._writer: Writer | None = None
        self._blanks = 1
        self._in_long_notice = self._after_long_notice = False
        for index, line in enumerate(lines):
            self._take(index, line)
            self._blanks = 0 if line.strip() else self._blanks + 1

    def _take(self, index: int, line: str) -> None:
        ended = line.endswith("  ") or not self._has_spaces
        is_marked = ended and line[:5].rstrip() == "####" and index not in self._headings
        if self._in_long_notice and not (is_marked and self._blanks):
            # Only the first line of a notice has the prefix, and only the last the spaces.
            self.blocks[-1].lines.append(line.rstrip())
            self._in_long_notice = not ended
        elif self._writer == "model" and (index in self._code or not line.strip()):
            self.blocks[-1].lines.append(line)
        elif is_marked and self._may_prompt(index):
            self._add("person", index, line[5:].rstrip(), continues=not self._blanks)
            self._after_long_notice = False
        elif line[:2].rstrip() == ">" and self._may_notify(line, ended):
            self._add("aider", index, line[2:].rstrip(), continues=False)
            self._in_long_notice = not ended
            self._after_long_notice = not (ended or line.startswith(_REPORT))
        elif line.strip():
            writer: Writer = "aider" if self._writer == "aider" and not self._blanks else "model"
            self._add(writer, index, line, continues=True)

    def _may_prompt(self, index: int) -> bool:
        if self._writer != "model":
            return True
        # Spaces at the end of a command's output line make the rest of that output pass for a reply.
        was_output = self._after_long_notice and self._lines[index - 2].endswith("  ")
        return self._blanks >= (2 if self._has_reports and not was_output else 1)

    def _may_notify(self, line: str, ended: bool) -> bool:
        if self._writer != "model":
            return ended or not self._blanks
        return self._blanks > 0 and (ended or line.startswith(_REPORT))

    def _add(self, writer: Writer, index: int, text: str, continues: bool) -> None:
        if not (continues and writer == self._writer):
            self.blocks.append(Block(writer, self._first_line + index))
            self._writer, self._in_long_notice = writer, False
        self.blocks[-1].lines.append(text)
