"""Reads one transcript file, and picks out the sessions that are this repository's."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from memorybot import __version__
from memorybot.agents import discovery
from memorybot.agents.source import BlobSource, SessionLocation, Source, Transcript, UnreadableError
from memorybot.collect.ingest import SessionState, SessionUpdate, update_for
from memorybot.git import Repository, common_dir_at, remote_address
from memorybot.records import Session
from memorybot.text import fingerprint, one_line


@dataclass
class FileReport:
    """What reading a file showed, beside its sessions.

    It `awaits_commit` if a commit that arrives later could show that more of them are ours.
    `signatures` are those of the sessions that were read, if the file holds several.
    """

    silence: discovery.TranscriptWarnings = field(default_factory=discovery.TranscriptWarnings)
    skipped_lines: int = 0
    awaits_commit: bool = False
    signatures: dict[str, str] = field(default_factory=dict)
    error: UnreadableError | OSError | None = None


class TranscriptReader:
    """Reads files for one repository. With `take_all`, every session is ours, wherever it ran.

    It holds only plain values, since it is sent to worker processes.
    """

    def __init__(self, repository: Repository, take_all: bool) -> None:
        self._take_all = take_all
        self._root = repository.root
        self._common_dir = repository.common_dir
        self.worktrees = repository.worktrees()
        self._remotes = {remote_address(url).lower() for url in repository.remote_urls().values()} - {""}
        places = "named" if take_all else fingerprint(*self.worktrees, *sorted(self._remotes), length=8)
        # A verdict on a file holds only while this stays the same.
        self.scope = f"{__version__} {places}"

    def updates(
        self,
        source: Source,
        report: FileReport,
        signatures: Mapping[str, str],
        look_up: Callable[[Session], SessionState],
    ) -> Iterator[SessionUpdate]:
        """Yield what each of our sessions adds to the store, and fill in the report.

        Save each update before taking the next, since sessions of one file can share events.
        """
        try:
            for transcript in discovery.transcripts(source):
                is_ours = self._ran_here(transcript.place)
                if is_ours is False:
                    continue
                # One session's growth changes a file that holds many, and the others need not be read again.
                signature = self._signature(source, transcript)
                if signature and signature.items() <= signatures.items():
                    continue
                session = transcript.read().but(imported=isinstance(source, BlobSource))
                if not (is_ours or self._worked_here(session)):
                    report.awaits_commit |= any(event.commits for event in session.events)
                    continue
                report.skipped_lines += session.skipped_lines
                report.silence.note(session)
                state = look_up(session)
                with discovery.faults_as_unreadable():
                    update = update_for(state, self._is_local(session))
                yield update
                report.signatures |= signature
        except discovery.UnrecognisedError as error:
            may_be_ours = self._ran_here(SessionLocation(error.cwd)) if error.cwd else error.damaged
            report.error = error if self._take_all or (may_be_ours and not error.blank) else None
        except (UnreadableError, OSError) as error:
            report.error = error

    def _signature(self, source: Source, transcript: Transcript) -> dict[str, str]:
        if not transcript.part:
            return {}
        key = fingerprint(source.path, transcript.part)
        return {key: f"{fingerprint(transcript.revision())} {self.scope}"}

    def _ran_here(self, place: SessionLocation) -> bool | None:
        """Return None if the folder is gone or unknown, so that only the session's own work can tell."""
        if self._take_all:
            return True
        if place.cwd is None:
            return None
        if not Path(place.cwd).is_absolute():
            return False
        folder = Path(os.path.realpath(place.cwd))
        is_in_clone = common_dir_at(folder) == self._common_dir
        if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a folder that we may not enter)
            return is_in_clone
        remote = remote_address(place.remote).lower()
        if remote and self._remotes:
            return remote in self._remotes
        return True if is_in_clone or folder in self.worktrees else None

    def _worked_here(self, session: Session) -> bool:
        """Return whether a deleted worktree's session opened a pull request here, or made a commit here."""
        targets = {remote_address(url.partition("/pull/")[0]).lower() for url in session.pull_requests}
        if targets and self._remotes:
            return targets <= self._remotes
        printed = [commit for event in session.events for commit in event.commits if commit.message]
        if not printed:
            return False
        repository = Repository(self._root, offline=True)
        # A short id can match a stranger, so the subject must match too.
        return any(
            (known := repository.message(commit.sha))
            and one_line(known[1]).startswith(one_line(commit.message))
            for commit in printed
        )

    def _is_local(self, session: Session) -> bool:
        """Return whether one of our sessions ran in this very clone."""
        cwd = Path(session.cwd)
        ran_here = not self._take_all or common_dir_at(cwd) == self._common_dir
        return ran_here and cwd.is_absolute() and not session.imported
