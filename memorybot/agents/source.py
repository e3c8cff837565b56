"""Finds files in the agents' folders, and tells which worktree a file is filed under."""

import codecs
import io
import json
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, Any

import zstandard

from memorybot.records import Session
from memorybot.text import decoded, encoding_of

MB = 1_000_000

LINE = 64 * MB
# For formats that must be held whole.
DOCUMENT = 256 * MB
# The decoder's own.
NESTING = 1_024
# A compressed file may unpack to this many times its size, on top of DOCUMENT.
UNPACKING = 100
# Of one session. Beyond either, only people's words and commits are kept, up to half as much again.
STEPS = 100_000
TEXT = 100 * MB


Row = dict[str, Any]

_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_START_BYTES = _BUFFER_BYTES = 1 << 16


class UnreadableError(Exception):
    """The file as a whole cannot be read; the message says why."""


class TooLargeError(UnreadableError):
    pass


class SourceUnavailableError(UnreadableError):
    """The cause, such as a lock or a permission, can pass without the file changing."""


@dataclass(frozen=True)
class Source:
    """`worktrees` are the repository's, for agents that record only a slug or a hash of their folder."""

    path: Path
    worktrees: Sequence[Path] = ()

    @property
    def name(self) -> str:
        """The session's id, for formats that do not hold it."""
        return self.path.stem

    @property
    def modified(self) -> datetime:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)

    def _open(self) -> IO[bytes]:
        return self.path.open("rb", _BUFFER_BYTES)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        try:
            with self._open() as file:
                compressed = file.read(4) == _ZSTANDARD_MAGIC
                file.seek(0)
                yield _stream(self._checked(_unpacking(file))) if compressed else file
        except OSError as error:
            raise SourceUnavailableError(error.strerror or "it cannot be opened") from error
        except zstandard.ZstdError as error:
            raise UnreadableError("its compression is damaged") from error

    def _checked(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Unpacking is far faster than reading, so the size is measured as soon as more than the start is wanted."""
        yield from islice(pieces, 2)
        with self._open() as file:
            limit = DOCUMENT + UNPACKING * file.seek(0, io.SEEK_END)
            if any(size > limit for size in accumulate(map(len, _unpacking(file)))):
                raise TooLargeError(f"it unpacks to more than {UNPACKING} times its size")
        yield from pieces

    @cached_property
    def _first_bytes(self) -> bytes:
        with self._unpacked() as file:
            return file.read(_START_BYTES)

    @cached_property
    def start(self) -> str:
        return decoded(self._first_bytes, "replace")

    @contextmanager
    def _as_utf8(self) -> Iterator[IO[bytes]]:
        encoding = encoding_of(self._first_bytes)
        with self._unpacked() as file:
            yield (
                file
                if encoding == "utf-8"
                else _stream(
                    text.encode() for text in codecs.iterdecode(_pieces_of(file), encoding, "replace")
                )
            )

    def lines(self) -> Generator[bytes | None]:
        """As UTF-8, and None for one that is too long. Only \\n ends a line: U+2028 occurs raw inside strings."""
        with self._as_utf8() as file:
            while line := file.readline(LINE + 1):
                if len(line) <= LINE:
                    yield line
                    continue
                while line and not line.endswith(b"\n"):
                    line = file.readline(_BUFFER_BYTES)
                yield None

    def size(self) -> int:
        """In bytes of UTF-8, once unpacked."""
        with self._as_utf8() as file:
            return sum(map(len, _pieces_of(file)))

    def whole(self) -> bytes:
        if (size := self.size()) > DOCUMENT:
            raise TooLargeError(f"its format is read whole, and it is larger than {DOCUMENT // MB} MB")
        with self._as_utf8() as file:
            return file.read(size)

    def text_lines(self) -> list[str]:
        return [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in io.BytesIO(self.whole())]


class _Pieces(io.RawIOBase):
    """A stream of the pieces that an iterator gives."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _stream(pieces: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(pieces), _BUFFER_BYTES)


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _BUFFER_BYTES), b"")


def _unpacking(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return _pieces_of(
        zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    )


@dataclass(frozen=True, kw_only=True)
class Blob(Source):
    """A transcript that is held in memory. Its path only names it in messages."""

    data: bytes = field(repr=False)
    session_id: str
    saved: datetime

    @property
    def name(self) -> str:
        return self.session_id

    @property
    def modified(self) -> datetime:
        return self.saved

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self.data)


@dataclass(frozen=True)
class LocationClue:
    """What a format is told by: either the text that a file starts with, or one of its first JSON objects."""

    text: str = ""
    row: Row = field(default_factory=dict)


@dataclass(frozen=True)
class SessionLocation:
    """`cwd` is None where sessions of all repositories are mixed, and only their work tells them apart."""

    cwd: str | None
    remote: str = ""


@dataclass(frozen=True)
class Transcript:
    """One session, located but not yet read. `read` gives all of it, not yet redacted.

    Where a file holds several, `part` tells them apart and `revision` changes when this one does.
    """

    place: SessionLocation
    read: Callable[[], Session]
    part: str = ""
    revision: Callable[[], str] = str


JSON_LINES = (".jsonl", ".jsonl.zst")


def json_lines_under(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from [f"{parent}{os.sep}{name}" for name in names if name.endswith(JSON_LINES)]


def worktree_named(slug: str, source: Source, encode: Callable[[str], str]) -> str:
    """A slug loses characters, so it is compared with encoded paths and never decoded."""
    return next((path for path in map(str, source.worktrees) if encode(path) == slug), "")


def worktree_mentioned(source: Source) -> str:
    """For agents that file all repositories together: the worktree that the file's first line names."""
    header = source.start.partition("\n")[0]
    paths = map(str, source.worktrees)
    return next((path for path in paths if json.dumps(path, ensure_ascii=False) in header), "")
