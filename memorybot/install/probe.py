"""Runs a hook as git or an agent would, but only as far as memorybot's own lines."""

import os
import subprocess
import time
from pathlib import Path
from uuid import uuid4

from memorybot.disk import read_file
from memorybot.git import Repository
from memorybot.install import config_hooks, hook_file, lfs
from memorybot.install.git_hooks import GitHooks
from memorybot.install.script import begins_with_us, git_command

_PATIENCE = 30


def _fire(command: list[str], folder: Path) -> str | None:
    """The token that the hook has put in the spool, if it has."""
    token = f"{time.time_ns()}-{uuid4().hex[:8]}"
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"MEMORYBOT_PROBE": token},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return token if f"probe {token}".encode() in done.stdout else None


def fire_shell(command: str, folder: Path) -> str | None:
    return _fire(["/bin/sh", "-c", command], folder)


def _follows_another_tool(hooks: GitHooks, hook: str, registered: Path) -> bool:
    return hooks.is_lefthooks(hook) or lfs.is_hook(hook_file.others_part(registered))


def is_safe_to_fire(hooks: GitHooks, hook: str, registered: Path) -> bool:
    return (
        registered == hooks.config
        or _follows_another_tool(hooks, hook, registered)
        or begins_with_us(os.fsdecode(read_file(registered)), hook)
    )


def fire_git_hook(repository: Repository, hooks: GitHooks, hook: str, registered: Path) -> str | None:
    """Where a manager would run the person's own checks too, it starts one step further in."""
    if registered == hooks.config:
        command = config_hooks.command(repository, hook)
        return fire_shell(command, repository.root) if config_hooks.is_enabled(repository, hook) else None
    entry = hooks.folder / hook
    if not os.access(entry, os.X_OK):
        return None
    if _follows_another_tool(hooks, hook, registered):
        return fire_shell(git_command(hook), repository.root)
    return _fire([str(registered if registered.suffix == ".legacy" else entry)], repository.root)
