"""Reads JSON Lines as agents really write them: some lines broken, the last unfinished."""

import json
import re
from collections.abc import Callable, Generator, Iterator

import orjson

from memorybot.agents import source
from memorybot.agents.source import Row as Row
from memorybot.agents.source import SessionLocation, Source, Transcript
from memorybot.agents.timeline import Timeline
from memorybot.records import Session
from memorybot.text import printable

Rows = Iterator[tuple[int, Row]]

_BOM = "\ufeff".encode()
_INDENTED_DOCUMENT = re.compile(r"\s*+\{[ \t\r]*+\n")
_TOO_LONG = f"is longer than {source.LINE // source.MB} MB"
_TOO_DEEP = f"is nested more than {source.NESTING:,} levels deep"


class JsonLines:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.skipped = self.size = 0
        # The first line that went beyond each limit.
        self._beyond: dict[str, int] = {}

    @property
    def left_out(self) -> tuple[str, ...]:
        return tuple(f"line {number:,} {cause}" for cause, number in self._beyond.items())

    def rows(self) -> Generator[tuple[int, Row]]:
        """Each object with its 1-based line number. A file that is one indented document is one row."""
        if _INDENTED_DOCUMENT.match(self._source.start) and (whole := self._row(1, self._source.whole())):
            self.size = self._source.size()
            yield 1, whole
            return
        for number, line in enumerate(self._source.lines(), 1):
            if line is None:
                self._beyond.setdefault(_TOO_LONG, number)
                self.skipped += 1
                continue
            self.size += len(line)
            if (row := self._row(number, line)) is not None:
                yield number, row
            # A last line without its newline is still being written.
            elif line.endswith(b"\n") and line.removeprefix(_BOM).strip():
                self.skipped += 1

    def _row(self, number: int, data: bytes) -> Row | None:
        try:
            row = _decode(data) if b"{" in data else None
        except RecursionError:
            self._beyond.setdefault(_TOO_DEEP, number)
            return None
        return row if isinstance(row, dict) else None


def one_session(
    source: Source, place: SessionLocation, read: Callable[[Rows, Timeline], Session]
) -> list[Transcript]:
    """For a file that holds one session. `read` fills the timeline, and returns the session's other facts."""

    def whole() -> Session:
        lines, timeline = JsonLines(source), Timeline(source.modified)
        facts = read(lines.rows(), timeline)
        facts = facts.but(cwd=facts.cwd or place.cwd or "", left_out=lines.left_out)
        return timeline.session(facts, lines.size, lines.skipped)

    return [Transcript(place, whole)]


def document(source: Source) -> Row:
    return as_row(decode(source.whole()))


def decode(data: bytes) -> object:
    """None if it is broken, or nested too deeply."""
    try:
        return _decode(data)
    except RecursionError:
        return None


def _decode(data: bytes) -> object:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise RecursionError from None
    # The strict, fast decoder also refuses a BOM, bad UTF-8 and lone surrogates.
    try:
        return json.loads(data.decode("utf-8-sig", "replace"))
    except ValueError:
        return None


def as_row(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def as_rows(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_name(value: object) -> str:
    """A short field, such as an id or a path; empty if it is missing or of another type."""
    if not isinstance(value, str):
        return ""
    return value if value.isprintable() else printable(value)


def as_scalar(value: object) -> object:
    """For a field that becomes part of an identity. A list or an object may be too deep to print."""
    return None if isinstance(value, list | dict) else value


def text_parts(content: object) -> list[str]:
    """Content is a string or a list of blocks, of which only text is read."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in as_rows(content) if isinstance(block.get("text"), str)]


def text_of(content: object) -> str:
    return content if isinstance(content, str) else "\n".join(text_parts(content))
