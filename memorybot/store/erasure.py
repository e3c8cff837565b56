"""Takes sessions' words out of a run's funnel."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import Literal

from memorybot.records import Digest, Dropped, Funnel, Lesson, Origin, Session
from memorybot.store.links import Links
from memorybot.store.search_index import purge
from memorybot.store.sqlite import LISTED
from memorybot.text import fingerprint, one_line

# A "tombstone" is a session that its owner forgot here, and an "obeyed" one was forgotten in another clone.
Reason = Literal["tombstone", "obeyed", "forgotten event", "expired", "expired event"]

# The steps in which a model draws something from people's words, and those that are then shown it.
REWORDED_IN = {"extract": ("consolidate", "compare", "edit"), "decisions": ("decisions",)}

# In characters. Anyone may have typed a shorter text, and a prompt keeps at least this much of a long one's ends.
_SHORTEST_TELLING = 12
_END = 40
# Looking for more takes longer than the cache is worth.
_MOST_SOUGHT = 4_000
_READER_WAIT_MS = 1_000


def session_name(session_id: str) -> str:
    """What stands for a session where its id should not: in a tombstone, or a shared file's name."""
    return fingerprint("session", session_id)


class Erasure:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def names(self, *reasons: Reason) -> set[str]:
        query = f"SELECT name FROM erased WHERE reason IN {LISTED}"
        return {row[0] for row in self._db.execute(query, (json.dumps(reasons),))}

    def forgotten(self) -> set[str]:
        """The sessions' names, whichever clone forgot them."""
        return self.names("tombstone", "obeyed")

    def reasons(self, names: Iterable[str]) -> dict[str, Reason]:
        query = f"SELECT name, reason FROM erased WHERE name IN {LISTED}"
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
        query = f"SELECT id FROM sessions WHERE family IN {LISTED}"
        sessions = [row[0] for row in self._db.execute(query, (json.dumps(list(families)),))]
        listed = (json.dumps(sessions),)
        keys = [
            row[0] for row in self._db.execute(f"SELECT key FROM events WHERE session IN {LISTED}", listed)
        ]
        with self._db:
            self._mark(map(session_name, {*families, *sessions}), "tombstone" if for_good else "expired")
            self._mark(keys, "forgotten event" if for_good else "expired event")
            self._db.execute(f"DELETE FROM progress WHERE evidence IN {LISTED}", (json.dumps(keys),))
            self._db.execute(f"DELETE FROM events WHERE session IN {LISTED}", listed)
            self._db.execute(f"DELETE FROM sessions WHERE id IN {LISTED}", listed)
            Links(self._db).erase(sessions)

    def words_of(self, families: Collection[str]) -> list[str]:
        """What a model is shown of them as evidence."""
        query = f"SELECT digest FROM sessions WHERE family IN {LISTED}"
        digests = [
            Digest.model_validate_json(row[0])
            for row in self._db.execute(query, (json.dumps(list(families)),))
        ]
        return [
            *(turn.text for each in digests for turn in each.turns),
            *(commit.message for each in digests for commit in each.commits),
        ]

    def erase_model_texts(self, before: datetime, repeating: Sequence[str] = ()) -> None:
        """Also of later calls that repeat one of those texts.

        A request mixes many sessions, so it goes whole. Its cost stays on record.
        """
        erased = f"(julianday(at) <= julianday(?) OR key IN {LISTED})"
        values = (before.isoformat(), json.dumps(self._calls_repeating(repeating)))
        with self._db:
            self._db.execute(
                f"DELETE FROM model_cache WHERE key IN (SELECT key FROM model_calls WHERE {erased})"
                " OR key NOT IN (SELECT key FROM model_calls)",
                values,
            )
            self._db.execute(
                "UPDATE model_calls SET prompt = '', reply = '', error = iif(error = '', '', 'failed')"
                f" WHERE {erased}",
                values,
            )

    def _calls_repeating(self, texts: Sequence[str]) -> list[str]:
        """Their keys. What was drawn from a text goes on, in other words, to the same run's later calls."""
        lines = (line for line in map(one_line, texts) if len(line) >= _SHORTEST_TELLING)
        ends = {end for line in lines for end in (line[:_END], line[-_END:])}
        rows = self._db.execute("SELECT key, prompt FROM model_calls WHERE prompt != ''")
        keys = [key for key, prompt in rows if len(ends) > _MOST_SOUGHT or any(end in prompt for end in ends)]
        following = self._db.execute(
            "SELECT key FROM model_calls WHERE (run, step) IN (SELECT run, later.value"
            " FROM model_calls, json_each(?, '$.' || step) AS later"
            f" WHERE model_calls.key IN {LISTED})",
            (json.dumps(REWORDED_IN), json.dumps(keys)),
        )
        return [*keys, *(row[0] for row in following)]

    def compact(self) -> bool:
        """Deleted text would otherwise stay in the file's free pages, and in the search index.

        False if a reader still holds the old pages. The first command to end after it then clears them.
        """
        purge(self._db)
        self._db.execute("VACUUM")
        return clear_log(self._db, _READER_WAIT_MS)


