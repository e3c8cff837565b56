"""Adds memorybot's lines to one hook file, whatever is there already.

A shell script gets them at its top, and so keeps its name, its folder and its manager's marks.
Git LFS's own script gets them at its end, where LFS does not look.
Anything else moves, under its own name, to a folder beside the hooks, and is called from there.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.setup import lfs
from memorybot.setup.install_record import block_lines, with_block, without_block

_NEW_FILE = b"#!/bin/sh\n# A hook that memorybot created.\n"
# Each of these tools skips a hook that lacks its words. cargo-husky looks only at the third line.
_REPLACEABLE = (
    '# The words "This hook was set by cargo-husky" and "# husky" let those tools replace this file.\n'
)
_SHELL_SHEBANG = re.compile(rb"#![ \t]*\S*/(?:env[ \t]+)?(?:ba|da|k|z)?sh(?:[ \t][^\r\n]*)?\n")
# A script in another language can begin as a shell script that hands itself over.
_HANDS_OVER = re.compile(rb"""exec[^\n$]{1,200}"\$0"|\A[^\n]*\n['"]""")
_ASIDE_SUFFIX = "-before-memorybot"


def add(path: Path, hook: str, lines: str, sourced: bool = False) -> Path | None:
    """Put the lines into the hook. Return where the earlier hook was moved to, if it was."""
    if not _is_plain(path, hook, sourced):
        remove(path, hook)
    if moves := not can_take_lines(path, sourced):
        _set_aside(path, _aside_path(path, hook))
        lines += _call(_aside_path(path, hook))
    content = others_part(path) if path.exists() else _NEW_FILE
    is_replaceable = content == _NEW_FILE and not (moves or sourced)
    write(path, content, _REPLACEABLE + lines if is_replaceable else lines)
    return _aside_path(path, hook) if moves else None


def write(path: Path, others: bytes, lines: str) -> None:
    """Write the hook with memorybot's block in one step, so that a push at this moment finds a whole hook."""
    if lfs.is_hook(others):
        last = f'lfs_status=$?\n{lines}(exit "$lfs_status")\n'
        content = with_block(others + lfs.PADDING, os.fsencode(last))
    else:
        top = (others.find(b"\n") + 1 or len(others)) if others.startswith(b"#!") else 0
        content = with_block(others[:top], os.fsencode(lines), others[top:])
    if content != read_file(path):
        write_file(path, content, 0o755)


def remove(path: Path, hook: str) -> bool:
    """Remove memorybot's block, and keep what others have added since. Return whether there was one."""
    content = b"" if path.is_symlink() else read_file(path)
    aside = _aside_path(path, hook)
    if block_lines(content) is None:
        # A killed `install` leaves the first state, and a set-up script that is run again the second.
        is_displaced = path.name == hook and os.path.lexists(aside)
        if is_displaced and (not os.path.lexists(path) or _is_same(path, aside)):
            _bring_back(aside, path)
        return False
    chained = _is_chained(path, aside) and os.path.lexists(aside)
    rest = others_part(path)
    if rest != _NEW_FILE:
        write_file(
            path, rest.replace(_NEW_FILE, b"#!/bin/sh\n" + os.fsencode(_call(aside) if chained else ""), 1)
        )
    elif chained:
        _bring_back(aside, path)
    else:
        path.unlink()
    return True


def can_take_lines(path: Path, sourced: bool = False) -> bool:
    """Return whether shell lines can go into the file. A manager passes a `sourced` one to sh, whatever its `#!`."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file() or path.stat().st_nlink > 1:
        return False
    content = without_block(read_file(path))
    is_shell = bool(_SHELL_SHEBANG.match(content)) and not _HANDS_OVER.search(content[:400])
    return sourced or (is_shell and os.access(path, os.X_OK))


def why_unchangeable(path: Path, hook: str) -> str:
    """Return why the file cannot be changed safely, or nothing if it can."""
    for other in path.parent.glob("*"):
        if other.is_symlink() and os.path.normpath(other.parent / other.readlink()) == str(path):
            return f"{other.name} is a link to this hook."
    aside = _aside_path(path, hook)
    if os.path.lexists(aside) and not can_take_lines(path) and not _is_chained(path, aside):
        return (
            "" if _is_same(path, aside) else f"It has replaced an earlier hook, which is in {aside.parent}."
        )
    return ""


def others_part(path: Path) -> bytes:
    """Return the file's content without memorybot's block."""
    return without_block(read_file(path)).replace(lfs.PADDING, b"", 1)


def appended_to_ours(path: Path, hook: str) -> bytes | None:
    """Return what others have added to a file that memorybot created in an empty place, or None for any other."""
    rest = others_part(path)
    return rest.removeprefix(_NEW_FILE) if rest.startswith(_NEW_FILE) and _is_plain(path, hook) else None


def _is_plain(path: Path, hook: str, sourced: bool = False) -> bool:
    """Return whether the file is a working script that calls no hook which was set aside."""
    return path.exists() and can_take_lines(path, sourced) and not _is_chained(path, _aside_path(path, hook))


def _is_chained(path: Path, aside: Path) -> bool:
    return os.fsencode(aside.parent.name) in (block_lines(read_file(path)) or b"")


def _is_same(path: Path, aside: Path) -> bool:
    if path.is_symlink() or aside.is_symlink():
        return path.is_symlink() and aside.is_symlink() and path.readlink() == aside.readlink()
    return read_file(path) == read_file(aside)


def _aside_path(path: Path, hook: str) -> Path:
    # At the same depth, so that `../..` in a hook or a symlink still leads to the same place.
    return path.parent.with_name(f"{path.parent.name}-{hook}{_ASIDE_SUFFIX}") / hook


def _call(aside: Path) -> str:
    program = '"${0%/*}"/../' + shlex.quote(f"{aside.parent.name}/{aside.name}")
    return f'[ ! -x {program} ] || {program} "$@" || exit\n'


def _set_aside(path: Path, aside: Path) -> None:
    if os.path.lexists(aside):
        raise MemorybotError(
            f"{aside} holds an earlier hook, which {path} would overwrite.",
            "Delete the one that you no longer need, and run `memorybot install` again.",
        )
    aside.parent.mkdir(exist_ok=True)
    # A hook may look for helpers in its own folder.
    for neighbour in path.parent.iterdir():
        link = aside.parent / neighbour.name
        if neighbour != path and link != aside and not os.path.lexists(link):
            link.symlink_to(Path("..", path.parent.name, neighbour.name))
    path.rename(aside)


def _bring_back(aside: Path, path: Path) -> None:
    aside.replace(path)
    if all(entry.is_symlink() for entry in aside.parent.iterdir()):
        shutil.rmtree(aside.parent)
