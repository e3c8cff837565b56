"""Finds damage in the store, and makes a new store of what SQLite can still read and of the spare."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from memorybot.errors import MemorybotError
from memorybot.records import Batch, Commit, Digest, EventKind, Funnel, Lesson, Run, SessionKind
from memorybot.store import damaged_files, spare
from memorybot.store.archive import SALVAGED
from memorybot.store.erasure import Reason, session_name
from memorybot.store.links import Activity, CommitFacts, ScanState
from memorybot.store.migrations import format_of, migrate
from memorybot.store.sqlite import DamageError, is_outside_fault, read_only, text_or_blob
from memorybot.text import count

# These tables say what has been read. Without them it is read again, which fills gaps.
_NOT_COPIED = ("files", "link_survey")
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
class _TableSchema:
    """A table as the migrations make it. `columns` gives each one's type, and whether it needs a value."""

    name: str
    has_rowid: bool
    columns: dict[str, tuple[str, bool]]

    def bad_column(self, row: Mapping[str, object]) -> str | None:
        """Return the first column whose value in this row cannot be used."""
        present = (column for column in self.columns if column in row)
        return next((column for column in present if not self._is_usable(column, row[column])), None)

    def _is_usable(self, column: str, value: object) -> bool:
        declared_type, is_required = self.columns[column]
        if value is None:
            return not is_required
        try:
            if parse := _PARSERS.get(f"{self.name}.{column}"):
                parse(value)
        except (ValueError, TypeError):
            return False
        return isinstance(value, _TYPES.get(declared_type, object))


def diagnose(database: Path) -> str | None:
    """Read the whole store, and return what is wrong with it. The answer quotes nobody's words."""
    try:
        with read_only(database) as connection:
            return _find_fault(connection)
    except DamageError as error:
        return str(error)
    except UnicodeDecodeError:  # In SQLite's own complaint.
        return "its schema cannot be read"
    except sqlite3.DatabaseError as error:
        if is_outside_fault(error):
            raise
        return "SQLite cannot read it"  # Its own words may quote a value.


