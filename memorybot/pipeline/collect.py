"""Collecting transcripts, and showing what would be collected."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memorybot.agents import finding, formats
from memorybot.agents.source import Source, UnreadableError
from memorybot.capture.attribution import attribute
from memorybot.capture.digest import build_digest
from memorybot.capture.entire import Checkpoints
from memorybot.capture.link import link_sessions
from memorybot.capture.prune import prune
from memorybot.capture.setting import settings_of
from memorybot.capture.spool import Spool
from memorybot.capture.sweep import Collected, sweep, sweep_imports
from memorybot.distill.builtin.score import score
from memorybot.git import Repository
from memorybot.pipeline.forget import expire
from memorybot.pipeline.progress import Progress, tracked
from memorybot.records import Hints, Session, Setting
from memorybot.share.outbox import Outbox
from memorybot.store import Store
from memorybot.store.clone import Clone


@dataclass(frozen=True)
class ScoredTurn:
    line: int
    text: str
    score: float


@dataclass(frozen=True)
class Inspected:
    session: Session
    turns: list[ScoredTurn]


@dataclass(frozen=True)
class Inspection:
    """`sessions` is empty if the file could not be read."""

    file: Path
    sessions: list[Inspected]
    warnings: Sequence[str]


def collect(repository: Repository, store: Store, paths: Sequence[Path], progress: Progress) -> Collected:
    _restore_tombstones(repository, store)
    hints = Spool(Clone(repository.common_dir).folder).peek()
    files = finding.under(paths) if paths else _candidates(repository, hints)
    collected = sweep(repository, store, tracked(files, "collect", progress), named=bool(paths))
    if paths and not files:
        collected.warnings.append("No transcript lies under the folders that you named.")
    return _finish(repository, store, hints, collected)


def _restore_tombstones(repository: Repository, store: Store) -> None:
    """The outbox outlasts a store that was lost."""
    kept = Outbox(Clone(repository.common_dir).folder).tombstones()
    store.erasure.mark(kept - store.erasure.names("tombstone"), "tombstone")


def _candidates(repository: Repository, hints: Hints) -> list[Path]:
    worktrees = repository.worktrees()
    hinted = finding.under([Path(each) for each in hints.transcripts if os.path.isfile(each)])  # noqa: PTH113
    files = dict.fromkeys([*finding.in_agent_folders(worktrees), *hinted])
    # Aider writes into the work tree, where a checked-out branch can put anyone's words.
    return [
        file for file in files if file.parent not in worktrees or not Repository(file.parent).is_tracked(file)
    ]


def _finish(repository: Repository, store: Store, hints: Hints, collected: Collected) -> Collected:
    link_sessions(repository, store, hints)
    attribute(repository, store.archive)
    expire(repository, store)
    collected.sessions = len(store.archive.conversations())
    return collected


def collect_entire(repository: Repository, store: Store, progress: Progress) -> Collected:
    _restore_tombstones(repository, store)
    checkpoints = Checkpoints(repository, store.archive)
    blobs = checkpoints.transcripts(tracked(checkpoints.sessions(), "collect", progress))
    collected = sweep_imports(repository, store, blobs)
    collected.skipped_files += checkpoints.missing
    collected.warnings[:0] = checkpoints.warnings()
    return _finish(repository, store, Hints(), collected)


def inspect(paths: Sequence[Path], progress: Progress) -> list[Inspection]:
    return [_inspect(file) for file in tracked(finding.under(paths), "collect", progress)]


def _inspect(path: Path) -> Inspection:
    silence = formats.Silence()
    sessions = []
    try:
        for transcript in formats.transcripts(Source(path)):
            whole = transcript.read()
            silence.note(whole)
            sessions.append(_score(whole))
    except UnreadableError as error:
        return Inspection(path, sessions, [f"Skipped {path.name}: {error}."])
    return Inspection(
        path, sessions, silence.warnings(path.name) if sessions else [f"{path.name} holds no session."]
    )


def _score(whole: Session) -> Inspected:
    prompts = (event.but(kind="human") for event in whole.events if event.kind in ("human", "script"))
    session = prune(whole.but(events=tuple(prompts)))
    digest = build_digest(session, session.id, session.events)
    settings = settings_of(whole.events, whole.cwd)
    turns = [
        ScoredTurn(event.line, event.text, score(turn.text, settings.get(event.key, Setting())))
        for event, turn in zip(session.events, digest.turns, strict=True)
    ]
    return Inspected(session, turns)
