"""What the engines have read and learned, and what has been put to people."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memorybot.records import Batch, Lesson, Proposal


class Memory:
    """The tables of progress, lessons and batches."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def processed(self, engine: str) -> set[str]:
        """Return the ids of the evidence that an engine has read. A new engine reads all of it again."""
        rows = self._db.execute("SELECT evidence FROM progress WHERE engine = ?", (engine,))
        return {row[0] for row in rows}

    def bookmark(self, engine: str) -> str:
        """Return how far the engine has read the repository's pull requests, or "" if it has not begun."""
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
        """Save what was read and learned in one transaction, so that no evidence is read in vain."""
        with self._db:
            self._db.execute("REPLACE INTO bookmarks VALUES (?, ?)", (engine, bookmark))
            self._db.executemany("REPLACE INTO progress VALUES (?, ?)", ((engine, key) for key in evidence))
            self.save_lessons(lessons)

    def save_lessons(self, lessons: Iterable[Lesson]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO lessons VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET lesson = ?2",
                ((lesson.id, lesson.model_dump_json()) for lesson in lessons),
            )

    def revise_lessons(self, kept: Iterable[Lesson], undone: Sequence[Lesson]) -> None:
        """Update the `kept` lessons. Delete the `undone` ones, and count their evidence as unread."""
        with self._db:
            self._db.executemany(
                "UPDATE lessons SET lesson = ? WHERE id = ?",
                ((lesson.model_dump_json(), lesson.id) for lesson in kept),
            )
            self._db.executemany("DELETE FROM lessons WHERE id = ?", ((lesson.id,) for lesson in undone))
            self._db.executemany(
                "DELETE FROM progress WHERE evidence = ?",
                ((quote.origin.id,) for lesson in undone for quote in lesson.quotes),
            )

    def delete_batch(self, branch: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM batches WHERE branch = ?", (branch,))

    def batches(self) -> list[Batch]:
        """Return the batches, oldest first."""
        rows = self._db.execute("SELECT batch FROM batches ORDER BY rowid")
        return [Batch.model_validate_json(row[0]) for row in rows]

    def proposed_ids(self) -> set[str]:
        return {proposal.id for batch in self.batches() for proposal in batch.proposals}

    def save_batches(self, batches: Iterable[Batch]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO batches VALUES (?1, ?2) ON CONFLICT (branch) DO UPDATE SET batch = ?2 WHERE batch != ?2",
                ((batch.branch, batch.model_dump_json()) for batch in batches),
            )


@dataclass(frozen=True)
class Offered:
    """One occasion on which a proposal was put to people."""

    batch: Batch
    proposal: Proposal

    @property
    def name(self) -> tuple[str, str]:
        return self.batch.branch, self.proposal.id

    @property
    def is_open(self) -> bool:
        return self.proposal.awaits_merge and not self.batch.end

    def overlaps(self, other: "Offered") -> bool:
        """Return whether the two were open at the same time, or count the same merged line."""
        if self.proposal.was_merged and other.proposal.was_merged:
            return True
        return not (self._ended_before(other) or other._ended_before(self))

    def _ended_before(self, other: "Offered") -> bool:
        return not self.is_open and self.proposal.decisions[-1].at <= other.proposal.decisions[0].at


def effective_offers(batches: Sequence[Batch]) -> list[Offered]:
    """Return the offers that count, oldest first. A pull request's hides the same one on a local branch."""
    offers = [
        Offered(batch, proposal)
        for batch in batches
        for proposal in batch.proposals
        if not (batch.undoes or proposal.is_withdrawn)
    ]
    published: dict[str, list[Offered]] = {}
    for offer in offers:
        if offer.batch.is_published:
            published.setdefault(offer.proposal.id, []).append(offer)
    return [
        offer
        for offer in offers
        if offer.batch.is_published or not any(map(offer.overlaps, published.get(offer.proposal.id, [])))
    ]


def offers_by_key(offers: Sequence[Offered]) -> dict[str, list[Offered]]:
    """Return, for each fault's key, the cleanups that offered to fix it, however it was grouped."""
    grouped: dict[str, list[Offered]] = {}
    for offer in offers:
        for key in offer.proposal.keys:
            grouped.setdefault(key, []).append(offer)
    return grouped
