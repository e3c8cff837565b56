"""Makes a new store of whatever can still be read in a damaged one."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from memorybot.disk import read_file
from memorybot.store import memory
from memorybot.store.archive import SALVAGED, SUMMARISE, UNKNOWN_AGENT
from memorybot.store.erasure import session_name
from memorybot.store.migrations import migrate
from memorybot.store.pages import Pages, Row
from memorybot.store.soundness import TableSchema, tables
from memorybot.store.sqlite import error_code
from memorybot.text import count

# They say what has been read. Without them it is read again, which fills gaps.
_LEFT_BEHIND = ("files", "link_survey")
# A row that no table leads to can be told by its values if it has at least this many.
_RECOGNISABLE = {"events": 9, "sessions": 11, "erased": 2, "batches": 2, "lessons": 2}


def salvage(damaged: Path, new: Path) -> str:
    """Says what the new one holds. The damaged one is only read."""
    new.touch(mode=0o600)
    with damaged.open("rb") as file, closing(sqlite3.connect(new)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        migrate(db)
        with db:
            partial = _copy(Pages(file, read_file(Path(f"{damaged}-wal"))), db, damaged.parent)
            _reconcile(db, partial)
        sessions, decided = db.execute(
            "SELECT (SELECT count(DISTINCT family) FROM sessions WHERE kind != 'subagent'),"
            " (SELECT count(*) FROM v_decisions)"
        ).fetchone()
    held = f"{count(sessions, 'session')} and {count(decided, 'decision')}"
    return f"{held}; some sessions may be missing or incomplete" if partial & {"events", "sessions"} else held


def _copy(pages: Pages, db: sqlite3.Connection, folder: Path) -> set[str]:
    """Returns the tables that may lack rows."""
    roots = _roots(pages.rows(1))
    if pages.faults:
        roots = _roots(pages.strays()) | roots
    wanted = [table for table in tables(db) if table.name not in _LEFT_BEHIND]
    partial = set()
    for table in wanted:
        faults, root = pages.faults, roots.get(table.name)
        refused = root is None or sum(not _insert(db, table, row) for row in pages.rows(root))
        if refused or pages.faults > faults:
            partial.add(table.name)
        for row in memory.rows_of(table.name, folder):
            _insert(db, table, row)
    sought = [table for table in wanted if table.name in partial & _RECOGNISABLE.keys()]
    for row in pages.strays() if sought else ():
        any(len(row[1]) >= _RECOGNISABLE[table.name] and _insert(db, table, row) for table in sought)
    return partial


def _roots(schema: Iterable[Row]) -> dict[str, int]:
    roots = {}
    for _, values in schema:
        match values:
            case ["table", str(name), _, int(root), _]:
                roots[name] = root
    return roots


def _insert(db: sqlite3.Connection, table: TableSchema, row: Row) -> bool:
    """Of two with one key, the first stays. False if it is no row of this table."""
    row_id, values = row
    named: dict[str, object] = dict(zip((each.name for each in table.columns), values, strict=False))
    faults = table.faults(values)
    if table.name == "sessions" and faults == ["digest"]:
        named["digest"], faults = _outline(*(named[each] for each in ("id", "family", "agent", "kind"))), []
    if faults or not 0 < len(values) <= len(table.columns):
        return False
    if row_id is not None:  # It keeps the order.
        named = {"rowid": row_id} | named
    marks = ", ".join("?" * len(named))
    try:
        db.execute(
            f"INSERT OR IGNORE INTO {table.name} ({', '.join(named)}) VALUES ({marks})", [*named.values()]
        )
    except sqlite3.Error as error:
        if error_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        return False
    return True


def _outline(session: object, family: object, agent: object, kind: object) -> str:
    """A digest with no `ran`, so that the next `collect` builds the rest from the events."""
    names = {"session": session, "family": family, "agent": agent, "kind": kind}
    return json.dumps(names | {"turns": [], "commits": []})


def _reconcile(db: sqlite3.Connection, partial: set[str]) -> None:
    """Makes the tables agree with each other again."""
    db.create_function("session_name", 1, session_name)
    forgotten = "(SELECT name FROM erased WHERE reason = 'tombstone')"
    db.execute(f"DELETE FROM sessions WHERE session_name(id) IN {forgotten}")
    db.execute(
        f"DELETE FROM events WHERE key IN (SELECT name FROM erased) OR session_name(session) IN {forgotten}"
    )
    orphans = (
        "SELECT session, iif(max(kind = 'human'), 'interactive', 'headless') FROM events"
        " WHERE session NOT IN (SELECT id FROM sessions) GROUP BY session"
    )
    for session, kind in db.execute(orphans).fetchall():
        # It may have been anyone's, so it counts as imported, and is not shared.
        db.execute(
            "INSERT INTO sessions (id, family, agent, version, kind, cwd, branch, remote, pull_requests,"
            " collected_at, digest, imported) VALUES (?1, ?1, ?2, '', ?3, '', '', '', '[]', ?4, ?5, 1)",
            (
                session,
                UNKNOWN_AGENT,
                kind,
                datetime.now(UTC).isoformat(),
                _outline(session, session, UNKNOWN_AGENT, kind),
            ),
        )
        db.execute(SUMMARISE, (session,))
    db.execute("UPDATE link_activity SET linked = NULL")
    if "events" in partial:
        db.execute("UPDATE sessions SET digest = json_set(digest, ?, 1)", (SALVAGED,))
    if "lessons" in partial:
        db.execute("DELETE FROM progress")
        db.execute("DELETE FROM bookmarks")
