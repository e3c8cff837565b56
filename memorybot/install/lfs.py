"""Git LFS adds its hooks when it is first used, and stops without a word at a file that is not its own."""

import re
import shutil
import tempfile
from pathlib import Path

from memorybot.git import Repository

HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")
# LFS reads 1,024 bytes of a hook and trims them, so it still knows its own if other lines come after this.
PADDING = b" " * 1024 + b"\n"

_HOOK = re.compile(rb'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs [a-z-]+ "\$@"\n')
# Each LFS command that would add the hooks sets this, wherever the objects are stored.
_HAS_RUN = "lfs.repositoryformatversion"
_FILTER = "filter.lfs.clean"
_TRACKED = ":(attr:filter=lfs)"


def is_hook(content: bytes) -> bool:
    """Whether it is one of LFS's own, with nothing added."""
    return bool(_HOOK.fullmatch(content))


def lines_in_its_place(hook: str, common_dir: str) -> str:
    """For a file that takes the place of LFS's hook. They need nothing of memorybot's, and keep the input."""
    why = "# Git LFS adds no hook where one exists, so this does its part. You need not change anything.\n"
    if hook == "post-commit":  # All that it does is to make lockable files read-only.
        return why + (
            f'if [ -d "{common_dir}/lfs" ] && [ -n "$(git ls-files \':(attr:lockable)\')" ]; then\n'
            '    git lfs post-commit "$@"\n'
            "fi\n"
        )
    if (
        hook == "pre-push"
    ):  # If LFS is set up and its program is missing, the push fails, as with its own hook.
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
    """That LFS has run is not enough: a GUI client may ask it about every clone."""
    if not (
        repository.config_scope(_HAS_RUN) and repository.config_scope(_FILTER) and shutil.which("git-lfs")
    ):
        return False
    return any(repository.common_dir.glob("lfs/objects/*")) or bool(
        repository.run("ls-files", "--", _TRACKED)
    )


def own_hooks(repository: Repository) -> dict[str, bytes]:
    """By name, as the installed LFS writes them. With no pattern, `track` changes nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_LFS_TRACK_NO_INSTALL_HOOKS": "0"}
        repository.run("-c", f"core.hooksPath={folder}", "lfs", "track", env=env)
        return {hook: Path(folder, hook).read_bytes() for hook in HOOKS}
