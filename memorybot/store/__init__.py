"""Everything that memorybot keeps: one SQLite file under the git common dir, shared by worktrees."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock

from memorybot.errors import MemorybotError
from memorybot.store.archive import Archive
from memorybot.store.calls import CallLog
from memorybot.store.clone import Clone
from memorybot.store.erasure import Erasure
from memorybot.store.links import Links
from memorybot.store.memory import Memory
from memorybot.store.migrations import migrate

_LOCK_WAIT_SECONDS = 60


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.archive = Archive(connection)
        self.links = Links(connection)
        self.memory = Memory(connection)
        self.calls = CallLog(connection)
        self.erasure = Erasure(connection)


@contextmanager
def open_store(common_dir: Path) -> Iterator[Store]:
    """Holds a lock, which dies with the process, so that commands in one clone take turns."""
    folder = Clone(common_dir).folder
    path = folder / "store.db"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        lock = filelock.FileLock(folder / "lock", timeout=_LOCK_WAIT_SECONDS, mode=0o600)
        lock.acquire()
    except filelock.Timeout as error:
        raise MemorybotError(
            "Another memorybot command is at work in this clone.", "Run this again when it has finished."
        ) from error
    except OSError as error:
        raise MemorybotError(
            f"Cannot write to {folder}: {error.strerror}.", "Check its permissions and the free disk space."
        ) from error
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            migrate(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise MemorybotError(
            f"Cannot use {path}: {error}.", "Check its permissions and the free disk space."
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise MemorybotError(
            f"{path} is damaged: {error}.",
            "Restore it from a backup, or move it aside to start again from the transcripts that remain.",
        ) from error
    finally:
        lock.release()
