"""Records each file before it is changed, so that `uninstall` finds it even after a killed `install`."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.store.clone import Clone
from memorybot.text import near

_BEGIN = b"# >>> memorybot (`memorybot uninstall` removes these lines)"
_END = b"# <<< memorybot"
# The file's last line had no newline, and the block brought one.
_JOINED = b" +"
_BLOCK = re.compile(
    rb"(?:\n%(begin)b \+|^%(begin)b)\r?\n((?:(?!^%(begin)b).)*?)^%(end)b(?:\r?\n|\Z)"
    % {b"begin": re.escape(_BEGIN), b"end": re.escape(_END)},
    re.MULTILINE | re.DOTALL,
)


def inside(content: bytes) -> bytes | None:
    found = _BLOCK.search(content)
    return found[1] if found else None


def without(content: bytes) -> bytes:
    def gap(found: re.Match[bytes]) -> bytes:
        return b"\n" if found[0].startswith(b"\n") and found.end() < len(content) else b""

    return _BLOCK.sub(gap, content)


def between(before: bytes, lines: bytes, after: bytes = b"") -> bytes:
    opening = b"\n" + _BEGIN + _JOINED if before and not before.endswith(b"\n") else _BEGIN
    return before + opening + b"\n" + lines + _END + b"\n" + after


def extended(content: bytes, lines: bytes) -> bytes:
    """With these lines added to the block, which then ends the file."""
    return between(without(content), (inside(content) or b"") + lines)


@dataclass(frozen=True)
class HookSite:
    """`file` is where the hook is registered, if it could be. `advice` and `lines` are left to the person."""

    name: str
    file: Path | None
    advice: str = ""
    lines: str = ""


def _pattern(path: Path, worktree: Path) -> bytes:
    return os.fsencode("/" + glob.escape(path.relative_to(worktree).as_posix()) + "\n")


class InstallRecord:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._record = Clone(repository.common_dir).installation
        self._exclude = repository.common_dir / "info" / "exclude"

    def _name(self, path: Path) -> str:
        """Relative where it can be, since a clone may be moved."""
        return near(path, self._repository.common_dir.parent)

    def _path(self, name: str) -> Path:
        return self._repository.common_dir.parent / name

    def touch(self, path: Path, containers: tuple[str, ...] = ()) -> None:
        """Also makes the file's folder."""
        name = self._name(path)
        new = [self._name(each) for each in (path, *path.parents) if not os.path.lexists(each)]
        self._record.change(
            lambda state: state.but(
                touched=state.touched | {name: tuple({*state.touched.get(name, ()), *containers})},
                created=tuple(sorted({*state.created, *new})),
            )
        )
        path.parent.mkdir(parents=True, exist_ok=True)

    def hide(self, path: Path, worktree: Path) -> None:
        """Keeps a file that `install` makes out of `git status`, and so out of commits."""
        if not (path.is_relative_to(worktree) and self.was_created(path)):
            return
        pattern = _pattern(path, worktree)
        content = read_file(self._exclude)
        if pattern not in (inside(content) or b"").splitlines(keepends=True):
            self.touch(self._exclude)
            write_file(self._exclude, extended(content, pattern), 0o644)

    def unhide(self, path: Path, worktree: Path) -> None:
        """Once the file is gone, or git would ignore one that the person writes in its place."""
        if path.is_relative_to(worktree) and not path.exists():
            self.remove_lines(self._exclude, _pattern(path, worktree))

    def files(self) -> list[Path]:
        return [self._path(name) for name in self._record.read().touched]

    def containers(self, path: Path) -> tuple[str, ...] | None:
        """None if there is no record of this file."""
        return self._record.read().touched.get(self._name(path))

    def was_created(self, path: Path) -> bool:
        return self._name(path) in self._record.read().created

    def remove_lines(self, path: Path, lines: bytes) -> bool:
        """From the file's block, which goes with its last lines."""
        content = read_file(path)
        ours = inside(content) or b""
        rest = (b"\n" + ours).replace(b"\n" + lines, b"\n", 1)[1:]
        if rest == ours:
            return False
        if not rest:
            return self.remove_block(path)
        write_file(path, between(without(content), rest))
        return True

    def remove_block(self, path: Path) -> bool:
        content = read_file(path)
        rest = without(content)
        if rest == content:
            return False
        if not rest and (self.was_created(path) or self.containers(path) is None):
            path.unlink()
        else:
            write_file(path, rest)
        return True

    def clear(self) -> list[Path]:
        """The last step of `uninstall`. Returns the files that stay hidden, as others have written to them."""
        content = read_file(self._exclude)
        staying = {
            line: path
            for line in (inside(content) or b"").splitlines(keepends=True)
            if (pattern := os.fsdecode(line).strip("/\r\n"))
            for root in self._repository.worktrees()
            for path in root.glob(pattern)
        }
        if staying:  # What they wrote may be a token.
            write_file(self._exclude, between(without(content), b"".join(staying)))
        else:
            self.remove_block(self._exclude)
        for name in sorted(self._record.read().created, reverse=True):
            with suppress(OSError):  # Only empty folders go.
                self._path(name).rmdir()
        self._record.set(touched={}, created=())
        return list(staying.values())
