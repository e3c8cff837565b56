"""What sessions did, what hooks saw, and facts about commits that outlive the commits themselves."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from memorybot.records import Record
from memorybot.store.sqlite import LISTED, transaction
from memorybot.text import fingerprint

# One step with a wrong date must not make all of history recent.
_LONGEST_SESSION = 180 * 86_400
# As long as an agent keeps a transcript that has not been collected.
_UNUSED_HINT_SECONDS = 30 * 86_400


def link_mark(kind: str, *parts: object) -> str:
    """Return the hash by which a fact of this kind is stored and looked up."""
    return fingerprint(kind, *parts, length=14)


ANY_COMMIT = link_mark("commit")


class CommitCreation(Record):
    """The reflog's record that a commit was made in this clone.

    `branches` were checked out since the commit before, each until the time given.
    """

    amends: str
    branches: dict[str, int]


class CommitFacts(Record):
    """What linking keeps of a commit, as hashes and times.

    `files` gives each changed path's new content, or "" if it was deleted.
    `opening` is the start of the subject, and `listed` the subjects and ids that a squash's message lists.
    """

    sha: str
    parents: tuple[str, ...]
    author: str
    authored: int
    committed: int
    opening: str
    subjects: tuple[str, ...]
    listed: tuple[str, ...]
    pull: str
    fixup: bool
    files: dict[str, str]
    making: CommitCreation | None = None

    @property
    def authorship(self) -> str:
        """The mark of the author and the time of authoring, which amend, rebase and cherry-pick all keep."""
        return link_mark("authorship", self.author, self.authored)

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    def marks(self) -> set[str]:
        """Return the marks by which the commit can be looked up."""
        family = (link_mark("child", parent) for parent in self.parents)
        content = (*self.files, *self.files.values(), link_mark("files", *sorted(self.files)))
        marks = {ANY_COMMIT, self.authorship, self.pull, *self.subjects, *self.listed, *family, *content}
        return marks - {""}


class CommitCall(Record):
    """A command that committed, or tried to, between `started` and `ended`.

    `sha` is the id that it printed, if any. `typed` is that commit's subject, redacted, if the command holds it.
    """

    started: int
    ended: int
    failed: bool
    amends: bool
    subjects: tuple[str, ...]
    sha: str = ""
    opening: str = ""
    typed: str = ""


class FileEdit(Record):
    """An agent's change to a file. `paths` are its possible names, as a transcript does not give the root."""

    at: int
    branch: str
    paths: tuple[str, ...]


class Activity(Record):
    """What a session did, and in which `spans` of time. Unless it is `local` to this clone, it may be anyone's."""

    local: bool = False
    spans: tuple[tuple[int, int], ...] = ()
    calls: tuple[CommitCall, ...] = ()
    edits: tuple[FileEdit, ...] = ()
    pulls: tuple[str, ...] = ()

    @property
    def began(self) -> int:
        return max(self.spans[0][0], self.ended - _LONGEST_SESSION)

    @property
    def ended(self) -> int:
        return self.spans[-1][1]


class SessionActivity(Record):
    """A stored session, as linking sees it."""

    id: str
    family: str
    cwd: str
    activity: Activity


class ScanState(Record):
    """How far history has been read: from `tips` back to the time `floor`."""

    state: str = ""
    shallow: str = ""
    floor: int | None = None
    tips: tuple[str, ...] = ()


