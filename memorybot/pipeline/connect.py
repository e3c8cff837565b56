"""Reaches GitHub, for commands that need it and for those that only gain by it."""

from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository
from memorybot.github.connection import GitHub, NotOnGitHubError, has_token


def connect(repository: Repository) -> GitHub:
    if REMOTE not in repository.remote_urls():
        raise MemorybotError(
            f"This repository has no remote named `{REMOTE}`, where pull requests would be.",
            f"Add one with `git remote add {REMOTE} URL`.",
        )
    return GitHub(repository.address())


def reader(repository: Repository, warnings: list[str]) -> GitHub | None:
    """None without a token or a remote on GitHub, or with a warning if GitHub cannot be read."""
    if not (has_token() and REMOTE in repository.remote_urls()):
        return None
    try:
        return connect(repository)
    except NotOnGitHubError:
        return None
    except MemorybotError as error:
        warnings.append(f"Pull requests were not read. {error}")
        return None
