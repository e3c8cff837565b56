"""Redacted sessions, their digests, and which transcript files have been read."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cache
from itertools import dropwhile
from typing import Any

from pydantic import TypeAdapter

from memorybot.records import Digest, Event, LinkedCommit, Session, Tokens
from memorybot.store.sqlite import LISTED, transaction

# A salvage marks the digest of a session that may lack events, and gives this agent to one whose row was lost.
SALVAGED = "$.salvaged"
UNKNOWN_AGENT = "unknown"

# Keys are hashes, so every session touches pages all over their indexes.
_BATCH_CACHE_KB = 16_000
_EVENT_COLUMNS = ", ".join(Event._fields)

SUMMARISE = """
UPDATE sessions SET (began, ended, turns, opening) = (
    SELECT
        min(substr(at, 1, 19)) || 'Z',
        max(substr(at, 1, 19)) || 'Z',
        sum(kind = 'human'),
        (SELECT substr(text, 1, 300) FROM events WHERE session = ?1 ORDER BY kind != 'human', rowid LIMIT 1)
    FROM events WHERE session = ?1
) WHERE id = ?1 AND EXISTS (SELECT 1 FROM events WHERE session = ?1)
"""
_LARGER_COUNTS = ", ".join(
    f"{name} = coalesce(max({name}, excluded.{name}), {name}, excluded.{name})"
    for name in ("input", "output", "cache_read", "cache_write")
)


class Archive:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def batch(self) -> AbstractContextManager[None]:
        """What is written inside is committed together."""
        self._db.execute(f"PRAGMA cache_size = -{_BATCH_CACHE_KB}")
        return transaction(self._db)

    def signatures(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT path_hash, signature FROM files"))

    def remember_files(self, signatures: dict[str, str]) -> None:
        with transaction(self._db):
            self._db.executemany("REPLACE INTO files VALUES (?, ?)", signatures.items())

    def owners(self, keys: Iterable[str]) -> dict[str, str]:
        """The session that holds each of these events, for those already stored."""
        query = f"SELECT key, session FROM events WHERE key IN {LISTED}"
        return dict(self._db.execute(query, (json.dumps(list(keys)),)))

    def make_way(self, session: Session) -> None:
        """Of a salvaged session, deletes what follows a gap, so that its transcript stores it again in order."""
        query = "SELECT agent FROM sessions WHERE id = ? AND (agent = ? OR json_extract(digest, ?))"
        if not (row := self._db.execute(query, (session.id, UNKNOWN_AGENT, SALVAGED)).fetchone()):
            return
        owners = self.owners(event.key for event in session.events)
        own = [event.key for event in session.events if owners.get(event.key, session.id) == session.id]
        is_nameless = row[0] == UNKNOWN_AGENT
        late = own if is_nameless else list(dropwhile(owners.__contains__, own))
        with transaction(self._db):
            self._db.executemany("DELETE FROM events WHERE key = ?", zip(late))
            if is_nameless and late:
                self._db.execute("DELETE FROM sessions WHERE id = ?", (session.id,))

    def families(self, sessions: Iterable[str]) -> dict[str, str]:
        query = f"SELECT id, family FROM sessions WHERE id IN {LISTED}"
        return dict(self._db.execute(query, (json.dumps(list(sessions)),)))

    def events(self, session: str, offset: int = 0, limit: int = -1) -> list[Event]:
        query = f"SELECT {_EVENT_COLUMNS} FROM events WHERE session = ? ORDER BY rowid LIMIT ?, ?"
        return list(map(_event, self._db.execute(query, (session, offset, limit))))

    def add(self, session: Session, digest: Digest, kin: Iterable[str]) -> None:
        """Appends the session's events, and moves the families in `kin` into the digest's."""
        with transaction(self._db):
            self._db.executemany(
                f"INSERT INTO events (session, {_EVENT_COLUMNS}) VALUES (?{', ?' * len(Event._fields)})",
                (_row(session.id, event) for event in session.events),
            )
            self._db.execute(
                "INSERT INTO sessions (id, family, agent, version, kind, cwd, branch, remote, pull_requests,"
                " collected_at, digest, imported)"
                " VALUES (:id, :family, :agent, :version, :kind, :cwd, :branch, :remote,"
                " :pull_requests, :collected_at, :digest, :imported) ON CONFLICT (id) DO UPDATE SET"
                " family = :family, kind = :kind, version = :version, pull_requests = :pull_requests,"
                " collected_at = :collected_at, digest = :digest, imported = min(imported, :imported)",
                session.model_dump(exclude={"events", "tokens"})
                | {
                    "family": digest.family,
                    "pull_requests": json.dumps(session.pull_requests),
                    "collected_at": datetime.now(UTC).isoformat(),
                    "digest": digest.model_dump_json(),
                },
            )
            self._db.execute(SUMMARISE, (session.id,))
            self._db.executemany(
                "UPDATE sessions SET family = ?1, digest = json_set(digest, '$.family', ?1) WHERE family = ?2",
                ((digest.family, other) for other in kin if other != digest.family),
            )

    def unmeasured(self, keys: Iterable[str]) -> set[str]:
        """Those of these events that were stored before cuts were counted."""
        query = f"SELECT key FROM events WHERE key IN {LISTED} AND text_cut IS NULL"
        return {row[0] for row in self._db.execute(query, (json.dumps(list(keys)),))}

    def add_cuts(self, events: Iterable[Event]) -> None:
        with transaction(self._db):
            self._db.executemany(
                "UPDATE events SET text_cut = ?, output_cut = ?, withheld = ? AND output = '' WHERE key = ?",
                ((each.text_cut, each.output_cut, each.withheld, each.key) for each in events),
            )

    def add_usage(self, session: str, tokens: Iterable[tuple[str, Tokens]], transcript_bytes: int) -> None:
        """A response stays with the session that had it first, and its counts only grow."""
        with transaction(self._db):
            self._db.execute(
                "UPDATE sessions SET transcript_bytes = ?2 WHERE id = ?1 AND coalesce(transcript_bytes, 0) < ?2",
                (session, transcript_bytes),
            )
            self._db.executemany(
                "INSERT INTO agent_tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                f" ON CONFLICT (key) DO UPDATE SET {_LARGER_COUNTS}, partial = partial AND excluded.partial",
                ((key, session, *used) for key, used in tokens),
            )

    def claim(self, session: str) -> None:
        """For one that was imported before its own transcript was found here."""
        with transaction(self._db):
            self._db.execute("UPDATE sessions SET imported = 0 WHERE id = ? AND imported", (session,))

    def without_pull_requests(self) -> dict[str, list[str]]:
        """The sessions whose digests do not list their pull requests yet, with those that were recorded."""
        query = (
            "SELECT id, pull_requests FROM sessions WHERE"
            " coalesce(json_array_length(digest, '$.pull_requests'), -1) < json_array_length(pull_requests)"
        )
        return {session: json.loads(urls) for session, urls in self._db.execute(query)}

    def add_pull_requests(self, session: str, urls: Iterable[str]) -> None:
        row = self._db.execute("SELECT pull_requests FROM sessions WHERE id = ?", (session,)).fetchone()
        if row is None:
            return
        with transaction(self._db):
            self._db.execute(
                "UPDATE sessions SET pull_requests = ?1, digest = json_set(digest, '$.pull_requests', json(?1))"
                " WHERE id = ?2 AND json_extract(digest, '$.pull_requests') IS NOT json(?1)",
                (json.dumps(sorted({*json.loads(row[0]), *urls})), session),
            )

    def without_actions(self) -> list[tuple[Session, Digest]]:
        """The digests that do not say yet what the agent did. Their sessions come without events."""
        query = "SELECT cwd, digest FROM sessions WHERE json_type(digest, '$.ran') IS NULL"
        found = ((cwd, Digest.model_validate_json(digest)) for cwd, digest in self._db.execute(query))
        return [
            (Session(agent=each.agent, id=each.session, kind=each.kind, cwd=cwd), each) for cwd, each in found
        ]

    def replace_digest(self, digest: Digest) -> None:
        """The session has nothing new, so its retention does not start again."""
        with transaction(self._db):
            query = "UPDATE sessions SET digest = ? WHERE id = ?"
            self._db.execute(query, (digest.model_dump_json(), digest.session))

    def rewrite(self, event: Callable[[Event], Event], digest: Callable[[str], str]) -> bool:
        """Passes every event, and every digest's JSON, through these. True if any changed. Keys and times stay."""
        before = self._db.total_changes
        for (session,) in self._db.execute("SELECT id FROM sessions").fetchall():
            # A session at a time, so that no other command waits long.
            with transaction(self._db):
                pairs = ((old, event(old)) for old in self.events(session))
                if changed := [_row(session, new) for old, new in pairs if new != old]:
                    self._db.executemany(
                        "UPDATE events SET text = ?, output = ?, commits = ? WHERE key = ?",
                        ((text, out, made, key) for _, key, _, _, _, text, out, _, made, *_ in changed),
                    )
                    self._db.execute(SUMMARISE, (session,))
                query = "SELECT digest FROM sessions WHERE id = ?"
                for (old,) in self._db.execute(query, (session,)).fetchall():
                    if (new := digest(old)) != old:
                        self._db.execute("UPDATE sessions SET digest = ? WHERE id = ?", (new, session))
        return self._db.total_changes > before

    def signature(self, key: str) -> str | None:
        row = self._db.execute("SELECT signature FROM files WHERE path_hash = ?", (key,)).fetchone()
        return row[0] if row else None

    def name_person(self, person: str) -> None:
        """For the sessions that ran on this machine and have none yet."""
        with transaction(self._db):
            self._db.execute(
                "UPDATE sessions SET digest = json_set(digest, '$.person', ?)"
                " WHERE NOT imported AND coalesce(json_extract(digest, '$.person'), '') = ''",
                (person,),
            )

    def linked_commits(self, session: str) -> tuple[LinkedCommit, ...]:
        query = "SELECT value FROM sessions, json_each(digest, '$.commits') WHERE sessions.id = ?"
        return tuple(LinkedCommit.model_validate_json(row[0]) for row in self._db.execute(query, (session,)))

    def set_linked_commits(self, session: str, commits: Iterable[LinkedCommit]) -> None:
        """Writes inside the caller's transaction."""
        listing = json.dumps([commit.model_dump(mode="json") for commit in commits])
        query = "UPDATE sessions SET digest = json_set(digest, '$.commits', json(?)) WHERE id = ?"
        self._db.execute(query, (listing, session))

    def digests(self) -> list[Digest]:
        return [Digest.model_validate_json(row[0]) for row in self._db.execute("SELECT digest FROM sessions")]

    def families_holding(self, texts: Iterable[str]) -> list[Digest]:
        """Every session of each family in which a digest's JSON holds one of these."""
        query = (
            "SELECT digest FROM sessions WHERE family IN"
            " (SELECT family FROM sessions, json_each(?) WHERE instr(digest, value)) ORDER BY rowid"
        )
        return [
            Digest.model_validate_json(row[0]) for row in self._db.execute(query, (json.dumps(list(texts)),))
        ]

    def own_digests(self, since: datetime) -> list[Digest]:
        """Of the sessions that ran on this machine, and were collected since then."""
        query = "SELECT digest, collected_at FROM sessions WHERE NOT imported AND collected_at >= ?"
        rows = self._db.execute(query, (since.isoformat(),))
        return [
            Digest.model_validate_json(each).but(collected=datetime.fromisoformat(at)) for each, at in rows
        ]

    def own_ids(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT id FROM sessions WHERE NOT imported")]

    def last_collected(self) -> datetime | None:
        (latest,) = self._db.execute("SELECT max(collected_at) FROM sessions").fetchone()
        return datetime.fromisoformat(latest) if latest else None

    def conversations(self) -> set[str]:
        """The families that hold more than subagents."""
        return {row[0] for row in self._db.execute("SELECT family FROM sessions WHERE kind != 'subagent'")}


def _row(session: str, event: Event) -> tuple[object, ...]:
    key, kind, line, at, text, output, failed, commits, files, *rest = event
    time = at.isoformat().replace("+00:00", "Z")
    made = json.dumps([commit.model_dump() for commit in commits]) if commits else "[]"
    return (
        session,
        key,
        kind,
        line,
        time,
        text,
        output,
        failed,
        made,
        json.dumps(files) if files else "[]",
        *rest,
    )


def _event(row: Sequence[Any]) -> Event:
    """Checked, since a damaged store can hold anything."""
    *start, commits, files, branch, text_cut, output_cut, withheld = row
    lists = (json.loads(each) if each != "[]" else () for each in (commits, files))
    return _event_type().validate_python((*start, *lists, branch, text_cut, output_cut, withheld))


@cache
def _event_type() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
