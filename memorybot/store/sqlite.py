"""SQLite for the store's modules: reading the file without changing it, transactions, and errors."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memorybot.errors import DISK_FULL, NOT_WRITABLE, MemorybotError
from memorybot.store import spare
from memorybot.store.migrations import migrate

# For `IN`, with a JSON array as its one parameter: SQLite limits how many a statement may have.
LISTED = "(SELECT value FROM json_each(?))"
UNREADABLE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_SHARED_MEMORY_BYTES = 32_768
_DISK = "Check the free disk space and the folder's permissions, and run this again. Nothing stored is lost."
_IN_USE = "Stop the program that is writing to it, such as the sqlite3 shell, and run this again."
_REMEDIES = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_READONLY: NOT_WRITABLE,
    sqlite3.SQLITE_PERM: NOT_WRITABLE,
    sqlite3.SQLITE_IOERR: _DISK,
    sqlite3.SQLITE_CANTOPEN: _DISK,
    sqlite3.SQLITE_BUSY: _IN_USE,
    sqlite3.SQLITE_PROTOCOL: _IN_USE,
}


class DamageError(Exception):
    """The store is damaged, in the way that the message says."""


@contextmanager
def read_only(path: Path, has_lock: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the store without changing what was committed to its file or log. A missing store is empty.

    With `has_lock`, the caller knows that no other command is writing.
    """
    has_log = _size(Path(f"{path}-wal")) > 0
    # SQLite would take an empty file for a new store, and delete its log.
    if path.exists() and not _size(path) and (has_log or _size(path.with_name(spare.FILE))):
        raise DamageError("it is empty")
    # A command that was killed as it made the store leaves a journal, which only a writer can roll back.
    has_journal = Path(f"{path}-journal").exists()
    # Unless the store is opened as immutable, a reader makes two files beside it.
    is_immutable = not (has_log or has_journal) and (has_lock or not _can_add_files(path.parent))
    uri = f"{path.absolute().as_uri()}?mode={'rw' if has_journal else 'ro'}{'&immutable=1' * is_immutable}"
    with closing(sqlite3.connect(uri, uri=True) if _size(path) else _empty_store()) as connection:
        if has_journal:
            connection.execute("PRAGMA query_only = ON")
        yield connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Commit the block's writes together. Inside another transaction, the block is part of that one."""
    if connection.in_transaction:
        yield
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def folder_of(connection: sqlite3.Connection) -> Path:
    return Path(connection.execute("PRAGMA database_list").fetchone()[2]).parent


def text_or_blob(data: bytes) -> str | bytes:
    """Return a TEXT value as a string, or as its bytes if it is not UTF-8. This is a `text_factory`."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def error_code(error: BaseException) -> int:
    """Return SQLite's primary error code, or 0 if the error has none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_outside_fault(error: BaseException) -> bool:
    """Return whether the disk or another program caused the error, and not the file's content."""
    return isinstance(error, OSError | MemoryError) or error_code(error) in _REMEDIES


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    """Give a remedy to each of SQLite's errors that a user can fix."""
    try:
        yield
    except sqlite3.Error as error:
        if not (remedy := _REMEDIES.get(error_code(error))):
            raise
        if remedy == _DISK and _is_full(path.parent):
            raise MemorybotError(f"Cannot use {path}: the disk is full.", DISK_FULL) from error
        raise MemorybotError(f"Cannot use {path}: {error}.", remedy) from error


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _can_add_files(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and not _is_full(folder)


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _SHARED_MEMORY_BYTES


def _empty_store() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    migrate(connection)
    connection.execute("PRAGMA query_only = ON")
    return connection
