"""One module an agent: where its transcripts lie, and how to read them."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Protocol

from memorybot.agents import claude_code, codex
from memorybot.agents.end_hook import EndHook
from memorybot.agents.jsonl import JsonLines, Row, UnreadableError
from memorybot.agents.timeline import Timeline, Whereabouts
from memorybot.records import Session
from memorybot.text import fingerprint

__all__ = [
    "AGENTS",
    "Agent",
    "NoConversationError",
    "UnreadableError",
    "Whereabouts",
    "locate",
    "read",
    "transcripts_in",
]

_OPENING_ROWS = 1000


class NoConversationError(UnreadableError):
    def __init__(self, damaged: bool) -> None:
        super().__init__("it holds no Claude Code or Codex conversation in JSON Lines")
        self.damaged = damaged


class Agent(Protocol):
    NAME: str
    TITLE: str
    PROGRAM: str
    # Those of the environment that move its files.
    VARIABLES: tuple[str, ...]
    END_HOOK: EndHook | None

    def home(self) -> Path:
        """The agent's own folder, which exists once it has run on this machine."""

    def folders(self) -> list[Path]:
        """Where the agent keeps transcripts, for all repositories."""

    def whereabouts(self, row: Row) -> Whereabouts | None:
        """Where the session ran, or None if this row is not recognisably this agent's."""

    def read(self, rows: Iterator[tuple[int, Row]], timeline: Timeline) -> Session:
        """Adds the conversation to the timeline, and returns the session's other facts."""


AGENTS: tuple[Agent, ...] = (claude_code, codex)


def transcripts_in(folder: Path) -> list[Path]:
    found = folder.rglob("*.jsonl*")
    return sorted(path for path in found if path.name.endswith((".jsonl", ".jsonl.zst")) and path.is_file())


def _identify(path: Path) -> tuple[Agent, Whereabouts]:
    """Tells the format by content, from the file's opening rows."""
    lines = JsonLines(path)
    with closing(lines.rows()) as rows:
        for _, row in islice(rows, _OPENING_ROWS):
            for agent in AGENTS:
                if place := agent.whereabouts(row):
                    return agent, place
    raise NoConversationError(damaged=lines.skipped > 0)


def locate(path: Path) -> Whereabouts:
    return _identify(path)[1]


def read(path: Path) -> Session:
    """The whole session, not yet redacted."""
    agent, _ = _identify(path)
    lines = JsonLines(path)
    timeline = Timeline(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    session = agent.read(lines.rows(), timeline)
    events = timeline.events()
    return session.but(
        id=session.id or (events[0].key if events else fingerprint(path)),
        events=events,
        skipped_lines=lines.skipped,
    )
