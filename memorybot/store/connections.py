"""Opening the store's file without harming it, and saying why SQLite could not use it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memorybot.errors import DISK_FULL, NOT_WRITABLE, MemorybotError
from memorybot.store import memory
from memorybot.store.migrations import format_of, migrate
from memorybot.store.sqlite import error_code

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
    """The message says what is wrong with the store."""


@contextmanager
def reader(path: Path, is_alone: bool = False) -> Iterator[sqlite3.Connection]:
    """Changes nothing that was committed to the file or its log. With `is_alone`, no other command is writing."""
    has_log = _size(Path(f"{path}-wal")) > 0
    # SQLite would take it for a new one, and delete its log.
    if path.exists() and not _size(path) and (has_log or _size(path.with_name(memory.FILE))):
        raise DamageError("it is empty")
    # A command that was killed as it made the store leaves a journal, which only a writer can roll back.
    has_journal = Path(f"{path}-journal").exists()
    # To follow a writer, a reader makes two files beside the store.
    is_still = not (has_log or has_journal) and (is_alone or _is_cramped(path.parent))
    uri = f"{path.absolute().as_uri()}?mode={'rw' if has_journal else 'ro'}{'&immutable=1' * is_still}"
    with closing(sqlite3.connect(uri, uri=True) if _size(path) else _empty()) as connection:
        if has_journal:
            connection.execute("PRAGMA query_only = ON")
        format_of(connection)
        yield connection


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _is_cramped(folder: Path) -> bool:
    return not os.access(folder, os.W_OK) or _is_full(folder)


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _SHARED_MEMORY_BYTES


def _empty() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    migrate(connection)
    connection.execute("PRAGMA query_only = ON")
    return connection


def is_outside_fault(error: BaseException) -> bool:
    """Whether it comes of the disk or of another program, and says nothing of the file's content."""
    return isinstance(error, OSError | MemoryError) or error_code(error) in _REMEDIES


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if error_code(error) not in _REMEDIES:
            raise
        if _REMEDIES[error_code(error)] == _DISK and _is_full(path.parent):
            raise MemorybotError(f"Cannot use {path}: the disk is full.", DISK_FULL) from error
        raise MemorybotError(f"Cannot use {path}: {error}.", _REMEDIES[error_code(error)]) from error
