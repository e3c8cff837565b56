"""Reads the events that hooks/spool appends, one a line."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memorybot.disk import read_file
from memorybot.parsing import json_value
from memorybot.records import Hints
from memorybot.text import printable

_OPEN = "events"
_SESSION = re.compile(r"[\w.:-]{1,100}")


@dataclass(frozen=True)
class Events:
    """`fired` names the hooks that ran, and `probes` has the tokens of `doctor`'s trial runs."""

    hints: Hints
    fired: frozenset[str]
    probes: tuple[str, ...]


class Spool:
    def __init__(self, state: Path) -> None:
        self._state = state

    def has_news(self) -> bool:
        return (self._state / _OPEN).exists()

    def take(self) -> None:
        """Hooks then start a new file. The taken one stays until its events are stored."""
        with suppress(FileNotFoundError):
            (self._state / _OPEN).rename(self._state / f"{_OPEN}.{time.time_ns()}")

    def taken(self) -> list[Path]:
        return sorted(self._state.glob(f"{_OPEN}.*"))

    def peek(self) -> Hints:
        return read_events([*self.taken(), self._state / _OPEN]).hints


def read_events(files: list[Path]) -> Events:
    """A killed hook may leave a line unfinished. Linking drops a commit id that is cut short."""
    commits: list[tuple[str, str]] = []
    rewrites: list[tuple[str, str]] = []
    transcripts: list[str] = []
    probes: list[str] = []
    fired = set()
    for line in (line for file in files for line in read_file(file).decode(errors="replace").split("\n")):
        event, _, rest = line.partition(" ")
        words = rest.split()
        if event == "post-commit":
            commits += [(words[0], session) for session in words[1:] if _SESSION.fullmatch(session)]
        elif event == "post-rewrite":
            rewrites += zip(words[::2], words[1::2], strict=False)
        elif event == "session-end":
            with suppress(ValueError):
                path = json_value(rest.partition(":")[2])
                transcripts += [path] if isinstance(path, str) and printable(path) == path else []
        elif event == "probe":
            probes += words
        if event in ("post-commit", "post-rewrite", "pre-push", "session-end"):
            fired.add(event)
    hints = Hints(
        commits=tuple(commits), rewrites=tuple(rewrites), transcripts=tuple(dict.fromkeys(transcripts))
    )
    return Events(hints, frozenset(fired), tuple(probes))
