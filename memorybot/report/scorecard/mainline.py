"""The default branch through time, as far as this clone has it."""

from datetime import datetime
from functools import cache, lru_cache, partial
from typing import NamedTuple, Self

from memorybot import remote
from memorybot.git import BOT_EMAIL, OFFLINE, UNDATED, Repository, commit_time
from memorybot.knowledge.files import Files


class Step(NamedTuple):
    commit: str
    at: datetime
    is_bots: bool


class MissingHistoryError(Exception):
    """A shallow or partial clone lacks what is needed."""


class WholeFiles(Files):
    """A file whose content this clone lacks is not an empty one."""

    def read(self, path: str) -> bytes | None:
        with self.repository.suppress_if_incomplete():
            return super().read(path)
        raise MissingHistoryError


class Mainline:
    def __init__(self, repository: Repository, tip: str) -> None:
        self.repository = repository
        self.tip = tip
        self.files = lru_cache(maxsize=4)(self._files)
        self.as_it_was = cache(partial(repository.as_it_was, tip))

    @classmethod
    def of(cls, repository: Repository, branch: str | None) -> Self | None:
        """The newest of the local branch and the remote's. With no such branch, HEAD."""
        fetched = branch and remote.fetched(repository, f"refs/heads/{branch}")
        tips = [*repository.tips(branch), *filter(None, [fetched])] or [repository.resolve("HEAD") or ""]
        if not tips[0]:
            return None
        heads = repository.run("merge-base", "--independent", *tips).split()
        return cls(repository, repository.run("rev-list", "-1", *heads, "--"))

    @property
    def is_incomplete(self) -> bool:
        return self.repository.is_incomplete

    def _files(self, commit: str) -> Files:
        with self.repository.suppress_if_incomplete():
            return WholeFiles(self.repository, commit)
        raise MissingHistoryError

    def steps(self, *limits: str, path: str | None = None) -> list[Step]:
        """Its own commits, oldest first. The limits are those of `git log`."""
        form = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %ct %ce")
        paths = [f":(literal){path}"] if path else []
        rows: list[str] = []
        with self.repository.suppress_if_incomplete():
            listing = self.repository.run("log", *form, *limits, self.tip, "--", *paths, env=OFFLINE)
            rows = listing.splitlines()
        return [
            Step(commit, commit_time(seconds) or UNDATED, email == BOT_EMAIL)
            for commit, seconds, email in (row.split(" ", 2) for row in rows)
        ]
