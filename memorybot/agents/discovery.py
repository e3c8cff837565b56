"""Lists the files that may be transcripts."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from memorybot.agents import AGENTS, Agent, opencode
from memorybot.agents.jsonl import JsonLines
from memorybot.agents.source import (
    JSON_LINES,
    LocationClue,
    Source,
    SourceUnavailableError,
    TooLargeError,
    Transcript,
    UnreadableError,
)
from memorybot.errors import MemorybotError
from memorybot.records import Session

_OPENING_ROWS = 1000
_VERSION = re.compile(r'(?:"\w{0,20}[vV]ersion": ?"|\bAider v)(\d{1,5}\.\d[\w.+-]{0,20})')
# Claude Code leaves files that hold nothing but these.
_BOOKKEEPING = (
    "agent-color",
    "agent-name",
    "ai-title",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "worktree-state",
)


class UnrecognisedError(UnreadableError):
    """`cwd` is what the file is filed under, if it lies in an agent's folder. A `blank` one lost nothing."""

    def __init__(self, source: Source, damaged: bool, blank: bool, cause: str = "") -> None:
        agent = _keeper(source)
        self.cwd = agent.filed_under(source) if agent else ""
        self.damaged = damaged
        self.blank = blank
        if cause:
            super().__init__(cause)
        elif agent and not blank:
            version = _VERSION.search(source.start)
            writer = _writer(agent.NAME, version[1] if version else "")
            super().__init__(
                f"this {writer} transcript is damaged or in a new format. A newer memorybot may read it"
            )
        else:
            super().__init__("it holds no conversation in a format that memorybot reads")


@contextmanager
def contained() -> Iterator[None]:
    """Formats change without notice, and a fault that one file brings out must not stop the others."""
    try:
        yield
    except (UnreadableError, MemorybotError, OSError):
        raise
    except MemoryError as error:
        raise SourceUnavailableError("there was not enough memory to read it") from error
    except Exception as error:
        raise UnreadableError(f"memorybot met a fault of its own ({type(error).__name__})") from error


def transcripts(source: Source) -> Iterator[Transcript]:
    with contained():
        for each in _transcripts(source):
            yield replace(each, read=contained()(each.read))


def _transcripts(source: Source) -> Iterable[Transcript]:
    if agent := _reader(clue := LocationClue(text=source.start)):
        return agent.transcripts(source, clue)
    lines = JsonLines(source)
    blank = True
    try:
        with closing(lines.rows()) as rows:
            for _, row in islice(rows, _OPENING_ROWS):
                if agent := _reader(clue := LocationClue(row=row)):
                    return agent.transcripts(source, clue)
                blank = blank and row.get("type") in _BOOKKEEPING
    except TooLargeError as error:  # It may be another repository's.
        raise UnrecognisedError(source, damaged=True, blank=False, cause=str(error)) from error
    damaged = bool(lines.skipped or lines.left_out)
    raise UnrecognisedError(source, damaged, blank and not damaged, cause=", and ".join(lines.left_out))


def is_transcript(source: Source) -> bool:
    """For files that are probably something else, so prose is not searched for JSON."""
    try:
        if source.start.lstrip().startswith("{") or _reader(LocationClue(text=source.start)):
            return any(transcripts(source))
    except UnreadableError:
        pass
    return False


def _reader(clue: LocationClue) -> Agent | None:
    return next((agent for agent in AGENTS if agent.recognises(clue)), None)


def _keeper(source: Source) -> Agent | None:
    for agent in AGENTS:
        if any(source.path.is_relative_to(folder.absolute()) for folder in agent.folders(source.worktrees)):
            return agent
    return None


def _writer(agent: str, version: str) -> str:
    return f"{agent} {version or '(version not recorded)'}"


class EmptyTranscripts:
    """Watches a file's sessions for signs of a format that has changed, and for what was beyond a limit."""

    def __init__(self) -> None:
        self._heard: set[str] = set()
        self._silent: set[str] = set()
        self._unprompted: set[str] = set()
        self._left_out: list[str] = []

    def note(self, session: Session) -> None:
        self._left_out += session.left_out
        writer = _writer(session.agent, session.version)
        kinds = {event.kind for event in session.events}
        if "human" in kinds or (kinds and session.kind != "interactive"):
            self._heard.add(writer)
            return
        self._silent.add(writer)
        if "agent" in kinds:
            self._unprompted.add(writer)

    def warnings(self, file: str) -> Sequence[str]:
        """Among many sessions an empty one is normal, but not a version that only ever spoke to nobody."""
        writers = self._unprompted - self._heard if self._heard else self._silent
        return [
            *(f"{file}: part of it was left out, because {cause}." for cause in self._left_out),
            *(f"{file}: no human turn found in this {writer} transcript." for writer in sorted(writers)),
        ]


# In a folder that the user names, these get a warning if they cannot be read.
_TRANSCRIPT_NAMES = ("*.jsonl", "*.jsonl.zst", "session-*.json", "opencode*.db", ".aider.chat.history.md")
# These are mostly something else, and count only if their content says so.
_SHARED_SUFFIXES = (".json", ".md", ".txt", ".db", ".sqlite")
_NOT_SEARCHED = (".git", "node_modules")


def in_agent_folders(worktrees: Sequence[Path]) -> list[str]:
    """As text, since making Paths of thousands of other repositories' files would be most of a sweep."""
    folders = ((agent, folder.absolute()) for agent in AGENTS for folder in agent.folders(worktrees))
    found = (
        path
        for agent, folder in folders
        for path in sorted(map(str, agent.files(folder) if os.path.isdir(folder) else [folder]), key=_parts)  # noqa: PTH112
    )
    return list(filter(os.path.isfile, dict.fromkeys(found)))


def _parts(path: str) -> list[str]:
    return path.split(os.sep)  # noqa: PTH206


def under(paths: Sequence[Path]) -> list[Path]:
    return _regular_files(
        file for path in paths for file in (sorted(_walk(path)) if path.is_dir() else [path])
    )


def _regular_files(paths: Iterator[Path]) -> list[Path]:
    # Unlike Path's tests, those of os.path do not raise inside a folder that we may not enter.
    return list(dict.fromkeys(path.absolute() for path in paths if os.path.isfile(path)))  # noqa: PTH113


def _walk(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _NOT_SEARCHED]
        for path in _regular_files(Path(folder, name) for name in names):
            if any(map(path.match, _TRANSCRIPT_NAMES)) or (
                path.suffix in _SHARED_SUFFIXES and is_transcript(Source(path))
            ):
                yield path


def stamp(path: str) -> str:
    """Changes whenever a file's sessions do, and opens nothing."""
    companions = [] if path.endswith(JSON_LINES) else opencode.companions(Path(path))
    states = map(os.stat, (path, *map(str, companions)))
    return " ".join([f"{state.st_size} {state.st_mtime_ns}" for state in states])
