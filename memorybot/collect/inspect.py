"""Shows what would be kept of a transcript, storing nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memorybot.agents import discovery
from memorybot.agents.source import Source, UnreadableError
from memorybot.collect.digest import build_digest
from memorybot.collect.prune import prune
from memorybot.engine.score import score
from memorybot.progress import Progress, tracked
from memorybot.records import Session


@dataclass(frozen=True)
class ScoredTurn:
    line: int
    text: str
    score: float


@dataclass(frozen=True)
class InspectedSession:
    session: Session
    turns: list[ScoredTurn]


@dataclass(frozen=True)
class Inspection:
    """What one file holds. `sessions` is empty if it could not be read."""

    file: Path
    sessions: list[InspectedSession]
    warnings: Sequence[str]


def inspect(paths: Sequence[Path], progress: Progress) -> list[Inspection]:
    return [_inspect_file(file) for file in tracked(discovery.transcript_files(paths), "collect", progress)]


def _inspect_file(path: Path) -> Inspection:
    silence = discovery.TranscriptWarnings()
    sessions = []
    try:
        for transcript in discovery.transcripts(Source(path)):
            whole = transcript.read()
            silence.note(whole)
            sessions.append(_score_turns(whole))
    except UnreadableError as error:
        return Inspection(path, sessions, [f"Skipped {path.name}: {error}."])
    return Inspection(
        path, sessions, silence.warnings(path.name) if sessions else [f"{path.name} holds no session."]
    )


def _score_turns(whole: Session) -> InspectedSession:
    prompts = (event.but(kind="human") for event in whole.events if event.kind in ("human", "script"))
    session = prune(whole.but(events=tuple(prompts)))
    digest = build_digest(session, session.id, session.events)
    turns = [
        ScoredTurn(event.line, event.text, score(turn.text))
        for event, turn in zip(session.events, digest.turns, strict=True)
    ]
    return InspectedSession(session, turns)
