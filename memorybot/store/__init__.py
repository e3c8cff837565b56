"""Everything that memorybot keeps: one SQLite file under the git common dir, shared by worktrees."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memorybot.errors import MemorybotError
from memorybot.store import aside, memory
from memorybot.store.archive import Archive
from memorybot.store.calls import CallLog
from memorybot.store.catalog import Catalog
from memorybot.store.clone import Clone, turn
from memorybot.store.connections import DamageError, explained, is_outside_fault, reader
from memorybot.store.erasure import Erasure, clear_log
from memorybot.store.links import Links
from memorybot.store.memory import Memory
from memorybot.store.migrations import is_current, migrate
from memorybot.store.runs import RunLog

_LOCK_WAIT_SECONDS = 60
_UNREADABLE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.archive = Archive(connection)
        self.catalog = Catalog(connection)
        self.links = Links(connection)
        self.memory = Memory(connection)
        self.calls = CallLog(connection)
        self.runs = RunLog(connection)
        self.erasure = Erasure(connection)


@contextmanager
def open_store(common_dir: Path) -> Iterator[Store]:
    """Holds a lock, which dies with the process, so that commands in one clone take turns."""
    path = Clone(common_dir).database
    with explained(path), _watched(path), _turn(path):
        with reader(path, is_alone=True):  # Closing a writer would change a file that is newer or damaged.
            pass
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            migrate(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            try:
                yield Store(connection)
            except MemorybotError:  # What the command decided or erased before it stopped still holds.
                memory.refresh(connection, path.parent)
                raise
            memory.refresh(connection, path.parent)
            # Closing does this, as quietly, but only if no other program has the file open.
            with suppress(sqlite3.OperationalError):
                clear_log(connection)


@contextmanager
def read_store(common_dir: Path) -> Iterator[Store]:
    """Cannot write, and waits for no other command. An older store is migrated first; a missing one is empty."""
    path = Clone(common_dir).database
    with explained(path), _watched(path):
        with reader(path) as connection:
            if is_current(connection) and not aside.unfinished(path):
                yield Store(connection)
                return
        with open_store(common_dir):
            pass
        with reader(path) as connection:
            yield Store(connection)


def check_store(common_dir: Path) -> None:
    """Reads all of it, and so finds damage that no command has met yet."""
    with open_store(common_dir):
        pass
    path = Clone(common_dir).database
    with explained(path):
        _mend_if_damaged(path)


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    with turn(path.with_name("lock"), _LOCK_WAIT_SECONDS):
        aside.finish_replacing(path)
        yield


@contextmanager
def _watched(path: Path) -> Iterator[None]:
    """Damage can surface as any error, far from where it was read. Only the file itself can tell."""
    try:
        yield
    except Exception as error:
        is_explained = isinstance(error, MemorybotError) and str(error.__cause__) != "malformed JSON"
        if not (is_explained or is_outside_fault(error)):
            _mend_if_damaged(path)
            if isinstance(error, DamageError) or getattr(error, "sqlite_errorcode", 0) in _UNREADABLE:
                raise MemorybotError(
                    f"{path} could not be read a moment ago, and is sound now.",
                    "Run this again. `memorybot doctor` says if another command has mended it.",
                ) from error
        raise


def _mend_if_damaged(path: Path) -> None:
    # Imported here, since it is slow to load and seldom needed.
    from memorybot.store.damage import diagnose, mend

    if diagnose(path):
        with _turn(path):
            if fault := diagnose(path):  # Another command may have been first.
                raise mend(path, fault)
