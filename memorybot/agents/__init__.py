"""One module an agent: where its transcripts lie, and how to read them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from memorybot.agents import aider, claude_code, codex, copilot_cli, cursor, gemini_cli, opencode, pi
from memorybot.agents.end_hook import EndHook
from memorybot.agents.source import LocationClue, Source, Transcript


class Agent(Protocol):
    NAME: str
    TITLE: str
    PROGRAM: str
    # Those of the environment that move its files.
    VARIABLES: tuple[str, ...]
    # Those that hold the session's id in the shell commands that it runs.
    SESSION_VARIABLES: tuple[str, ...]
    END_HOOK: EndHook | None

    def home(self) -> Path:
        """The agent's own folder, which exists once it has run on this machine."""

    def folders(self, worktrees: Sequence[Path]) -> list[Path]:
        """The folders or files that would hold these worktrees' sessions, perhaps among others'."""

    def files(self, folder: Path) -> Iterable[Path | str]:
        """The transcripts in one of those folders. It opens none."""

    def filed_under(self, source: Source) -> str:
        """Where a file's sessions ran, as far as that shows without knowing its format; else empty."""

    def recognises(self, clue: LocationClue) -> bool:
        """Whether the clue is from one of this agent's formats."""

    def transcripts(self, source: Source, clue: LocationClue) -> Iterable[Transcript]:
        """The sessions in a source that it recognised by this clue. Read each before taking the next."""


AGENTS: tuple[Agent, ...] = (claude_code, codex, gemini_cli, cursor, copilot_cli, opencode, aider, pi)