def clear_log(connection: sqlite3.Connection, wait_ms: int = 0) -> bool:
    """Until the write-ahead log is moved into the file and emptied, either may hold erased text."""
    (usual,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {wait_ms}")
    is_blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {usual}")
    return not is_blocked


# Their detail may repeat another lesson, and does not say where that came from.
_BORROWING = ("declined", "disputed", "superseded")


def without_sessions(funnel: Funnel, names: Collection[str], proposed: Collection[str] = ()) -> Funnel:
    """A lesson may be in such a session's words, so it goes whole, unless its id was `proposed`."""
    rest = _sifted(
        without_unverified(funnel),
        lambda origin: session_name(origin.sighting) not in names,
        lambda whole, rest: whole.id in proposed or (rest == whole and _has_grounds(whole)),
    )
    return rest.but(
        proposals=tuple(
            each
            for each in rest.proposals
            if each.id in proposed or set(names).isdisjoint(each.sessions or ())
        ),
        dropped=tuple(
            each.but(detail="") if each.why in _BORROWING and not each.passage else each
            for each in rest.dropped
        ),
    )


def without_messages(funnel: Funnel) -> Funnel:
    """A warning can name a session, and a model's error can repeat its prompt."""
    return funnel.but(warnings=(), error="")


def without_unverified(funnel: Funnel) -> Funnel:
    """Their quotes are not from the sources that they name, so they may be from any."""
    return funnel.but(dropped=tuple(each for each in funnel.dropped if each.why != "unverified"))


def retained(funnel: Funnel, stays: Callable[[Origin], bool], proposed: Collection[str]) -> Funnel:
    """A lesson goes with its last quote, unless its id was `proposed`."""
    return _sifted(
        funnel, stays, lambda whole, rest: bool(rest.quotes) or not whole.quotes or whole.id in proposed
    )


def _has_grounds(lesson: Lesson) -> bool:
    """Not so if an earlier erasure took its last quote."""
    return bool(lesson.quotes or lesson.facts or lesson.recalled)


def _sifted(
    funnel: Funnel, stays: Callable[[Origin], bool], survives: Callable[[Lesson, Lesson], bool]
) -> Funnel:
    def left_of(lesson: Lesson) -> Lesson | None:
        rest = lesson.quoting(stays)
        return rest if survives(lesson, rest) else None

    passed = tuple(each for each in funnel.passed if stays(each.origin))
    ids = {each.origin.id for each in passed}
    return funnel.but(
        passed=passed,
        barren=tuple(each for each in funnel.barren if each in ids),
        lessons=tuple(filter(None, map(left_of, funnel.lessons))),
        proposals=tuple(each.but(lesson=rest) for each in funnel.proposals if (rest := left_of(each.lesson))),
        dropped=tuple(_about(each, rest) for each in funnel.dropped if (rest := left_of(each.lesson))),
    )


def _about(drop: Dropped, rest: Lesson) -> Dropped:
    """Return the drop with what is left of its lesson. A model's reason for declining may repeat a lost quote."""
    is_outdated = drop.why == "declined" and rest != drop.lesson
    return drop.but(lesson=rest, detail="" if is_outdated else drop.detail)
