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
from memorybot.setup import footprint, script

_NEW = b"#!/bin/sh\n# A hook that memorybot created.\n"
# Each of these tools skips a hook that lacks its words. cargo-husky looks only at the third line.
_REPLACEABLE = (
    '# The words "This hook was set by cargo-husky" and "# husky" let those tools replace this file.\n'
)
_SHELL = re.compile(rb"#![ \t]*\S*/(?:env[ \t]+)?(?:ba|da|k|z)?sh(?:[ \t][^\r\n]*)?\n")
# A script in another language can begin as a shell script that hands itself over.
_HANDS_OVER = re.compile(rb"""exec[^\n$]{1,200}"\$0"|\A[^\n]*\n['"]""")
_KEPT = "-before-memorybot"


def can_take_lines(path: Path, sourced: bool = False) -> bool:
    """`sourced` is for a file that a manager passes to sh, with or without a `#!` line."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file() or path.stat().st_nlink > 1:
        return False
    content = footprint.without(read_file(path))
    is_shell = bool(_SHELL.match(content)) and not _HANDS_OVER.search(content[:400])
    return sourced or (is_shell and os.access(path, os.X_OK))


def obstacle(path: Path, hook: str) -> str:
    """Why the file cannot be changed safely, if it cannot."""
    for other in path.parent.glob("*"):
        if other.is_symlink() and os.path.normpath(other.parent / other.readlink()) == str(path):
            return f"{other.name} is a link to this hook."
    kept = _kept(path, hook)
    if os.path.lexists(kept) and not can_take_lines(path) and not _is_chained(path, kept):
        return "" if _is_same(path, kept) else f"It has replaced an earlier hook, which is in {kept.parent}."
    return ""


def others_part(path: Path) -> bytes:
    return footprint.without(read_file(path)).replace(script.PADDING, b"", 1)


def appended_to_ours(path: Path, hook: str) -> bytes | None:
    """What others have added to a file that memorybot created in an empty place. None for any other file."""
    rest = others_part(path)
    return rest.removeprefix(_NEW) if rest.startswith(_NEW) and _is_plain(path, hook) else None


def add(path: Path, hook: str, lines: str, sourced: bool = False) -> Path | None:
    """Returns where the earlier hook was moved to, if it was."""
    if not _is_plain(path, hook, sourced):
        remove(path, hook)
    if moves := not can_take_lines(path, sourced):
        _set_aside(path, _kept(path, hook))
        lines += _call(_kept(path, hook))
    content = others_part(path) if path.exists() else _NEW
    is_replaceable = content == _NEW and not (moves or sourced)
    write(path, content, _REPLACEABLE + lines if is_replaceable else lines)
    return _kept(path, hook) if moves else None


def write(path: Path, others: bytes, lines: str) -> None:
    """In one step, so that a push at this moment finds a whole hook."""
    if script.is_hook(others):
        last = f'lfs_status=$?\n{lines}(exit "$lfs_status")\n'
        content = footprint.between(others + script.PADDING, os.fsencode(last))
    else:
        top = (others.find(b"\n") + 1 or len(others)) if others.startswith(b"#!") else 0
        content = footprint.between(others[:top], os.fsencode(lines), others[top:])
    if content != read_file(path):
        write_file(path, content, 0o755)


def remove(path: Path, hook: str) -> bool:
    """What others have added to the file since stays."""
    content = b"" if path.is_symlink() else read_file(path)
    ours = footprint.inside(content)
    kept = _kept(path, hook)
    if ours is None:
        # A killed `install` leaves the first state, and a set-up script that is run again the second.
        if (
            os.path.lexists(kept)
            and path.name == hook
            and (not os.path.lexists(path) or _is_same(path, kept))
        ):
            _bring_back(kept, path)
        return False
    chained = _is_chained(path, kept) and os.path.lexists(kept)
    rest = others_part(path)
    if rest != _NEW:
        write_file(path, rest.replace(_NEW, b"#!/bin/sh\n" + os.fsencode(_call(kept) if chained else ""), 1))
    elif chained:
        _bring_back(kept, path)
    else:
        path.unlink()
    return True


def _is_plain(path: Path, hook: str, sourced: bool = False) -> bool:
    """Whether it is a working script that calls no hook which was set aside."""
    return path.exists() and can_take_lines(path, sourced) and not _is_chained(path, _kept(path, hook))


def _is_chained(path: Path, kept: Path) -> bool:
    return os.fsencode(kept.parent.name) in (footprint.inside(read_file(path)) or b"")


def _is_same(path: Path, kept: Path) -> bool:
    if path.is_symlink() or kept.is_symlink():
        return path.is_symlink() and kept.is_symlink() and path.readlink() == kept.readlink()
    return read_file(path) == read_file(kept)


def _kept(path: Path, hook: str) -> Path:
    # At the same depth, so that `../..` in a hook or a symlink still leads to the same place.
    return path.parent.with_name(f"{path.parent.name}-{hook}{_KEPT}") / hook


def _call(kept: Path) -> str:
    program = '"${0%/*}"/../' + shlex.quote(f"{kept.parent.name}/{kept.name}")
    return f'[ ! -x {program} ] || {program} "$@" || exit\n'


def _set_aside(path: Path, kept: Path) -> None:
    if os.path.lexists(kept):
        raise MemorybotError(
            f"{kept} holds an earlier hook, which {path} would overwrite.",
            "Delete the one that you no longer need, and run `memorybot install` again.",
        )
    kept.parent.mkdir(exist_ok=True)
    # A hook may look for helpers in its own folder.
    for neighbour in path.parent.iterdir():
        link = kept.parent / neighbour.name
        if neighbour != path and link != kept and not os.path.lexists(link):
            link.symlink_to(Path("..", path.parent.name, neighbour.name))
    path.rename(kept)


def _bring_back(kept: Path, path: Path) -> None:
    kept.replace(path)
    if all(each.is_symlink() for each in kept.parent.iterdir()):
        shutil.rmtree(kept.parent)
