"""The passage of an exchange that shows best why it was found."""

import re
import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path

from memorybot.git import common_dir_at
from memorybot.records import Event, EventKind
from memorybot.report.exchanges import CALLS, cut
from memorybot.report.search.query import spans, terms
from memorybot.store.search_index import WORDS
from memorybot.text import near, one_line, printable


def rooted(cwd: str, common_dir: Path) -> Callable[[str], str]:
    """Names them from the root instead. A folder that is not in this clone, or is gone, is taken for a root."""
    folder = _expanded(cwd)
    if not folder.is_absolute() or common_dir_at(folder) != common_dir:
        return str
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    return lambda file: near(Path(normpath(folder / _expanded(file))), root)


def _expanded(path: str) -> Path:
    """Redaction writes the home folder as `~`. Any other name that starts so is a file's."""
    return Path(path).expanduser() if path.partition("/")[0] == "~" else Path(path)


@dataclass(frozen=True)
class Exchange:
    """`before` is the agent's last message before it, to which its prompt may be no more than a yes."""

    events: Sequence[Event]
    before: str

    @property
    def first(self) -> Event:
        return self.events[0]

    def texts(self, *kinds: EventKind) -> list[str]:
        return [text_of(event) for event in self.events if event.kind in kinds]

    @property
    def changed(self) -> list[str]:
        """A file is there once for each edit."""
        return [file for event in self.events for file in event.files]


def text_of(event: Event) -> str:
    commits = (commit.message for commit in event.commits if commit.message not in event.text)
    return "\n".join(filter(None, (event.text, event.output, *commits)))


def exchanges_of(events: Iterable[Event]) -> list[Exchange]:
    exchanges, said = [], ""
    for _, own in cut((event, "") for event in events):
        exchanges.append(Exchange(own, said))
        said = next((each.text for each in reversed(own) if each.kind == "agent"), said)
    return exchanges


_LENGTH = 200
_LEAD = 50
_LONGEST_WORD = 20
# Headings and bold type, which are only noise on one line.
_DRESSING = re.compile(r"^#{2,6} |(?<![\w/*(])\*\*([\w`][^*\n]{0,200})\*\*(?!\w)", re.MULTILINE)

_Span = tuple[int, int]


@dataclass(frozen=True)
class Segment:
    """Plain text, never markup."""

    text: str
    is_match: bool = False


def snippet(exchange: Exchange, expression: str) -> tuple[Segment, ...]:
    """The one with most different matches, and talk before tools. With no match, the exchange's start."""
    events = sorted(exchange.events, key=lambda event: event.kind in CALLS)
    texts = [one_line(_DRESSING.sub(r"\1", printable(text_of(event)))) for event in events]
    best: tuple[int, str, Sequence[_Span]] = (0, texts[0], ())
    for text, matches in _matches(texts, expression) if expression else ():
        for number, (start, _) in enumerate(matches):
            near = matches[number : bisect_left(matches, (start + _LENGTH - _LEAD, 0))]
            if (variety := len({text[a:b].casefold() for a, b in near})) > best[0]:
                best = (variety, text, matches[number:])
    return _segments(*best[1:])


def _matches(texts: Sequence[str], expression: str) -> list[tuple[str, list[_Span]]]:
    """FTS5 finds them, so that what is marked is just what the index matched."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE words USING {WORDS}")
        db.executemany("INSERT INTO words (rowid, asked) VALUES (?, ?)", enumerate(map(terms, texts)))
        query = "SELECT rowid, highlight(words, 0, '[', ']') FROM words WHERE words MATCH ? ORDER BY rowid"
        return [(texts[row], _marked(texts[row], marks)) for row, marks in db.execute(query, (expression,))]


def _marked(text: str, marks: str) -> list[_Span]:
    found: list[_Span] = []
    is_open = False
    for term, (start, end) in zip(marks.split(), spans(text), strict=False):
        if is_open or (term.startswith("[") and found and start <= found[-1][1]):
            found[-1] = (found[-1][0], end)
        elif term.startswith("["):
            found.append((start, end))
        is_open = (is_open or term.startswith("[")) and not term.endswith("]")
    return found


def _segments(text: str, matches: Sequence[_Span]) -> tuple[Segment, ...]:
    first = matches[0][0] if matches else 0
    start = max(0, first - _LEAD)
    if start:
        start = max(start, text.find(" ", start, min(first, start + _LONGEST_WORD)) + 1)
    end = start + _LENGTH
    if end < len(text) and (space := text.rfind(" ", end - _LONGEST_WORD, end)) > 0:
        end = space
    segments, lead = [], "\u2026" if start else ""
    for left, right in matches:
        if left < end:
            segments += [Segment(lead + text[start:left]), Segment(text[left : min(right, end)], True)]
            start, lead = min(right, end), ""
    segments.append(Segment(lead + text[start:end] + ("\u2026" if end < len(text) else "")))
    return tuple(segment for segment in segments if segment.text)
