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
from memorybot.agents.source import Blob
from memorybot.errors import MemorybotError
from memorybot.git import OFFLINE, REMOTE, Repository, commit_time
from memorybot.store.archive import Archive
from memorybot.text import count, fingerprint

BRANCH = "entire/checkpoints/v1"

# A transcript past 50 MB goes on in files numbered from .001.
_CHUNK = re.compile(r"(.+)/full\.(?:jsonl|log)(?:\.(\d{3,9}))?")


@dataclass(frozen=True)
class Checkpoint:
    """A session's transcript as it stood at one checkpoint."""

    folder: str
    chunks: tuple[str, ...]
    session_id: str
    saved: datetime


class Checkpoints:
    """Those on the local branch and on each remote-tracking one that have not been imported yet."""

    def __init__(self, repository: Repository, archive: Archive) -> None:
        self._repository = repository
        self._archive = archive
        self._known = archive.signatures()
        self._snapshots: dict[str, Checkpoint] = {}
        self._missing: set[str] = set()
        self._is_empty = True
        patterns = (f"refs/heads/{BRANCH}", f"refs/remotes/*/{BRANCH}")
        listing = repository.run("for-each-ref", "--format=%(objectname) %(committerdate:unix)", *patterns)
        if not listing:
            raise MemorybotError(
                f"This clone has no {BRANCH} branch.",
                f"Run `git fetch {REMOTE} {BRANCH}:refs/remotes/{REMOTE}/{BRANCH}`, and then this again.",
            )
        for tip, _, seconds in dict.fromkeys(line.partition(" ") for line in listing.splitlines()):
            self._list(tip, commit_time(seconds) or datetime.now(UTC))

    def _list(self, tip: str, committed: datetime) -> None:
        blobs = {path: entry.sha for path, entry in self._repository.files(tip, OFFLINE).items()}
        objects = self._repository.run(
            "rev-list", "--objects", "--no-walk", "--missing=print", tip, env=OFFLINE
        )
        absent = {line[1:] for line in objects.split("\n") if line.startswith("?")}
        folders: dict[str, dict[int, str]] = defaultdict(dict)
        for path, sha in blobs.items():
            if found := _CHUNK.fullmatch(path):
                folders[found[1]][int(found[2] or 0)] = sha
                self._is_empty = False
        for folder, numbered in folders.items():
            chunks = tuple(sha for _, sha in sorted(numbered.items()))
            key = fingerprint(BRANCH, *chunks)
            if self._known.get(key) == __version__ or key in self._snapshots:
                continue
            if absent.intersection(chunks):
                self._missing.add(key)
            else:
                metadata = blobs.get(f"{folder}/metadata.json")
                data = self._repository.blob(metadata) if metadata and metadata not in absent else None
                self._snapshots[key] = _snapshot(folder, chunks, data or b"", committed)

    def sessions(self) -> list[list[Checkpoint]]:
        """Each session's snapshots, oldest first."""
        grouped = defaultdict(list)
        for snapshot in sorted(self._snapshots.values(), key=lambda each: each.saved):
            grouped[snapshot.session_id].append(snapshot)
        return list(grouped.values())

    def transcripts(self, sessions: Iterable[list[Checkpoint]]) -> Iterator[Blob]:
        """Leaves out a snapshot that the next one only adds to, which most are."""
        for snapshots in sessions:
            earlier: Blob | None = None
            for snapshot in snapshots:
                data = b"\n".join(self._repository.blob(sha) or b"" for sha in snapshot.chunks)
                if earlier and not data.startswith(earlier.data):
                    yield earlier
                earlier = Blob(
                    Path(snapshot.folder), data=data, session_id=snapshot.session_id, saved=snapshot.saved
                )
            if earlier:
                yield earlier
            # The consumer has stored them by now, so an import that is stopped goes on from here.
            self._archive.remember_files(
                {fingerprint(BRANCH, *each.chunks): __version__ for each in snapshots}
            )

    @property
    def missing(self) -> int:
        return len(self._missing)

    def warnings(self) -> list[str]:
        if self._is_empty:
            return [f"{BRANCH} holds no transcript in a layout that memorybot knows."]
        if not self._missing:
            return []
        return [
            f"This clone lacks {count(self.missing, 'transcript')} of {BRANCH}. To get the rest, run"
            f" `git fetch --refetch --no-filter {REMOTE} {BRANCH}`, and then this again."
        ]


def _snapshot(folder: str, chunks: tuple[str, ...], metadata: bytes, saved: datetime) -> Checkpoint:
    facts = as_row(decode(metadata))
    with suppress(ValueError, OverflowError):
        saved = datetime.fromisoformat(as_name(facts.get("created_at"))).astimezone(UTC)
    return Checkpoint(folder, chunks, as_name(facts.get("session_id")) or folder, saved)
