"""Deletes sessions, and remembers hashes of them so that they are not collected again."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Literal

from memorybot.records import Session
from memorybot.store.links import Links
from memorybot.text import fingerprint

# A "tombstone" is a session that its owner forgot here, and an "obeyed" one was forgotten in another clone.
Reason = Literal["tombstone", "obeyed", "forgotten event", "expired", "expired event"]

_LISTED = "(SELECT value FROM json_each(?))"


def session_name(session_id: str) -> str:
    """What stands for a session where its id should not: in a tombstone, or a shared file's name."""
    return fingerprint("session", session_id)


class Erasure:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def names(self, *reasons: Reason) -> set[str]:
        query = f"SELECT name FROM erased WHERE reason IN {_LISTED}"
        return {row[0] for row in self._db.execute(query, (json.dumps(reasons),))}

    def reasons(self, names: Iterable[str]) -> dict[str, Reason]:
        query = f"SELECT name, reason FROM erased WHERE name IN {_LISTED}"
        return dict(self._db.execute(query, (json.dumps(list(names)),)))

    def admitted(self, session: Session) -> Session:
        """The session less what was erased. A fork or subagent of a forgotten one is left with no events."""
        relatives = map(session_name, (session.id, *session.parents))
        found = self.reasons([*relatives, *(event.key for event in session.events)])
        if not {"tombstone", "forgotten event"}.isdisjoint(found.values()):
            return session.but(events=())
        return session.but(events=tuple(event for event in session.events if event.key not in found))

    def mark(self, names: Iterable[str], reason: Reason) -> None:
        with self._db:
            self._mark(names, reason)

    def _mark(self, names: Iterable[str], reason: Reason) -> None:
        self._db.executemany(
            "INSERT INTO erased VALUES (?1, ?2) ON CONFLICT DO UPDATE SET reason = ?2 WHERE reason != 'tombstone'",
            ((name, reason) for name in names),
        )

    def families_collected_before(self, moment: datetime) -> set[str]:
        query = "SELECT family FROM sessions GROUP BY family HAVING max(collected_at) < ?"
        return {row[0] for row in self._db.execute(query, (moment.isoformat(),))}

    def erase(self, families: Collection[str], for_good: bool) -> None:
        """Unless `for_good`, what such a session says later is still collected."""
        query = f"SELECT id FROM sessions WHERE family IN {_LISTED}"
        sessions = [row[0] for row in self._db.execute(query, (json.dumps(list(families)),))]
        listed = (json.dumps(sessions),)
        keys = [
            row[0] for row in self._db.execute(f"SELECT key FROM events WHERE session IN {_LISTED}", listed)
        ]
        with self._db:
            self._mark(map(session_name, {*families, *sessions}), "tombstone" if for_good else "expired")
            self._mark(keys, "forgotten event" if for_good else "expired event")
            self._db.execute(f"DELETE FROM progress WHERE evidence IN {_LISTED}", (json.dumps(keys),))
            self._db.execute(f"DELETE FROM events WHERE session IN {_LISTED}", listed)
            self._db.execute(f"DELETE FROM sessions WHERE id IN {_LISTED}", listed)
            Links(self._db).erase(sessions)

    def erase_model_texts(self, before: datetime) -> None:
        """A request mixes many sessions, so it goes whole. Its cost stays on record."""
        old = "julianday(at) <= julianday(?1)"
        with self._db:
            self._db.execute(
                f"DELETE FROM model_cache WHERE key IN (SELECT key FROM model_calls WHERE {old})"
                " OR key NOT IN (SELECT key FROM model_calls)",
                (before.isoformat(),),
            )
            self._db.execute(
                f"UPDATE model_calls SET prompt = '', reply = '', error = iif(error = '', '', 'failed') WHERE {old}",
                (before.isoformat(),),
            )

    def compact(self) -> None:
        """Deleted text would otherwise stay in the file's free pages."""
        self._db.execute("VACUUM")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
