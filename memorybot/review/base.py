"""Chooses the commit that proposals are built on."""

from memorybot import remote
from memorybot.config import SETTINGS_FILE
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository
from memorybot.records import Base


def local_base(repository: Repository, configured: str | None) -> Base:
    """HEAD, unless that would put a feature branch's commits on the memory branch."""
    head, current = repository.resolve("HEAD"), repository.current_branch()
    if head is None:
        raise MemorybotError(
            "This repository has no commits yet, so there is nothing to branch from.",
            "Make a first commit, and run this again.",
        )
    name = configured or repository.default_branch()
    tips = repository.tips(name)
    tip = next(iter(tips), None)
    if configured and not tip:
        raise MemorybotError(
            f"{SETTINGS_FILE} sets base_branch to `{configured}`, which this clone does not have.",
            "Fetch that branch, or correct the setting.",
        )
    if tip and (configured or (current and not repository.is_ancestor(head, tip))):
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
