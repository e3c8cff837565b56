"""Collecting transcripts, and showing what would be collected."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memorybot import agents
from memorybot.capture.digest import build_digest
from memorybot.capture.link import link_sessions
from memorybot.capture.prune import prune
from memorybot.capture.spool import Spool
from memorybot.capture.sweep import Collected, agent_folders, find_transcripts, silence_warning, sweep
from memorybot.distill.builtin.score import score
from memorybot.git import Repository
from memorybot.pipeline.forget import expire
from memorybot.pipeline.progress import Progress, tracked
from memorybot.records import Session
from memorybot.store import Store
from memorybot.store.clone import Clone


@dataclass(frozen=True)
class ScoredTurn:
    line: int
    text: str
    score: float


@dataclass(frozen=True)
class Inspection:
    """`session` is None if the file could not be read."""

    file: Path
    session: Session | None
    turns: list[ScoredTurn]
    warning: str | None


def collect(repository: Repository, store: Store, paths: Sequence[Path], progress: Progress) -> Collected:
    hints = Spool(Clone(repository.common_dir).folder).peek()
    files = find_transcripts(paths or [*agent_folders(), *filter(Path.is_file, map(Path, hints.transcripts))])
    collected = sweep(repository, store.archive, tracked(files, "collect", progress), named=bool(paths))
    if paths and not files:
        collected.warnings.append("No .jsonl file lies under the folders that you named.")
    link_sessions(repository, store, hints)
    expire(repository, store)
    collected.sessions = len(store.archive.conversations())
    return collected


def inspect(path: Path) -> Inspection:
    try:
        whole = agents.read(path)
    except agents.UnreadableError as error:
        return Inspection(path, None, [], f"Skipped {path.name}: {error}.")
    prompts = (event.but(kind="human") for event in whole.events if event.kind in ("human", "script"))
    session = prune(whole.but(events=tuple(prompts)))
    digest = build_digest(session, session.id, session.events)
    turns = [
        ScoredTurn(event.line, event.text, score(turn.text))
        for event, turn in zip(session.events, digest.turns, strict=True)
    ]
    return Inspection(path, session, turns, silence_warning(path, session))
