"""Every time that a rule was put to people, over this clone's batches and the ledger's."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memorybot.disk import read_file, write_file
from memorybot.records import Batch, Lesson, Proposal


class Memory:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def processed(self, engine: str) -> set[str]:
        """Kept for each engine, so that a model set up later reads what the builtin engine has read."""
        return {
            row[0] for row in self._db.execute("SELECT evidence FROM progress WHERE engine = ?", (engine,))
        }

    def bookmark(self, engine: str) -> str:
        """How far the engine has read the repository's pull requests; empty before the first time."""
        row = self._db.execute("SELECT bookmark FROM bookmarks WHERE engine = ?", (engine,)).fetchone()
        return row[0] if row else ""

    def engines(self) -> list[str]:
        query = "SELECT engine FROM progress UNION SELECT engine FROM bookmarks ORDER BY 1"
        return [row[0] for row in self._db.execute(query)]

    def lessons(self) -> list[Lesson]:
        rows = self._db.execute("SELECT lesson FROM lessons ORDER BY rowid")
        return [Lesson.model_validate_json(row[0]) for row in rows]

    def save_progress(
        self, engine: str, evidence: Iterable[str], lessons: Iterable[Lesson], bookmark: str
    ) -> None:
        """One transaction: evidence never counts as read unless its lessons are kept."""
        with self._db:
            self._db.execute("REPLACE INTO bookmarks VALUES (?, ?)", (engine, bookmark))
            self._db.executemany("REPLACE INTO progress VALUES (?, ?)", ((engine, each) for each in evidence))
            self.save_lessons(lessons)

    def save_lessons(self, lessons: Iterable[Lesson]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO lessons VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET lesson = ?2",
                ((lesson.id, lesson.model_dump_json()) for lesson in lessons),
            )

    def revise_lessons(self, kept: Iterable[Lesson], undone: Sequence[Lesson]) -> None:
        """The `undone` ones are deleted, and their evidence counts as unread."""
        with self._db:
            self._db.executemany(
                "UPDATE lessons SET lesson = ? WHERE id = ?",
                ((each.model_dump_json(), each.id) for each in kept),
            )
            self._db.executemany("DELETE FROM lessons WHERE id = ?", ((each.id,) for each in undone))
            self._db.executemany(
                "DELETE FROM progress WHERE evidence = ?",
                ((quote.origin.id,) for each in undone for quote in each.quotes),
            )

    def delete_batch(self, branch: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM batches WHERE branch = ?", (branch,))

    def batches(self) -> list[Batch]:
        """Oldest first."""
        rows = self._db.execute("SELECT batch FROM batches ORDER BY rowid")
        return [Batch.model_validate_json(row[0]) for row in rows]

    def proposed_ids(self) -> set[str]:
        return {each.id for batch in self.batches() for each in batch.proposals}

    def save_batches(self, batches: Iterable[Batch]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO batches VALUES (?1, ?2) ON CONFLICT (branch) DO UPDATE SET batch = ?2 WHERE batch != ?2",
                ((batch.branch, batch.model_dump_json()) for batch in batches),
            )


FILE = "spare.jsonl"

_ROWS = (
    "SELECT 'batches', rowid, branch, batch FROM batches UNION ALL"
    " SELECT 'erased', NULL, name, reason FROM erased WHERE reason IN ('tombstone', 'forgotten event')"
)


def refresh(connection: sqlite3.Connection, folder: Path) -> None:
    path = folder / FILE
    if not connection.total_changes and path.exists():
        return
    rows = connection.execute(_ROWS).fetchall()
    content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    if content == read_file(path) and path.exists():
        return
    Memory(connection).batches()  # A batch that is damaged must not replace its copy.
    try:
        write_file(path, content)
    except OSError:
        path.unlink(missing_ok=True)  # It may quote a session that has just been erased.


def rows_of(table: str, folder: Path) -> Iterator[tuple[int | None, list[Any]]]:
    for line in read_file(folder / FILE).splitlines():
        with suppress(ValueError, TypeError):
            name, row_id, *values = json.loads(line)
            if name == table:
                yield row_id, values


@dataclass(frozen=True)
class Offered:
    batch: Batch
    proposal: Proposal

    @property
    def name(self) -> tuple[str, str]:
        return self.batch.branch, self.proposal.id

    @property
    def is_open(self) -> bool:
        return self.proposal.awaits_merge and not self.batch.end

    def overlaps(self, other: "Offered") -> bool:
        """Whether the two were open at the same time, or count the same merged line."""
        if self.proposal.was_merged and other.proposal.was_merged:
            return True
        return not (self._ended_before(other) or other._ended_before(self))

    def _ended_before(self, other: "Offered") -> bool:
        return not self.is_open and self.proposal.decisions[-1].at <= other.proposal.decisions[0].at


def standing(batches: Sequence[Batch]) -> list[Offered]:
    """Oldest first. Where a local branch offered what a pull request did, the pull request counts."""
    offers = [
        Offered(batch, each)
        for batch in batches
        for each in batch.proposals
        if not (batch.undoes or each.is_withdrawn)
    ]
    published: dict[str, list[Offered]] = {}
    for offer in offers:
        if offer.batch.is_published:
            published.setdefault(offer.proposal.id, []).append(offer)
    return [
        each
        for each in offers
        if each.batch.is_published or not any(map(each.overlaps, published.get(each.proposal.id, [])))
    ]


def by_key(offers: Sequence[Offered]) -> dict[str, list[Offered]]:
    """For each fault that cleanup would mend, the offers to do so, however it was grouped."""
    found: dict[str, list[Offered]] = {}
    for offer in offers:
        for key in offer.proposal.keys:
            found.setdefault(key, []).append(offer)
    return found
