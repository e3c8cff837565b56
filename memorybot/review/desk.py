"""What every step of working on a pull request shares."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from memorybot.config import Settings
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.github.commits import requires_signatures
from memorybot.github.connection import GitHub
from memorybot.github.pulls import Author, Pulls
from memorybot.records import Base
from memorybot.review.base import remote_base


@dataclass
class Desk:
    """Warnings reach public job logs, so they never hold users' text."""

    repository: Repository
    github: GitHub
    settings: Settings
    now: datetime
    warnings: list[str] = field(default_factory=list)

    @property
    def base_branch(self) -> str:
        return self.settings.base_branch or self.github.default_branch

    @cached_property
    def base(self) -> Base:
        return self.base_now()

    def base_now(self) -> Base:
        """A merge may be newer than this run's first look."""
        return remote_base(self.repository, self.base_branch)

    def is_trusted(self, author: Author) -> bool:
        """Anyone who can read a repository can open a pull request from one of its branches."""
        return author.is_bot or self.github.may_write(author.login)

    @cached_property
    def pulls(self) -> Pulls:
        return Pulls(self.github)

    @cached_property
    def signs(self) -> bool:
        if self.settings.sign_commits is not None:
            return self.settings.sign_commits
        try:
            return requires_signatures(self.github, self.base_branch)
        except MemorybotError as error:
            self.warn(
                f"Could not tell whether commits must be signed; `sign_commits` settles it. {error.cause}"
            )
            return False

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
