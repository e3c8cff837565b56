"""Reads the events that hooks/spool appends, one a line."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memorybot.disk import read_file
from memorybot.parsing import json_value
from memorybot.records import Hints
from memorybot.text import decoded, printable

_OPEN = "events"
_SESSION = re.compile(r"[\w.:-]{1,100}")


@dataclass(frozen=True)
class HookEvents:
    """What hooks reported. `fired` names those that ran, and `probes` has the tokens of `doctor`'s trials."""

    hints: Hints
    fired: frozenset[str]
    probes: tuple[str, ...]


class Spool:
    """The files of events in the state folder: the one that hooks append to, and those taken from them."""

    def __init__(self, state: Path) -> None:
        self._state = state

    def has_news(self) -> bool:
        return (self._state / _OPEN).exists()

    def take(self) -> None:
        """Make hooks start a new file. The taken one stays until its events are stored."""
        with suppress(FileNotFoundError):
            (self._state / _OPEN).rename(self._state / f"{_OPEN}.{time.time_ns()}")

    def taken(self) -> list[Path]:
        return sorted(self._state.glob(f"{_OPEN}.*"))

    def peek(self) -> Hints:
        """Return the hints of all waiting events, and leave them waiting."""
        return read_events([*self.taken(), self._state / _OPEN]).hints


def read_events(files: list[Path]) -> HookEvents:
    """Parse spool files. A killed hook may leave a line unfinished; linking drops an id that is cut short."""
    commits: list[tuple[str, str]] = []
    rewrites: list[tuple[str, str]] = []
    transcripts: list[str] = []
    probes: list[str] = []
    fired = set()
    for line in (line for file in files for line in read_file(file).split(b"\n")):
        # A line at a time, so that a damaged start cannot garble the rest.
        event, _, rest = decoded(line, "replace").partition(" ")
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
    return HookEvents(hints, frozenset(fired), tuple(probes))
