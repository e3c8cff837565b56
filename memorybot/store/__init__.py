"""Everything that memorybot keeps: one SQLite file under the git common dir, shared by worktrees."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memorybot.errors import MemorybotError
from memorybot.store import damaged_files, spare
from memorybot.store.archive import Archive
from memorybot.store.calls import CallLog
from memorybot.store.catalog import Catalog
from memorybot.store.clone import Clone, exclusive_lock
from memorybot.store.erasure import Erasure, clear_log
from memorybot.store.links import Links
from memorybot.store.memory import Memory
from memorybot.store.migrations import format_of, is_current, migrate
from memorybot.store.runs import RunLog
from memorybot.store.sqlite import UNREADABLE, DamageError, explaining_errors, is_outside_fault, read_only

_LOCK_WAIT_SECONDS = 60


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
    """Open the store for writing. Other writers wait for its lock, which ends with the process."""
    path = Clone(common_dir).database
    with explaining_errors(path), _recovering_from_damage(path), _locked(path):
        # A reader looks first, since closing a writer would change a file that is newer or damaged.
        with read_only(path, has_lock=True) as connection:
            format_of(connection)
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            migrate(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            try:
                yield Store(connection)
            except MemorybotError:  # What the command decided or erased before it stopped still holds.
                spare.refresh(connection, path.parent)
                raise
            spare.refresh(connection, path.parent)
            # Closing would do this too, but only if no other program has the file open.
            with suppress(sqlite3.OperationalError):
                clear_log(connection)


@contextmanager
def read_store(common_dir: Path) -> Iterator[Store]:
    """Open the store for reading, with no lock. An older store is migrated first, and a missing one is empty."""
    path = Clone(common_dir).database
    with explaining_errors(path), _recovering_from_damage(path):
        with read_only(path) as connection:
            if is_current(connection) and not damaged_files.pending_stores(path):
                yield Store(connection)
                return
        with open_store(common_dir):
            pass
        with read_only(path) as connection:
            yield Store(connection)


def check_store(common_dir: Path) -> None:
    """Read the whole store, to find damage that no command has met yet."""
    with open_store(common_dir):
        pass
    path = Clone(common_dir).database
    with explaining_errors(path):
        _replace_if_damaged(path)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with exclusive_lock(path.with_name("lock"), _LOCK_WAIT_SECONDS):
        damaged_files.finish_replacing(path)
        yield


@contextmanager
def _recovering_from_damage(path: Path) -> Iterator[None]:
    """Examine the file after any unexplained error, since damage can surface far from where it was read."""
    try:
        yield
    except Exception as error:
        is_explained = isinstance(error, MemorybotError) and str(error.__cause__) != "malformed JSON"
        if not (is_explained or is_outside_fault(error)):
            _replace_if_damaged(path)
            if isinstance(error, DamageError) or getattr(error, "sqlite_errorcode", 0) in UNREADABLE:
                raise MemorybotError(
                    f"{path} could not be read a moment ago, and is sound now.",
                    "Run this again. `memorybot doctor` says if another command has mended it.",
                ) from error
        raise


def _replace_if_damaged(path: Path) -> None:
    # Imported here, since it is slow to load and seldom needed.
    from memorybot.store.damage import diagnose, recover

    if diagnose(path):
        with _locked(path):
            if fault := diagnose(path):  # Another command may have been first.
                raise recover(path, fault)
