"""Reads Markdown and text documents, a passage at a time. One document is one sighting."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from memorybot.gather.notes.folder import MOST_CHARACTERS, NoteError, note_text
from memorybot.gather.prose import prose_blocks
from memorybot.git import LITERAL, OFFLINE, Repository
from memorybot.records import Evidence, Origin
from memorybot.redact import excerpt, redact
from memorybot.text import fingerprint, relative_path, sentences

_SUFFIXES = (".md", ".markdown", ".txt")
_PASSAGE_SIZE = 600
_PASSAGE_LIMIT = 2_000
_CONTEXT_LIMIT = 160
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n)(?:.*\n){0,50}?---\n")
# Google Docs exports each picture as one line of base64.
_PICTURE = re.compile(r"data:image/[\w+.-]+;base64,[\w+/=]+")
_BULLET = re.compile(r"^[ \t]*[\u2022\u25cf\u25cb\u25a0\u25e6\u2013][ \t]+", re.MULTILINE)


class Documents:
    largest_megabytes = 5

    def __init__(self, repository: Repository, folder: Path, files: Sequence[Path]) -> None:
        self._repository = repository
        self._now = datetime.now(UTC)
        listing = repository.run("ls-files", "-z", "--", str(folder), env=OFFLINE | LITERAL)
        self._tracked = set(listing.split("\0"))
        self.files = [path for path in files if path.suffix.lower() in _SUFFIXES]

    def identity(self, path: Path) -> str:
        """Return what tells a file from another with its content: nothing, so a renamed one is not read again."""
        return ""

    def evidence(self, path: Path, data: bytes) -> Iterator[Evidence]:
        name = Path(relative_path(path, self._repository.root)).as_posix()
        markdown = _markdown(note_text(data), path.suffix.lower())
        if len(markdown) > MOST_CHARACTERS:
            raise NoteError(f"it has over {MOST_CHARACTERS:,} characters. Split it")
        first_name, dates = self._history(name) if name in self._tracked else (name, [])
        modified = min(datetime.fromtimestamp(int(path.stat().st_mtime), UTC), self._now)
        shown = redact(name)
        for block in prose_blocks(markdown, skip_checklists=False):
            context = excerpt(" / ".join(filter(None, (block.heading, block.lead))), _CONTEXT_LIMIT)
            for passage in () if block.is_code else _passages(block.text):
                text = excerpt(passage, _PASSAGE_LIMIT)
                origin = Origin(
                    id=fingerprint("note", first_name, text),
                    source=f"{shown}, line {block.line + 1}",
                    sighting=f"note:{fingerprint(first_name, length=12)}",
                    agent="notes",
                    speaker="human",
                    at=(dates[min(block.line, len(dates) - 1)] if dates else None) or modified,
                    kind="note",
                )
                yield Evidence(origin=origin, text=text, context=context)

    def _history(self, name: str) -> tuple[str, list[datetime | None]]:
        """Return the name that the file was first committed under, and when each line was, if it has been."""
        if not self._repository.resolve("HEAD"):
            return name, []
        with self._repository.suppress_if_incomplete():
            options = ("--no-show-signature", "--follow", "--format=", "--name-only", "-z")
            names = self._repository.run("log", *options, "--", name, env=OFFLINE | LITERAL)
            dates = [line.authored for line in self._repository.blame(name, offline=True)]
            return names.strip("\0\n").rpartition("\0")[2].strip("\n") or name, dates
        return name, []


def _markdown(text: str, suffix: str) -> str:
    """Return a document as plain Markdown, in which every line keeps its number."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), _PICTURE.sub("", text))
    text = _BULLET.sub("- ", textwrap.dedent(text))
    # In plain text, indentation does not mean code.
    return re.sub(r"(?m)^[ \t]+", "", text) if suffix == ".txt" else text


def _passages(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        passage = ""
        for sentence in sentences(line):
            if passage and len(passage) + len(sentence) >= _PASSAGE_SIZE:
                yield passage
                passage = ""
            passage = f"{passage} {sentence}".lstrip()
        if passage.count(" ") >= 2 or not passage.isascii():
            yield passage
