"""Builds a session's events in the same way for every agent."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from memorybot.agents.machine_text import human_words
from memorybot.records import Commit, Event, EventKind
from memorybot.text import cut_middle, fingerprint

# These bound memory while reading. What is stored is cut shorter, after redaction.
_TEXT_LIMIT = 40_000
_OUTPUT_LIMIT = 4_000

_COMMITTING = re.compile(r"\bgit\b[^\n|;&]{0,200}\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT_LINE = re.compile(
    r"^\[(?:detached HEAD|[^\s\]]{1,250})(?: \(root-commit\))? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE
)


@dataclass(frozen=True)
class Whereabouts:
    cwd: str
    remote: str = ""


class Timeline:
    def __init__(self, fallback_time: datetime) -> None:
        self._events: dict[str, Event] = {}
        self._line = 0
        self._at = fallback_time
        self.branch = ""

    def move_to(self, line: int, timestamp: object) -> None:
        """A row without a usable time takes that of the row before."""
        self._line = line
        try:
            at = datetime.fromisoformat(timestamp) if isinstance(timestamp, str) else self._at
            self._at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            pass

    def human(self, identity: str, text: str, headless: bool = False) -> None:
        """Adds what the person typed, if the text holds any."""
        self._add("script" if headless else "human", identity, human_words(text))

    def agent(self, identity: str, text: str) -> None:
        self._add("agent", identity, text.strip())

    def command(self, identity: str, command: str, output: str, failed: bool, sha: str = "") -> None:
        """`sha` is a commit that the agent itself reports; others are read from git's output."""
        found = dict(_COMMIT_LINE.findall(output)) if _COMMITTING.search(command) else {}
        if re.fullmatch(r"[0-9a-f]{7,64}", sha) and not any(sha.startswith(each) for each in found):
            found[sha] = ""
        commits = tuple(Commit(sha=each, message=subject.strip()) for each, subject in found.items())
        self._add("command", identity, command, output, failed, commits)

    def tool(self, identity: str, call: str, output: str, failed: bool, changed: Iterable[str] = ()) -> None:
        """What a tool read or wrote is in the repository already, so only a failure's output is kept."""
        files = () if failed else tuple(dict.fromkeys(filter(None, changed)))
        self._add("tool", identity, call, output if failed else "", failed, files=files)

    def _add(
        self,
        kind: EventKind,
        identity: str,
        text: str,
        output: str = "",
        failed: bool = False,
        commits: tuple[Commit, ...] = (),
        files: tuple[str, ...] = (),
    ) -> None:
        text = cut_middle(text, _TEXT_LIMIT)
        key = fingerprint(kind, identity, text)
        if text and key not in self._events:
            self._events[key] = Event(
                key=key,
                kind=kind,
                line=self._line,
                at=self._at,
                text=text,
                output=cut_middle(output, _OUTPUT_LIMIT),
                failed=failed,
                commits=commits,
                files=files,
                branch=self.branch,
            )

    def events(self) -> tuple[Event, ...]:
        return tuple(self._events.values())
