"""Reads coding agents' transcripts, with one module for each agent.

To add an agent, copy `pi.py`, which is the shortest, and list the copy in `AGENTS`. Then give it a
transcript writer in `tests/support/writers/` and a row in docs/sessions.md, and `tests/agents/test_contract.py`
tests it like the others. docs/architecture.md has the details.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from memorybot.agents import aider, claude_code, codex, copilot_cli, cursor, gemini_cli, opencode, pi
from memorybot.agents.end_hook import EndHook
from memorybot.agents.jsonl import Row
from memorybot.agents.source import Source, Transcript


class Agent(Protocol):
    """What an agent's module defines. The properties are plain constants there."""

    NAME: str  # Stored with each session, so it never changes.
    TITLE: str  # Shown to people.
    PROGRAM: str  # Looked for on PATH.

    @property
    def VARIABLES(self) -> Sequence[str]:  # noqa: N802
        """The environment variables that move the agent's files."""

    @property
    def SESSION_VARIABLES(self) -> Sequence[str]:  # noqa: N802
        """The environment variables that hold the session's id in the agent's shell commands."""

    @property
    def END_HOOK(self) -> EndHook | None:  # noqa: N802
        """How to make the agent run a command when a session ends, if it can."""

    def home(self) -> Path:
        """Return the agent's own folder, which exists once it has run on this machine."""

    def folders(self, worktrees: Sequence[Path]) -> list[Path]:
        """Return the folders or files that would hold these worktrees' sessions, perhaps among others."""

    def files(self, folder: Path) -> Iterable[Path | str]:
        """List the transcripts in one of those folders, without opening them."""

    def filed_under(self, source: Source) -> str:
        """Return the worktree that a file belongs to, or "" if it is not this repository's.

        It must tell without knowing the format, so that a newer one gets a warning. Use `worktree_named` if
        the file's folder is named after the project, and `worktree_mentioned` if its first line has the path.
        """

    def recognises(self, source: Source, row: Row) -> bool:
        """Return whether the file is in one of this agent's formats.

        `row` is empty at first, for formats that are not JSON. Then it is each of the file's first objects.
        """

    def transcripts(self, source: Source, row: Row) -> Iterable[Transcript]:
        """Return the sessions in a file that was recognised by `row`. Read each before taking the next."""


AGENTS: tuple[Agent, ...] = (claude_code, codex, gemini_cli, cursor, copilot_cli, opencode, aider, pi)
