"""Keeps Git LFS working, which adds no hook where memorybot has put a file."""

import re
import shutil
import tempfile
from pathlib import Path

from memorybot.git import Repository
from memorybot.setup.script import shell_common_dir

HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")
# LFS reads 1,024 bytes of a hook and trims them, so it still knows its own if other lines come after this.
PADDING = b" " * 1024 + b"\n"

_HOOK = re.compile(rb'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs [a-z-]+ "\$@"\n')
# Each LFS command that would add the hooks sets this, wherever the objects are stored.
_HAS_RUN = "lfs.repositoryformatversion"
_FILTER = "filter.lfs.clean"
_TRACKED = ":(attr:filter=lfs)"


def is_hook(content: bytes) -> bool:
    """Return whether this is one of LFS's own hooks, with nothing added."""
    return bool(_HOOK.fullmatch(content))


def stand_in_lines(hook: str, beside_store: bool = False) -> str:
    """Return the lines for a file in the place of LFS's hook. They need nothing of memorybot's, and keep the input."""
    why = "# Git LFS adds no hook where one exists, so this does its part. You need not change anything.\n"
    if hook == "post-commit":  # All that it does is to make lockable files read-only.
        common_dir = shell_common_dir(beside_store)
        return why + (
            f'if [ -d "{common_dir}/lfs" ] && [ -n "$(git ls-files \':(attr:lockable)\')" ]; then\n'
            '    git lfs post-commit "$@"\n'
            "fi\n"
        )
    if hook == "pre-push":  # If LFS is set up and its program is missing, the push fails, as with its hook.
        return why + (
            f"if git config --local {_HAS_RUN} >/dev/null && {{\n"
            "    command -v git-lfs >/dev/null ||\n"
            f"        {{ git config {_FILTER} >/dev/null && [ -n \"$(git ls-files '{_TRACKED}')\" ]; }}\n"
            "}; then\n"
            "    pushed_refs=$(command -p cat)\n"
            '    printf \'%s\\n\' "$pushed_refs" | git lfs pre-push "$@" || exit\n'
            '    [ -z "$pushed_refs" ] || exec <<PUSHED_REFS\n$pushed_refs\nPUSHED_REFS\n'
            "fi\n"
        )
    return ""


def is_in_use(repository: Repository) -> bool:
    """Return whether the clone has files in LFS. That LFS has run is not enough: a GUI client may ask it anywhere."""
    is_set_up = repository.config_scope(_HAS_RUN) and repository.config_scope(_FILTER)
    if not (is_set_up and shutil.which("git-lfs")):
        return False
    has_objects = any(repository.common_dir.glob("lfs/objects/*"))
    return has_objects or bool(repository.run("ls-files", "--", _TRACKED))


def own_hooks(repository: Repository) -> dict[str, bytes]:
    """Return the hooks by name, as the installed LFS writes them. With no pattern, `track` changes nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_LFS_TRACK_NO_INSTALL_HOOKS": "0"}
        repository.run("-c", f"core.hooksPath={folder}", "lfs", "track", env=env)
        return {hook: Path(folder, hook).read_bytes() for hook in HOOKS}
