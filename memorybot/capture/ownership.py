"""Decides whether a session belongs to this repository. In doubt, it does not."""

import os
from pathlib import Path

from memorybot.agents.source import Whereabouts
from memorybot.capture.link import find_commit
from memorybot.git import Repository, common_dir_at, remote_address
from memorybot.records import Session
from memorybot.text import fingerprint


class Ownership:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._worktrees = repository.worktrees()
        self._remotes = {remote_address(url).lower() for url in repository.remote_urls().values()} - {""}
        # A verdict on a file holds only while these stay the same.
        self.signature = fingerprint(*self._worktrees, *sorted(self._remotes), length=8)

    def by_place(self, place: Whereabouts) -> bool | None:
        """None when the folder is gone or unknown, and only the session's own work can tell."""
        if place.cwd is None:
            return None
        if not Path(place.cwd).is_absolute():
            return False
        folder = Path(os.path.realpath(place.cwd))
        around = common_dir_at(folder)
        if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a folder that we may not enter)
            return around == self._repository.common_dir
        remote = remote_address(place.remote).lower()
        if remote and self._remotes:
            return remote in self._remotes
        if around == self._repository.common_dir or folder in self._worktrees:
            return True
        return None

    def by_work(self, session: Session) -> bool:
        """A deleted worktree's session is ours if it opened a pull request here or made a commit here."""
        targets = {remote_address(url.partition("/pull/")[0]).lower() for url in session.pull_requests}
        if targets and self._remotes:
            return targets <= self._remotes
        commits = (commit for event in session.events for commit in event.commits if commit.message)
        return any(find_commit(self._repository, commit) for commit in commits)
