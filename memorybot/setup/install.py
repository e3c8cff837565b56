"""Installing and removing the hooks in every work tree of a clone."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memorybot.agents import AGENTS
from memorybot.git import Repository, common_dir_at
from memorybot.setup import script
from memorybot.setup.agent_hooks import AgentHooks, hookable
from memorybot.setup.footprint import HookSite, InstallRecord
from memorybot.setup.git_hooks import GitHooks
from memorybot.store.clone import Clone, turn
from memorybot.text import near

# What the worker needs of a terminal's environment, and may not get from a GUI client.
_REMEMBERED = ("HOME", "PATH", *(name for agent in AGENTS for name in agent.VARIABLES))


@dataclass(frozen=True)
class Removed:
    files: list[Path]
    problems: list[str]


def _worktrees(repository: Repository) -> Iterator[Repository]:
    """This one first."""
    yield repository
    for root in repository.worktrees():
        if (
            root != repository.root
            and (root / ".git").exists()
            and common_dir_at(root) == repository.common_dir
        ):
            yield Repository(root)


def _turn(clone: Clone) -> AbstractContextManager[None]:
    """The worker changes hooks too."""
    return turn(clone.folder / "hooks.lock")


def install(repository: Repository, weekly: bool | None) -> list[HookSite]:
    """The hooks of this work tree. `weekly` is None to leave that choice as it is."""
    clone = Clone(repository.common_dir)
    began = clone.installation.read().weekly
    clone.installation.set(
        root=str(repository.root),
        variables={name: os.environ[name] for name in _REMEMBERED if os.environ.get(name)},
        weekly=began if weekly is None else (began or datetime.now(UTC)) if weekly else None,
    )
    script.deploy(clone.folder)
    git_sites = install_git_hooks(repository)
    footprint = InstallRecord(repository)
    agent_sites = [
        [AgentHooks(worktree).register(agent, footprint) for agent in hookable()]
        for worktree in _worktrees(repository)
    ]
    return git_sites + agent_sites[0]


def install_git_hooks(repository: Repository) -> list[HookSite]:
    """Those that the clone's choices need, and no other. Returns this work tree's."""
    clone, footprint = Clone(repository.common_dir), InstallRecord(repository)
    with _turn(clone):
        hooks = script.needed_hooks(clone.sharing.read().on)
        sites = [GitHooks(worktree).install(hooks, footprint) for worktree in _worktrees(repository)]
    return sites[0]


def refresh_git_hooks(repository: Repository) -> None:
    """Hooks outlive an upgrade, and Git LFS may arrive at any time."""
    clone, footprint = Clone(repository.common_dir), InstallRecord(repository)
    with _turn(clone):
        if script.is_deployed(clone.folder):
            hooks = script.needed_hooks(clone.sharing.read().on)
            for worktree in _worktrees(repository):
                GitHooks(worktree).refresh(hooks, footprint)


def uninstall(repository: Repository) -> Removed:
    """What was collected stays."""
    clone = Clone(repository.common_dir)
    footprint = InstallRecord(repository)
    if script.is_deployed(clone.folder):
        with _turn(clone):
            script.withdraw(clone.folder)
    removed = Removed([], [])
    for worktree in _worktrees(repository):
        files, problems = AgentHooks(worktree).unregister(footprint)
        removed.files.extend([*GitHooks(worktree).unregister(footprint), *files])
        removed.problems.extend(problems)
    removed.problems.extend(
        f"{near(file, repository.root)} has gained other content, so it stays, hidden by .git/info/exclude."
        for file in footprint.clear()
    )
    if script.is_listed_for_pre_commit(repository.root):
        removed.problems.append(
            ".pre-commit-config.yaml still lists memorybot's hooks. MEMORYBOT=0 turns them off."
        )
    clone.installation.set(root="", variables={}, weekly=None)
    return removed
