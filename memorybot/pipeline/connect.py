"""Reaches GitHub, for commands that need it and for those that only gain by it."""

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.github.connection import GitHub, has_token


def reader(repository: Repository, warnings: list[str]) -> GitHub | None:
    """None without a token, or with a warning if GitHub cannot be read."""
    if not has_token():
        return None
    try:
        return GitHub(repository.address())
    except MemorybotError as error:
        warnings.append(f"Pull requests were not read. {error}")
        return None
