"""This clone's runs. A funnel has a column of its own, so that a list of runs reads none."""

import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime

from memorybot.records import Funnel, Run, Usage

# Waiting lessons are dropped again by every run, so funnels would grow without end.
FUNNELS_KEPT = 20

_NEWEST_FIRST = "ORDER BY at DESC, id DESC"


class RunLog:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def save(self, run: Run) -> None:
        funnel = run.funnel and run.funnel.model_dump_json()
        with self._db:
            self._db.execute(
                "REPLACE INTO runs (id, at, run, funnel) VALUES (?, ?, ?, ?)",
                (run.id, _sortable(run.at), run.model_dump_json(exclude={"funnel"}), funnel),
            )
            self._db.execute(
                "UPDATE runs SET funnel = NULL WHERE id IN"
                f" (SELECT id FROM runs WHERE funnel NOT NULL {_NEWEST_FIRST} LIMIT -1 OFFSET ?)",
                (FUNNELS_KEPT,),
            )

    def ids(self) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT id FROM runs")}

    def with_funnels(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT id FROM runs WHERE funnel NOT NULL")]

    def newest(self, limit: int | None = None) -> list[Run]:
        """Return the newest runs, without their funnels."""
        rows = self._db.execute(
            f"SELECT run FROM runs {_NEWEST_FIRST} LIMIT ?", (-1 if limit is None else limit,)
        )
        return [self._parse(row[0]) for row in rows.fetchall()]

    def get(self, run_id: str) -> Run | None:
        row = self._db.execute("SELECT run, funnel FROM runs WHERE id = ?", (run_id,)).fetchone()
        if row is None:
            return None
        return self._parse(row[0]).but(funnel=row[1] and Funnel.model_validate_json(row[1]))

    def revise_funnels(self, revised: Callable[[Funnel], Funnel]) -> None:
        rows = self._db.execute("SELECT id, funnel FROM runs WHERE funnel NOT NULL").fetchall()
        with self._db:
            self._db.executemany(
                "UPDATE runs SET funnel = ?2 WHERE id = ?1 AND funnel != ?2",
                ((name, revised(Funnel.model_validate_json(text)).model_dump_json()) for name, text in rows),
            )

    def erase_funnels(self, before: datetime) -> None:
        with self._db:
            self._db.execute(
                "UPDATE runs SET funnel = NULL WHERE funnel NOT NULL AND at <= ?", (_sortable(before),)
            )

    def _parse(self, text: str) -> Run:
        run = Run.model_validate_json(text)
        return run.but(usage=self._spent(run.id)) if run.end == "unfinished" else run

    def _spent(self, run_id: str) -> Usage:
        """Add up the calls of a run that was killed before it could do so."""
        calls, cached, input_tokens, output_tokens, cost = self._db.execute(
            "SELECT total(NOT cached), total(cached), total(input_tokens), total(output_tokens),"
            " iif(count(cost) = count(*), total(cost), NULL) FROM model_calls WHERE run = ?",
            (run_id,),
        ).fetchone()
        return Usage(
            calls=calls, cached=cached, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost
        )


def _sortable(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
