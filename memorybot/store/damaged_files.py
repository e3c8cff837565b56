"""Sets damaged files aside, in a dated folder beside them. They are never deleted."""

from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.store.search_index import discard
from memorybot.text import decoded

_FOLDERS = "damaged-*"
_SALVAGED = "salvaged.db"
_NOTE = "note.txt"


def new_folder(state: Path, note: str) -> Path:
    """Make a folder for a damaged file, with a note on what happened."""
    name = f"damaged-{datetime.now(UTC):%Y-%m-%d-%H%M%S}"
    for number in count(1):
        folder = state / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        break
    try:
        write_file(folder / _NOTE, f"{note}\n".encode())
    except OSError:
        folder.rmdir()
        raise
    return folder


def replace_store(database: Path, salvaged: Path, note: str) -> Path:
    """Put the salvaged store in the damaged one's place, and return the folder that has the damaged one."""
    folder = new_folder(database.parent, note)
    salvaged.rename(folder / _SALVAGED)
    finish_replacing(database)
    return folder


def pending_stores(database: Path) -> list[Path]:
    """Return the salvaged stores that have yet to take the damaged one's place."""
    return list(database.parent.glob(f"{_FOLDERS}/{_SALVAGED}"))


def finish_replacing(database: Path) -> None:
    """Move the files. This can be repeated after a kill between any two steps."""
    for salvaged in pending_stores(database):
        for path in (database, Path(f"{database}-wal"), Path(f"{database}-journal")):
            if path.exists():
                path.chmod(0o600)
                path.rename(salvaged.with_name(path.name))
        Path(f"{database}-shm").unlink(missing_ok=True)
        discard(database.parent)
        salvaged.rename(database)


def notes(state: Path) -> dict[Path, str]:
    """Return each folder of damaged files, with its note."""
    folders = sorted(state.glob(_FOLDERS))
    return {folder: decoded(read_file(folder / _NOTE), "replace").strip() for folder in folders}


def stores(database: Path) -> list[Path]:
    """Return the folders that hold a damaged store."""
    return sorted(path.parent for path in database.parent.glob(f"{_FOLDERS}/{database.name}"))


def erasure_warnings(database: Path) -> list[str]:
    """Return a warning for each damaged store, which erasing a session does not reach."""
    return [
        f"The damaged store in {folder} may still hold what was erased. Delete that folder to erase it too."
        for folder in stores(database)
    ]
