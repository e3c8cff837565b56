"""What has been learned, proposed and decided."""

import sqlite3
from collections.abc import Iterable, Sequence

from memorybot.records import Batch, Lesson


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
