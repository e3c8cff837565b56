"""Adds memorybot's lines to one hook file, whatever is there already.

A shell script gets them at its top, and so keeps its name, its folder and its manager's marks.
Anything else moves, under its own name, to a folder beside the hooks, and is called from there.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.install import block

_NEW = b"#!/bin/sh\n# A hook that memorybot created.\n"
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
    content = block.without(read_file(path))
    is_shell = bool(_SHELL.match(content)) and not _HANDS_OVER.search(content[:400])
    return sourced or (is_shell and os.access(path, os.X_OK))


def add(path: Path, hook: str, lines: str, sourced: bool = False) -> None:
    kept = _kept(path, hook)
    content = read_file(path)
    chained = os.fsencode(kept.parent.name) in (block.inside(content) or b"")
    if not can_take_lines(path, sourced):
        _set_aside(path, kept)
    if not os.path.lexists(path):
        content, chained = _NEW, os.path.lexists(kept)
    content = block.without(content)
    top = len(_NEW) if content.startswith(_NEW) else 0
    if not top and content.startswith(b"#!"):
        top = content.find(b"\n") + 1 or len(content)
    lines += _call(kept) if chained else ""
    write_file(path, block.between(content[:top], os.fsencode(lines), content[top:]), 0o755)


def remove(path: Path, hook: str) -> bool:
    """What others have added to the file since stays."""
    content = b"" if path.is_symlink() else read_file(path)
    ours = block.inside(content)
    kept = _kept(path, hook)
    if ours is None:
        if os.path.lexists(kept) and path.name == hook and not os.path.lexists(path):
            _bring_back(kept, path)
        return False
    chained = os.fsencode(kept.parent.name) in ours and os.path.lexists(kept)
    rest = block.without(content)
    if rest != _NEW:
        write_file(path, rest.replace(_NEW, b"#!/bin/sh\n" + os.fsencode(_call(kept) if chained else ""), 1))
    elif chained:
        _bring_back(kept, path)
    else:
        path.unlink()
    return True


def _kept(path: Path, hook: str) -> Path:
    # At the same depth, so that `../..` in a hook or a symlink still leads to the same place.
    return path.parent.with_name(f"{path.parent.name}-{hook}{_KEPT}") / hook


def _call(kept: Path) -> str:
    program = '"${0%/*}"/../' + shlex.quote(f"{kept.parent.name}/{kept.name}")
    return f'[ ! -x {program} ] || {program} "$@" || exit\n'


def _set_aside(path: Path, kept: Path) -> None:
    if os.path.lexists(kept):
        raise MemorybotError(
            f"{path} has replaced memorybot's hook, and {kept} holds an earlier one.",
            f"Delete {kept.parent} if you no longer need that, and run `memorybot install` again.",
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
