"""The pull request that a commit came from."""

from pydantic import AliasPath, Field, TypeAdapter

from memorybot.github.connection import GitHub, GitHubError
from memorybot.github.history import Pull


class Described(Pull):
    """Only one that was asked for by its number says who merged it."""

    html_url: str
    merged_by: str | None = Field(None, validation_alias=AliasPath("merged_by", "login"))


def numbered(github: GitHub, number: int) -> Described | None:
    return github.unless_missing(
        lambda: Described.model_validate(github.request("GET", f"pulls/{number}")[1])
    )


def holding(github: GitHub, sha: str) -> Described | None:
    """The first that was merged, since a release's pull request holds the commit too; or else an open one."""
    try:
        with github.explained():
            _, reply = github.request("GET", f"commits/{sha}/pulls")
            pulls = TypeAdapter(list[Described]).validate_python(reply)
    except GitHubError as error:
        if error.status != 422:  # It was never pushed.
            raise
        return None
    return min(pulls, key=lambda each: (not each.merged_at, each.merged_at or each.created_at), default=None)
