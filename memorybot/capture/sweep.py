"""Reads transcripts into the archive. Sweeping again adds only what is new."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memorybot import __version__, agents
from memorybot.capture.digest import build_digest
from memorybot.capture.link import note_activity
from memorybot.capture.ownership import Ownership
from memorybot.capture.prune import prune
from memorybot.git import Repository, common_dir_at
from memorybot.records import Session
from memorybot.store.archive import Archive
from memorybot.text import fingerprint


@dataclass
class Collected:
    """`sessions` is the archive's total; the rest is what this sweep did."""

    sessions: int = 0
    new: int = 0
    new_turns: int = 0
    skipped_lines: int = 0
    skipped_files: int = 0
    warnings: list[str] = field(default_factory=list)


def agent_folders() -> list[Path]:
    return [folder for agent in agents.AGENTS for folder in agent.folders()]


def find_transcripts(paths: Sequence[Path]) -> list[Path]:
    found = (agents.transcripts_in(path) if path.is_dir() else [path] for path in paths if path.exists())
    return list(dict.fromkeys(file.absolute() for files in found for file in files))


def silence_warning(path: Path, session: Session) -> str | None:
    """An agent that spoke to nobody suggests a format that has changed."""
    if session.kind != "interactive" or any(event.kind == "human" for event in session.events):
        return None
    return f"{path.name}: no human turn found in this {session.agent} {session.version} transcript."


def sweep(repository: Repository, archive: Archive, files: Iterable[Path], named: bool) -> Collected:
    """Files that the user `named` count as this repository's, wherever they ran."""
    return _Sweep(repository, archive, None if named else Ownership(repository)).over(files)


class _Sweep:
    def __init__(self, repository: Repository, archive: Archive, ownership: Ownership | None) -> None:
        self._repository = repository
        self._archive = archive
        self._ownership = ownership
        self._result = Collected()
        self._changed: set[str] = set()

    def over(self, files: Iterable[Path]) -> Collected:
        known = self._archive.signatures()
        seen = {}
        head = self._repository.resolve("HEAD")
        scope = self._ownership.signature if self._ownership else "named"
        for path in files:
            try:
                status = path.stat()
                # Paths are hashed because most of them name other projects.
                key = fingerprint(path)
                signature = f"{status.st_size} {status.st_mtime_ns} {__version__} {scope}"
                for_now = f"{signature} {head}"
                if known.get(key) not in (signature, for_now):
                    seen[key] = signature if self._take(path) else for_now
            except (agents.UnreadableError, OSError) as error:
                self._result.skipped_files += 1
                self._result.warnings.append(f"Skipped {path.name}: {error}.")
        self._archive.remember_files(seen)
        conversations = self._archive.conversations()
        self._result.sessions = len(conversations)
        self._result.new = len(conversations & set(self._archive.families(self._changed).values()))
        return self._result

    def _take(self, path: Path) -> bool:
        """Stores the session if it is ours. False if a commit that arrives later could show that it is."""
        ours = self._ownership.by_place(self._locate(path)) if self._ownership else True
        if ours is False:
            return True
        session = agents.read(path)
        if self._ownership and not (ours or self._ownership.by_work(session)):
            return not any(event.commits for event in session.events)
        self._result.skipped_lines += session.skipped_lines
        if warning := silence_warning(path, session):
            self._result.warnings.append(warning)
        self._store(self._archive.erasure.admitted(session))
        return True

    def _locate(self, path: Path) -> agents.Whereabouts:
        try:
            return agents.locate(path)
        except agents.NoConversationError as error:
            if error.damaged:
                raise
            return agents.Whereabouts(cwd="")  # Agents leave files that hold only bookkeeping.

    def _store(self, session: Session) -> None:
        owners = self._archive.owners(event.key for event in session.events)
        fresh = [event for event in session.events if event.key not in owners]
        ran_here = self._ownership or common_dir_at(Path(session.cwd)) == self._repository.common_dir
        local = bool(ran_here) and Path(session.cwd).is_absolute() and not session.imported
        own = {event.key for event in session.events if owners.get(event.key, session.id) == session.id}
        note_activity(self._archive.links, session, own, local)
        if not fresh:
            return
        relatives = {session.id, *session.parents, *owners.values()}
        stored = self._archive.families(relatives)
        # A parent that is not stored yet will find its family under its own id.
        family = min(stored.values(), default=None) or min(session.parents, default=session.id)
        added = prune(session.but(events=tuple(fresh)))
        events = [*self._archive.events(session.id), *added.events]
        digest = build_digest(added, family, events, self._archive.linked_commits(session.id))
        self._archive.add(added, digest, kin=relatives | set(stored.values()))
        self._changed.add(session.id)
        self._result.new_turns += sum(event.kind == "human" for event in fresh)