def recover(database: Path, fault: str) -> MemorybotError:
    """Put a new store in a damaged one's place, and return the error that tells the user.

    Call it with the store's lock. Nothing moves until the new store is whole.
    """
    draft = database.with_name("salvaging.db")
    try:
        draft.unlink(missing_ok=True)
        kept = _salvage(database, draft)
        note = (
            f"{database.name} was damaged: {fault}. A new store was given what could still be read: {kept}."
        )
        folder = damaged_files.replace_store(database, draft, note)
    except (OSError, sqlite3.OperationalError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise MemorybotError(
            f"{database} is damaged, and a new store cannot be made beside it: {reason}.",
            "Check the folder's permissions, free as much disk space as that file takes, and run this again.",
        ) from error
    finally:
        draft.unlink(missing_ok=True)
    return MemorybotError(
        f"{note} The damaged file was set aside in {folder}.",
        "Run this again. Transcripts that the agents still have will be read afresh."
        f" `sqlite3 {database.name} .recover`, in a copy of that folder, may show more of the others.",
    )


def _find_fault(connection: sqlite3.Connection) -> str | None:
    version = format_of(connection)
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return "its pages do not fit together"
    if version <= 0 and _tables(connection):
        return "its format is lost"
    with closing(sqlite3.connect(":memory:")) as model:
        migrate(model, up_to=version)
        expected = _tables(model)
    for table in expected:
        for row in _rows(connection, f"SELECT {', '.join(table.columns)} FROM {table.name}"):
            if column := table.bad_column(row):
                return f"a value in {table.name}.{column} cannot be read"
    return None


def _tables(connection: sqlite3.Connection) -> list[_TableSchema]:
    tables = "SELECT name, sql NOT LIKE '%WITHOUT ROWID' FROM sqlite_master WHERE type = 'table'"
    columns = "SELECT name, type, \"notnull\" OR (pk AND type = 'TEXT') FROM pragma_table_info(?)"
    return [
        _TableSchema(name, has_rowid, {row[0]: row[1:] for row in connection.execute(columns, (name,))})
        for name, has_rowid in connection.execute(tables).fetchall()
    ]


def _rows(connection: sqlite3.Connection, query: str) -> Iterator[dict[str, object]]:
    cursor = connection.execute(query)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


def _salvage(damaged: Path, new: Path) -> str:
    """Fill the new store, and say what it holds. The damaged one is only read."""
    new.touch(mode=0o600)
    with closing(sqlite3.connect(new)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        migrate(db)
        tables = {table.name: table for table in _tables(db) if table.name not in _NOT_COPIED}
        incomplete = set(tables)
        with db:
            # Of two rows with one key the first stays: the spare's tombstone, but the store's batch.
            for row in spare.rows("erased", damaged.parent):
                _insert(db, tables["erased"], row)
            with suppress(DamageError), read_only(damaged, has_lock=True) as source:
                source.text_factory = text_or_blob
                incomplete = {name for name, table in tables.items() if not _copy(source, db, table)}
            for row in spare.rows("batches", damaged.parent):
                _insert(db, tables["batches"], row)
            _reconcile(db, incomplete)
        sessions, decisions = db.execute(
            "SELECT (SELECT count(DISTINCT family) FROM sessions WHERE kind != 'subagent'),"
            " (SELECT count(*) FROM v_decisions)"
        ).fetchone()
    caveat = "; some sessions may be missing or incomplete" if incomplete & {"events", "sessions"} else ""
    return f"{count(sessions, 'session')} and {count(decisions, 'decision')}{caveat}"


def _copy(source: sqlite3.Connection, db: sqlite3.Connection, table: _TableSchema) -> bool:
    """Copy a table's usable rows, and return whether those were all of them."""

    def copy_rows(query: str) -> bool:
        try:
            # Or SQLite refuses all of a file that is cut short.
            source.execute("PRAGMA writable_schema = ON")
            return sum(not _insert(db, table, row) for row in _rows(source, query)) == 0
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if is_outside_fault(error):
                raise
            return False

    if not table.has_rowid:
        return copy_rows(f"SELECT * FROM {table.name}")
    # The rowid keeps the order. In `erased` that means nothing, and the spare's tombstones have taken the first.
    columns = "*" if table.name == "erased" else "rowid AS rowid, *"
    query = f"SELECT {columns} FROM {table.name} ORDER BY rowid"
    if copy_rows(query):
        return True
    copy_rows(f"{query} DESC")  # SQLite stops at a bad page, so what follows it is read from the other end.
    return False


def _insert(db: sqlite3.Connection, table: _TableSchema, row: Mapping[str, object]) -> bool:
    """Add a row, unless its key is taken. Return False if it cannot be used."""
    if table.name == "sessions" and table.bad_column(row) == "digest":
        # With no `ran`, the next `collect` builds the rest of it from the events.
        names = {"session": row["id"], "family": row["family"], "agent": row["agent"], "kind": row["kind"]}
        row = {**row, "digest": json.dumps(names | {"turns": [], "commits": []}, default=repr)}
    if table.bad_column(row) or not row.keys() <= {"rowid", *table.columns}:
        return False
    marks = ", ".join("?" * len(row))
    try:
        db.execute(f"INSERT OR IGNORE INTO {table.name} ({', '.join(row)}) VALUES ({marks})", [*row.values()])
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError, OverflowError, UnicodeEncodeError):
        return False
    return True


def _reconcile(db: sqlite3.Connection, incomplete: set[str]) -> None:
    """Make the tables agree with each other again. Nothing stays of a session that was forgotten or lost."""
    db.create_function("session_name", 1, session_name)
    db.execute(
        "DELETE FROM sessions WHERE session_name(id) IN (SELECT name FROM erased WHERE reason = 'tombstone')"
    )
    db.execute("DELETE FROM events WHERE key IN (SELECT name FROM erased)")
    for table in ("events", "agent_tokens", "link_activity"):
        db.execute(f"DELETE FROM {table} WHERE session NOT IN (SELECT id FROM sessions)")
    db.execute("UPDATE link_activity SET linked = NULL")
    if "events" in incomplete:
        db.execute("UPDATE sessions SET digest = json_set(digest, ?, 1)", (SALVAGED,))
    if "lessons" in incomplete:
        db.execute("DELETE FROM progress")
        db.execute("DELETE FROM bookmarks")
