"""The records that `git log` and `git blame` are read into."""

import os
import re
from codecs import escape_decode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from memorybot.text import named_pull

UNDATED = datetime.fromtimestamp(0, UTC)

LOG_FORMAT = "%H%x00%T%x00%P%x00%an%x00%ae%x00%at%x00%cn%x00%ce%x00%ct%x00%B%x00%(trailers:only,unfold)"
REFLOG_FORMAT = "%H%x00%gD%x00%gn%x00%gs"

_MOST_DATE_DIGITS = 11
_BLAME_RECORD = re.compile(rb"([0-9a-f]{40,64}) \d+ (\d+)(?: \d+)?\n((?:[^\t].*\n)*)\t(.*)\n")


@dataclass(frozen=True)
class LogEntry:
    """A commit. A date that is missing or absurd is `UNDATED`."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    author: str
    author_email: str
    authored: datetime
    committer: str
    committer_email: str
    committed: datetime
    message: str
    trailer_lines: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def named_pull(self) -> int | None:
        return named_pull(self.message)

    def trailers(self, key: str) -> list[str]:
        """Return the values of the message's trailers that have this key."""
        pairs = (line.partition(":") for line in self.trailer_lines.split("\n"))
        return [value.strip() for name, _, value in pairs if name.lower() == key.lower()]


@dataclass(frozen=True)
class ReflogEntry:
    """A move of `ref` to the commit `sha`, by the person whose `name` is given."""

    sha: str
    ref: str
    at: datetime
    name: str
    message: str


@dataclass(frozen=True)
class BlameLine:
    """A line, with the commit that wrote it and the file's `path` then. `sha` is None if it is uncommitted."""

    number: int
    text: str
    sha: str | None
    path: str
    authored: datetime | None


def commit_time(seconds: str) -> datetime | None:
    """Return the time of a Unix timestamp from git, or None: importers have written empty and absurd ones."""
    is_sound = seconds.isdecimal() and len(seconds) <= _MOST_DATE_DIGITS
    return datetime.fromtimestamp(int(seconds), UTC) if is_sound else None


def parse_log(output: bytes) -> Iterator[LogEntry]:
    for fields in _records(output, LOG_FORMAT):
        sha, tree, parents, author, author_email, authored = fields[:6]
        committer, committer_email, committed, message, trailer_lines = fields[6:]
        yield LogEntry(
            sha=sha,
            tree=tree,
            parents=tuple(parents.split()),
            author=author,
            author_email=author_email,
            authored=commit_time(authored) or UNDATED,
            committer=committer,
            committer_email=committer_email,
            committed=commit_time(committed) or UNDATED,
            message=message.strip(),
            trailer_lines=trailer_lines,
        )


def parse_reflog(output: bytes) -> Iterator[ReflogEntry]:
    for sha, selector, name, message in _records(output, REFLOG_FORMAT, errors="surrogateescape"):
        ref, _, seconds = selector.removesuffix("}").rpartition("@{")
        yield ReflogEntry(sha, ref, commit_time(seconds) or UNDATED, name, message)


def _records(output: bytes, layout: str, errors: str = "replace") -> Iterator[list[str]]:
    """Split the output of `git log -z` into each commit's fields."""
    fields, width = output.decode(errors=errors).split("\0")[:-1], layout.count("%x00") + 1
    return (fields[start : start + width] for start in range(0, len(fields), width))


def parse_blame(output: bytes) -> Iterator[BlameLine]:
    """Read the output of `git blame --line-porcelain`."""
    for sha, number, header, text in _BLAME_RECORD.findall(output):
        facts = dict(line.partition(b" ")[::2] for line in header.split(b"\n"))
        path, is_committed = facts[b"filename"], bool(sha.strip(b"0"))
        yield BlameLine(
            number=int(number),
            text=text.decode(errors="replace"),
            sha=sha.decode() if is_committed else None,
            path=os.fsdecode(escape_decode(path[1:-1])[0] if path.startswith(b'"') else path),
            authored=commit_time(os.fsdecode(facts.get(b"author-time", b""))) if is_committed else None,
        )
