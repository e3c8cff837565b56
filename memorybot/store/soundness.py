"""What a sound store holds, and the search for anything else."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from memorybot.records import Batch, Commit, Digest, EventKind, Funnel, Lesson, Run, SessionKind
from memorybot.store.erasure import Reason
from memorybot.store.links import Activity, CommitFacts, ScanState
from memorybot.store.migrations import format_of, migrate
from memorybot.store.query import Value

_TYPES = {"TEXT": str, "INTEGER": int, "REAL": int | float, "BLOB": bytes}
_PARSERS: dict[str, Callable[[Any], object]] = {
    "batches.batch": Batch.model_validate_json,
    "erased.reason": TypeAdapter(Reason).validate_python,
    "events.at": datetime.fromisoformat,
    "events.commits": TypeAdapter(list[Commit]).validate_json,
    "events.files": TypeAdapter(list[str]).validate_json,
    "events.kind": TypeAdapter(EventKind).validate_python,
    "lessons.lesson": Lesson.model_validate_json,
    "link_activity.activity": Activity.model_validate_json,
    "link_commits.facts": CommitFacts.model_validate_json,
    "link_survey.survey": ScanState.model_validate_json,
    "model_calls.at": datetime.fromisoformat,
    "runs.funnel": Funnel.model_validate_json,
    "runs.run": Run.model_validate_json,
    "sessions.began": datetime.fromisoformat,
    "sessions.collected_at": datetime.fromisoformat,
    "sessions.digest": Digest.model_validate_json,
    "sessions.ended": datetime.fromisoformat,
    "sessions.kind": TypeAdapter(SessionKind).validate_python,
    "sessions.pull_requests": TypeAdapter(list[str]).validate_json,
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    is_required: bool


@dataclass(frozen=True)
class TableSchema:
    """`columns` are in the order in which a row is stored."""

    name: str
    columns: list[Column]

    def faults(self, values: Sequence[Value]) -> list[str]:
        """The columns whose values cannot be used. A row that is older than a column lacks it."""
        pairs = zip(self.columns, values, strict=False)
        return [column.name for column, value in pairs if not self._is_sound(column, value)]

    def _is_sound(self, column: Column, value: Value) -> bool:
        if value is None:
            return not column.is_required
        try:
            _PARSERS.get(f"{self.name}.{column.name}", id)(value)
        except (ValueError, TypeError):
            return False
        return isinstance(value, _TYPES.get(column.type, object))


def tables(connection: sqlite3.Connection) -> list[TableSchema]:
    listing = "SELECT name, sql LIKE '%WITHOUT ROWID' FROM sqlite_master WHERE type = 'table' ORDER BY rowid"
    columns = (
        "SELECT name, type, \"notnull\" OR (pk AND type = 'TEXT') FROM pragma_table_info(?1)"
        " ORDER BY ?2 AND NOT pk, ?2 * pk, cid"
    )
    return [
        TableSchema(table[0], [Column(*each) for each in connection.execute(columns, table)])
        for table in connection.execute(listing).fetchall()
    ]


def find_fault(connection: sqlite3.Connection) -> str | None:
    """Reads all of the store. What it says holds nobody's words."""
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return "its pages do not fit together"
    version = format_of(connection)
    with closing(sqlite3.connect(":memory:")) as model:
        migrate(model, up_to=version)
        expected = tables(model)
    if version <= 0 and tables(connection):
        return "its format is lost"
    for table in expected:
        names = ", ".join(f"{table.name}.{column.name}" for column in table.columns)
        for row in connection.execute(f"SELECT {names} FROM {table.name}"):
            if faults := table.faults(row):
                return f"a value in {table.name}.{faults[0]} cannot be read"
    return None
