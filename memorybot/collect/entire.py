"""Imports the transcripts that Entire keeps on a branch, straight from git's objects."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memorybot import __version__
from memorybot.agents.jsonl import as_name, as_row, decode
from memorybot.agents.source import BlobSource
from memorybot.errors import MemorybotError
from memorybot.git import OFFLINE, REMOTE, Repository, commit_time
from memorybot.store.archive import Archive
from memorybot.text import count, fingerprint

_BRANCH = "entire/checkpoints/v1"

# A transcript past 50 MB goes on in files numbered from .001.
_CHUNK = re.compile(r"(.+)/full\.(?:jsonl|log)(?:\.(\d{3,9}))?")


@dataclass(frozen=True)
class Checkpoint:
    """A session's transcript as it stood at one checkpoint."""

    key: str
    folder: str
    chunks: tuple[str, ...]
    session_id: str
    saved: datetime


class Checkpoints:
    """The checkpoints, on the local branch and on each remote-tracking one, that have not been imported yet.

    `missing` has the keys of those that a partial clone lacks.
    """

    def __init__(self, repository: Repository, archive: Archive) -> None:
        self._repository = repository
        self._archive = archive
        self._known = archive.signatures()
        self._waiting: dict[str, Checkpoint] = {}
        self.missing: set[str] = set()
        self._is_empty = True
        patterns = (f"refs/heads/{_BRANCH}", f"refs/remotes/*/{_BRANCH}")
        listing = repository.run("for-each-ref", "--format=%(objectname) %(committerdate:unix)", *patterns)
        if not listing:
            raise MemorybotError(
                f"This clone has no {_BRANCH} branch.",
                f"Run `git fetch {REMOTE} {_BRANCH}:refs/remotes/{REMOTE}/{_BRANCH}`, and then this again.",
            )
        for tip, _, seconds in dict.fromkeys(line.partition(" ") for line in listing.splitlines()):
            self._find_checkpoints(tip, commit_time(seconds) or datetime.now(UTC))

    def _find_checkpoints(self, tip: str, committed: datetime) -> None:
        blobs = {path: entry.sha for path, entry in self._repository.files(tip, OFFLINE).items()}
        objects = self._repository.run(
            "rev-list", "--objects", "--no-walk", "--missing=print", tip, env=OFFLINE
        )
        absent = {line[1:] for line in objects.split("\n") if line.startswith("?")}
        folders: dict[str, dict[int, str]] = defaultdict(dict)
        for path, sha in blobs.items():
            if match := _CHUNK.fullmatch(path):
                folders[match[1]][int(match[2] or 0)] = sha
                self._is_empty = False
        for folder, numbered in folders.items():
            chunks = tuple(sha for _, sha in sorted(numbered.items()))
            key = fingerprint(_BRANCH, *chunks)
            if self._known.get(key) == __version__ or key in self._waiting:
                continue
            if absent.intersection(chunks):
                self.missing.add(key)
            else:
                metadata = blobs.get(f"{folder}/metadata.json")
                data = self._repository.blob(metadata) if metadata and metadata not in absent else None
                self._waiting[key] = _checkpoint(key, folder, chunks, data or b"", committed)

    def sessions(self) -> list[list[Checkpoint]]:
        """Return each session's checkpoints, oldest first."""
        grouped = defaultdict(list)
        for checkpoint in sorted(self._waiting.values(), key=lambda checkpoint: checkpoint.saved):
            grouped[checkpoint.session_id].append(checkpoint)
        return list(grouped.values())

    def transcripts(self, sessions: Iterable[list[Checkpoint]]) -> Iterator[BlobSource]:
        """Yield their transcripts, but for those that the next one only adds to, which most are."""
        for checkpoints in sessions:
            earlier: BlobSource | None = None
            for checkpoint in checkpoints:
                data = b"\n".join(self._repository.blob(sha) or b"" for sha in checkpoint.chunks)
                if earlier and not data.startswith(earlier.data):
                    yield earlier
                earlier = BlobSource(
                    Path(checkpoint.folder),
                    data=data,
                    session_id=checkpoint.session_id,
                    saved=checkpoint.saved,
                )
            if earlier:
                yield earlier
            # The consumer has stored them by now, so an import that is stopped goes on from here.
            self._archive.remember_files({checkpoint.key: __version__ for checkpoint in checkpoints})

    def warnings(self) -> list[str]:
        if self._is_empty:
            return [f"{_BRANCH} holds no transcript in a layout that memorybot knows."]
        if not self.missing:
            return []
        return [
            f"This clone lacks {count(len(self.missing), 'transcript')} of {_BRANCH}. To get the rest, run"
            f" `git fetch --refetch --no-filter {REMOTE} {_BRANCH}`, and then this again."
        ]


def _checkpoint(
    key: str, folder: str, chunks: tuple[str, ...], metadata: bytes, saved: datetime
) -> Checkpoint:
    facts = as_row(decode(metadata))
    with suppress(ValueError, OverflowError):
        saved = datetime.fromisoformat(as_name(facts.get("created_at"))).astimezone(UTC)
    return Checkpoint(key, folder, chunks, as_name(facts.get("session_id")) or folder, saved)
