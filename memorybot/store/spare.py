"""A second copy of what cannot be collected again if the store is damaged: decisions and tombstones."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.store.memory import Memory

FILE = "spare.jsonl"

# Each line holds a table's name, a row's id, and the row's values.
_ROWS = (
    "SELECT 'batches', rowid, branch, batch FROM batches UNION ALL"
    " SELECT 'erased', NULL, name, reason FROM erased WHERE reason IN ('tombstone', 'forgotten event')"
)
_COLUMNS = {"batches": ("rowid", "branch", "batch"), "erased": ("rowid", "name", "reason")}


def refresh(connection: sqlite3.Connection, folder: Path) -> None:
    """Bring the spare up to date with the store."""
    path = folder / FILE
    if not connection.total_changes and path.exists():
        return
    content = "".join(f"{json.dumps(row)}\n" for row in connection.execute(_ROWS)).encode()
    if content == read_file(path) and path.exists():
        return
    Memory(connection).batches()  # This raises for a damaged batch, which must not replace its copy.
    try:
        write_file(path, content)
    except OSError:
        path.unlink(missing_ok=True)  # It may quote a session that has just been erased.


def rows(table: str, folder: Path) -> Iterator[dict[str, object]]:
    """Yield the spare's rows of a table, by column. Damaged lines are skipped."""
    for line in read_file(folder / FILE).splitlines():
        with suppress(ValueError, TypeError, KeyError):
            name, *values = json.loads(line)
            if name == table:
                yield dict(zip(_COLUMNS[table], values, strict=True))
