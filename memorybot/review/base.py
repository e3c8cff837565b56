"""Chooses the commit that proposals are built on."""

from memorybot import remote
from memorybot.config import SETTINGS_FILE
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, DefaultBranch, Repository, find_default
from memorybot.records import Base


def local_base(repository: Repository, configured: str | None, on_github: str | None = None) -> Base:
    """HEAD, unless it has a feature branch's commits, or is the default branch under a name that it has lost.

    `on_github` is the default branch there, if GitHub has been asked.
    """
    head, current = repository.resolve("HEAD"), repository.current_branch()
    if head is None:
        raise MemorybotError(
            "This repository has no commits yet, so there is nothing to branch from.",
            "Make a first commit, and run this again.",
        )
    default = DefaultBranch(configured) if configured else find_default(repository)
    name = configured or on_github or default.name
    tips = repository.tips(name)
    tip = next(iter(tips), None)
    if configured and not tip:
        raise MemorybotError(
            f"{SETTINGS_FILE} sets base_branch to `{configured}`, which this clone does not have.",
            "Fetch that branch, or correct the setting.",
        )
    if on_github and default.name and not tip:
        # It was renamed since this clone last fetched, unless the remote is not the repository that was read.
        renamed = remote.fetch(repository, f"refs/heads/{on_github}")
        return Base(commit=renamed, branch=on_github) if renamed else local_base(repository, None)
    is_former = current in {default.name, default.former} - {name}
    if tip and (configured or (current and (is_former or not repository.is_ancestor(head, tip)))):
        return Base(commit=tip, branch=name, default_tips=tips)
    return Base(commit=head, branch=current, default_tips=tips)


def remote_base(repository: Repository, branch: str) -> Base:
    """The remote's own tip, so that publishing never pushes anyone's unpushed work."""
    tip = remote.fetch(repository, f"refs/heads/{branch}")
    if tip is None:
        raise MemorybotError(
            f"{REMOTE} has no branch `{branch}` to open a pull request against.",
            f"Push it first, or set base_branch in {SETTINGS_FILE}.",
        )
    return Base(commit=tip, branch=branch)
