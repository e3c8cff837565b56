"""Reads files, and writes them so that a kill leaves the old content or the new, never half."""

import os
import stat
import tempfile
from pathlib import Path

DRAFT_PREFIX = ".memorybot-"


def write_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace a file at once, following a symlink. `mode` is for a new file; an old one keeps its own."""
    target = path.resolve()
    if target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    draft = None
    try:
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=DRAFT_PREFIX)
        draft = Path(name)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        draft.chmod(mode)
        draft.replace(target)
    except OSError as error:  # It names the draft, or no file at all.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def read_file(path: Path) -> bytes:
    """Return a file's content, or nothing if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b""