class Links:
    """The tables for linking. Only `note_activity` commits; the rest write in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._db:
            yield

    def activity(self, session: str) -> Activity | None:
        row = self._db.execute("SELECT activity FROM link_activity WHERE session = ?", (session,)).fetchone()
        return Activity.model_validate_json(row[0]) if row else None

    def note_activity(self, session: str, activity: Activity) -> None:
        row = (session, link_mark("session", session), activity.ended, activity.model_dump_json())
        with transaction(self._db):
            self._db.execute("REPLACE INTO link_activity VALUES (?, ?, ?, NULL, ?)", row)

    def changed_sessions(self) -> list[SessionActivity]:
        return self._sessions_where("linked IS NOT collected_at")

    def sessions_active_since(self, time: int) -> list[SessionActivity]:
        return self._sessions_where("link_activity.ended >= ?", time)

    def _sessions_where(self, condition: str, *values: int) -> list[SessionActivity]:
        query = "SELECT id, family, cwd, activity FROM link_activity JOIN sessions ON id = session"
        rows = sorted(self._db.execute(f"{query} WHERE {condition}", values))
        return [
            SessionActivity(
                id=session, family=family, cwd=cwd, activity=Activity.model_validate_json(activity)
            )
            for session, family, cwd, activity in rows
        ]

    def note_linked(self, sessions: Iterable[str]) -> None:
        self._db.executemany(
            "UPDATE link_activity SET linked = (SELECT collected_at FROM sessions WHERE id = ?1) WHERE session = ?1",
            ((session,) for session in sessions),
        )

    def add_hints(self, commits: Iterable[tuple[str, str]], now: int) -> None:
        rows = ((link_mark("session", session), sha, now) for sha, session in commits)
        self._db.executemany("INSERT OR IGNORE INTO link_hints VALUES (?, ?, ?, 1)", rows)

    def add_rewrites(self, pairs: Iterable[tuple[str, str]], now: int) -> None:
        rows = ((old, new, now) for old, new in pairs if old != new)
        self._db.executemany("INSERT OR IGNORE INTO link_rewrites VALUES (?, ?, ?, 1)", rows)

    def fresh_hints(self) -> set[str]:
        """Return the commits that hints have named since `settle_hints`."""
        query = (
            "SELECT sha FROM link_hints WHERE fresh UNION SELECT old FROM link_rewrites WHERE fresh"
            " UNION SELECT new FROM link_rewrites WHERE fresh"
        )
        return {row[0] for row in self._db.execute(query)}

    def settle_hints(self) -> None:
        self._db.execute("UPDATE link_hints SET fresh = 0 WHERE fresh")
        self._db.execute("UPDATE link_rewrites SET fresh = 0 WHERE fresh")

    def expire_hints(self, now: int) -> None:
        """Drop old hints whose session never came, and old rewrites that lead to no commit in use."""
        limit = (now - _UNUSED_HINT_SECONDS,)
        self._db.execute(
            "DELETE FROM link_hints WHERE seen < ? AND session NOT IN (SELECT mark FROM link_activity)", limit
        )
        self._db.execute(
            "DELETE FROM link_rewrites WHERE seen < ? AND new NOT IN (SELECT old FROM link_rewrites)"
            " AND NOT EXISTS (SELECT 1 FROM link_commits WHERE sha IN (old, new))",
            limit,
        )

    def hinted(self, session: str) -> list[str]:
        query = "SELECT sha FROM link_hints WHERE session = ? ORDER BY sha"
        return [row[0] for row in self._db.execute(query, (link_mark("session", session),))]

    def rewrites_of(self, prefix: str) -> list[str]:
        query = "SELECT new FROM link_rewrites WHERE old BETWEEN ?1 AND ?1 || 'g' ORDER BY new"
        return [row[0] for row in self._db.execute(query, (prefix,))]

    def commits_named(self, prefix: str) -> list[CommitFacts]:
        query = "SELECT facts FROM link_commits WHERE sha BETWEEN ?1 AND ?1 || 'g' ORDER BY sha"
        return [CommitFacts.model_validate_json(row[0]) for row in self._db.execute(query, (prefix,))]

    def has_mark(self, wanted: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM link_marks WHERE mark = ? LIMIT 1", (wanted,)).fetchone())

    def commits_marked(self, wanted: str, start: int, end: int) -> list[str]:
        """Return the commits with this mark that were authored or committed in that time."""
        query = "SELECT DISTINCT sha FROM link_marks WHERE mark = ? AND at BETWEEN ? AND ?"
        return [row[0] for row in self._db.execute(query, (wanted, start, end))]

    def known_commits(self, shas: Iterable[str]) -> dict[str, bool]:
        """Return, for each of these commits that is stored, whether it is known to have been made here."""
        query = f"SELECT sha, made_here FROM link_commits WHERE sha IN {LISTED}"
        return {sha: bool(made) for sha, made in self._db.execute(query, (json.dumps(list(shas)),))}

    def save_commits(self, commits: Iterable[CommitFacts]) -> None:
        for commit in commits:
            row = (commit.sha, commit.making is not None, commit.model_dump_json())
            self._db.execute("REPLACE INTO link_commits VALUES (?, ?, ?)", row)
            times = {commit.authored, commit.committed}
            self._db.executemany(
                "INSERT OR IGNORE INTO link_marks VALUES (?, ?, ?)",
                ((key, at, commit.sha) for key in commit.marks() for at in times),
            )

    def patch_id(self, tip: str, base: str) -> str | None:
        query = "SELECT patch FROM link_patches WHERE tip = ? AND base = ?"
        row = self._db.execute(query, (tip, base)).fetchone()
        return str(row[0]) if row else None

    def save_patch_ids(self, patches: dict[tuple[str, str], str]) -> None:
        rows = ((tip, base, patch) for (tip, base), patch in patches.items())
        self._db.executemany("REPLACE INTO link_patches VALUES (?, ?, ?)", rows)

    def survey(self) -> ScanState:
        row = self._db.execute("SELECT survey FROM link_survey").fetchone()
        return ScanState.model_validate_json(row[0]) if row else ScanState()

    def save_survey(self, survey: ScanState) -> None:
        self._db.execute("REPLACE INTO link_survey VALUES (1, ?)", (survey.model_dump_json(),))
