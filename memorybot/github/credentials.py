"""Finds the token for GitHub's API."""

import os
import re
from dataclasses import dataclass, field

from memorybot.config import variable
from memorybot.errors import MemorybotError
from memorybot.github.locate import api_host
from memorybot.github.programs import output_of

# gh would give these for any Enterprise host, whichever one they are for.
_HOSTLESS_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_TOKEN = re.compile(r"[!-~]+")


class NoTokenError(MemorybotError):
    """There is no token to ask GitHub with."""


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    is_from_gh: bool = False


def token_variable() -> str | None:
    return variable("GITHUB_TOKEN") or variable("GH_TOKEN")


def find_token(asks_gh: bool) -> Token:
    """Return the environment's token, or with `asks_gh` and none set, the GitHub CLI's for the API's host."""
    given = token_variable()
    if given and _TOKEN.fullmatch(given):
        return Token(given)
    cause = "This needs a GitHub token, and neither GITHUB_TOKEN nor GH_TOKEN holds one."
    if given or not asks_gh:
        raise NoTokenError(cause, "Set one; with the GitHub CLI: export GH_TOKEN=$(gh auth token)")
    host = api_host()
    env = {name: value for name, value in os.environ.items() if name not in _HOSTLESS_TOKENS}
    stored = output_of("gh", "auth", "token", "--hostname", host, env=env)
    if not _TOKEN.fullmatch(stored):
        raise NoTokenError(
            f"{cause} The GitHub CLI gave none: it is missing, signed out, or did not answer.",
            f"Set one, or install gh and run `gh auth login --hostname {host}`.",
        )
    return Token(stored, is_from_gh=True)
