"""Keeps track of what `install` writes, so that `uninstall` can remove exactly that.

In a file that is someone else's, memorybot's lines stand in one marked block.
"""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.store.clone import Clone
from memorybot.text import relative_path

_BEGIN = b"# >>> memorybot (`memorybot uninstall` removes these lines)"
_END = b"# <<< memorybot"
# The file's last line had no newline, and the block brought one.
_JOINED = b" +"
_BLOCK = re.compile(
    rb"(?:\n%(begin)b \+|^%(begin)b)\r?\n((?:(?!^%(begin)b).)*?)^%(end)b(?:\r?\n|\Z)"
    % {b"begin": re.escape(_BEGIN), b"end": re.escape(_END)},
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class HookSite:
    """Where a hook was registered: in `file`, if it could be. `advice` and `lines` are left to the person."""

    name: str
    file: Path | None
    advice: str = ""
    lines: str = ""


class InstallRecord:
    """The files that `install` changes. Each is recorded first, so that even a killed `install` can be undone."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._record = Clone(repository.common_dir).installation
        self._exclude = repository.common_dir / "info" / "exclude"

    def touch(self, path: Path, containers: tuple[str, ...] = ()) -> None:
        """Record a file that is about to change, with the JSON containers that it gains, and make its folder."""
        name = self._name(path)
        new = [self._name(missing) for missing in (path, *path.parents) if not os.path.lexists(missing)]
        self._record.change(
            lambda state: state.but(
                touched=state.touched | {name: tuple({*state.touched.get(name, ()), *containers})},
                created=tuple(sorted({*state.created, *new})),
            )
        )
        path.parent.mkdir(parents=True, exist_ok=True)

    def hide(self, path: Path, worktree: Path) -> None:
        """Keep a file that `install` makes out of `git status`, and so out of commits."""
        if not (path.is_relative_to(worktree) and self.was_created(path)):
            return
        pattern = _ignore_pattern(path, worktree)
        content = read_file(self._exclude)
        if pattern not in (block_lines(content) or b"").splitlines(keepends=True):
            self.touch(self._exclude)
            write_file(self._exclude, add_to_block(content, pattern), 0o644)

    def unhide(self, path: Path, worktree: Path) -> None:
        """Stop hiding a file that is gone, or git would ignore one that the person writes in its place."""
        if path.is_relative_to(worktree) and not path.exists():
            self.remove_lines(self._exclude, _ignore_pattern(path, worktree))

    def files(self) -> list[Path]:
        return [self._path(name) for name in self._record.read().touched]

    def containers(self, path: Path) -> tuple[str, ...] | None:
        """Return the JSON containers that were added to a file, or None if there is no record of it."""
        return self._record.read().touched.get(self._name(path))

    def was_created(self, path: Path) -> bool:
        return self._name(path) in self._record.read().created

    def remove_lines(self, path: Path, lines: bytes) -> bool:
        """Remove lines from the file's block, and the block with its last. Return whether they were there."""
        content = read_file(path)
        ours = block_lines(content) or b""
        rest = (b"\n" + ours).replace(b"\n" + lines, b"\n", 1)[1:]
        if rest == ours:
            return False
        if not rest:
            return self.remove_block(path)
        write_file(path, with_block(without_block(content), rest))
        return True

    def remove_block(self, path: Path) -> bool:
        """Remove the block, and a file that was made only for it. Return whether there was one."""
        content = read_file(path)
        rest = without_block(content)
        if rest == content:
            return False
        if not rest and (self.was_created(path) or self.containers(path) is None):
            path.unlink()
        else:
            write_file(path, rest)
        return True

    def clear(self) -> list[Path]:
        """Forget everything, as `uninstall` ends. Return the files that stay hidden, as others have written to them."""
        content = read_file(self._exclude)
        staying = {
            line: path
            for line in (block_lines(content) or b"").splitlines(keepends=True)
            if (pattern := os.fsdecode(line).strip("/\r\n"))
            for root in self._repository.worktrees()
            for path in root.glob(pattern)
        }
        if staying:  # What they wrote may be a token.
            write_file(self._exclude, with_block(without_block(content), b"".join(staying)))
        else:
            self.remove_block(self._exclude)
        for name in sorted(self._record.read().created, reverse=True):
            with suppress(OSError):  # Only empty folders go.
                self._path(name).rmdir()
        self._record.set(touched={}, created=())
        return list(staying.values())

    def _name(self, path: Path) -> str:
        # Relative where it can be, since a clone may be moved.
        return relative_path(path, self._repository.common_dir.parent)

    def _path(self, name: str) -> Path:
        return self._repository.common_dir.parent / name


def block_lines(content: bytes) -> bytes | None:
    """Return the lines inside the block, or None if there is no block."""
    block = _BLOCK.search(content)
    return block[1] if block else None


def without_block(content: bytes) -> bytes:
    def gap(block: re.Match[bytes]) -> bytes:
        return b"\n" if block[0].startswith(b"\n") and block.end() < len(content) else b""

    return _BLOCK.sub(gap, content)


def with_block(before: bytes, lines: bytes, after: bytes = b"") -> bytes:
    """Return a block of these lines between `before` and `after`."""
    opening = b"\n" + _BEGIN + _JOINED if before and not before.endswith(b"\n") else _BEGIN
    return before + opening + b"\n" + lines + _END + b"\n" + after


def add_to_block(content: bytes, lines: bytes) -> bytes:
    """Return the content with these lines added to its block, which then ends the file."""
    return with_block(without_block(content), (block_lines(content) or b"") + lines)


def _ignore_pattern(path: Path, worktree: Path) -> bytes:
    return os.fsencode("/" + glob.escape(path.relative_to(worktree).as_posix()) + "\n")
