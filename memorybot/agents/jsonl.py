"""Reads JSON Lines as agents really write them: any line length, some lines broken, the last unfinished."""

import io
import json
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import orjson
import zstandard

from memorybot.text import encoding_of, printable

Row = dict[str, Any]

_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_BOM = "\ufeff".encode()


class UnreadableError(Exception):
    """The file as a whole cannot be read; the message says why."""


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.skipped = 0

    def rows(self) -> Generator[tuple[int, Row]]:
        """Each object with its 1-based line number."""
        try:
            for number, line in enumerate(self._lines(), 1):
                row = _decode(line)
                if isinstance(row, dict):
                    yield number, row
                # A last line without its newline is still being written.
                elif line.endswith(b"\n") and line.removeprefix(_BOM).strip():
                    self.skipped += 1
        except OSError as error:
            raise UnreadableError(error.strerror or "it cannot be opened") from error
        except zstandard.ZstdError as error:
            raise UnreadableError("its compression is damaged") from error

    def _lines(self) -> Iterator[bytes]:
        # Only \n ends a line: U+2028 and its kin occur raw inside strings.
        with self._path.open("rb") as file:
            start = file.read(4)
            file.seek(0)
            if start == _ZSTANDARD_MAGIC:
                yield from io.BufferedReader(
                    zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                )
            elif (encoding := encoding_of(start)) != "utf-8":
                text = io.TextIOWrapper(file, encoding, errors="replace", newline="\n")
                yield from (line.encode() for line in text)
            else:
                yield from file


def _decode(line: bytes) -> object:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    # The strict, fast decoder also refuses a BOM, bad UTF-8 and lone surrogates.
    try:
        return json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def as_row(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def as_rows(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_name(value: object) -> str:
    """A short field, such as an id or a path; empty if it is missing or of another type."""
    return printable(value) if isinstance(value, str) else ""


def text_parts(content: object) -> list[str]:
    """Content is a string or a list of blocks, of which only text is read."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in as_rows(content) if isinstance(block.get("text"), str)]
