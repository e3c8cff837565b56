"""Pull requests whose head is in this repository: anyone can name a fork's branch like ours."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from memorybot.github.connection import GitHub, GitHubError


@dataclass(frozen=True)
class File:
    """With no `content` it is deleted."""

    path: str
    mode: str = "100644"
    content: bytes | None = None


def requires_signatures(github: GitHub, branch: str) -> bool:
    """By the rulesets. Classic branch protection is hidden from a workflow's token."""
    path = f"rules/branches/{quote(branch, safe='')}"
    try:
        with github.explained():
            _, rules = github.request("GET", path, parameters={"per_page": 100})
    except GitHubError as error:
        # A server without rulesets, or a plan without them.
        if error.status == 404 or (error.status == 403 and "Upgrade to GitHub" in error.cause):
            return False
        raise
    return any(rule.get("type") == "required_signatures" for rule in rules)


def signed_commit(github: GitHub, parent: str, base_tree: str, files: list[File], message: str) -> str | None:
    """None if GitHub did not sign it, as with a person's token."""

    def create(kind: str, **fields: object) -> Any:
        return github.request("POST", f"git/{kind}", input=fields)[1]

    def entry(file: File) -> dict[str, str | None]:
        sha = None
        if file.content is not None:
            sha = create("blobs", content=base64.b64encode(file.content).decode(), encoding="base64")["sha"]
        return {"path": file.path, "mode": file.mode, "type": "blob", "sha": sha}

    with github.explained():
        tree = create("trees", base_tree=base_tree, tree=list(map(entry, files)))
        # Naming an author or a committer would stop GitHub from signing.
        commit = create("commits", message=message, tree=tree["sha"], parents=[parent])
    return str(commit["sha"]) if (commit.get("verification") or {}).get("verified") else None


def has_secret(github: GitHub, name: str) -> bool:
    with github.explained():
        return any(secret.name == name for secret in github.repository.get_secrets())


def set_secret(github: GitHub, name: str, value: str) -> None:
    with github.explained():
        github.repository.create_secret(name, value)


if TYPE_CHECKING:
    from github.NamedUser import NamedUser
    from github.Organization import Organization
    from github.PullRequest import PullRequest as ApiPull


@dataclass(frozen=True)
class Author:
    login: str
    is_bot: bool


@dataclass(frozen=True)
class PullRequest:
    """`head` and `merge_commit` are commit ids."""

    number: int
    url: str
    branch: str
    state: Literal["open", "closed", "merged"]
    body: str
    is_draft: bool
    author: Author
    head: str
    merge_commit: str | None
    updated: datetime
    closed: datetime | None


@dataclass(frozen=True)
class Comment:
    id: str
    author: Author
    at: datetime
    text: str


class Pulls:
    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._repository = github.repository
        self._seen: dict[int, ApiPull] = {}

    def get(self, number: int) -> PullRequest:
        with self._github.explained():
            return self._plain(self._repository.get_pull(number))

    def find(self, branch: str, number: int | None = None) -> PullRequest | None:
        """The one with that number, if it is still the branch's; with no number, the branch's newest."""
        with self._github.explained():
            pulls: Iterable[ApiPull]
            if number and (pull := self._github.unless_missing(lambda: self._repository.get_pull(number))):
                pulls = [pull]
            else:  # A 404 may be a fault, or hide what the token may not see. Only a list shows that there is none.
                owner = self._repository.full_name.partition("/")[0]
                pulls = self._repository.get_pulls(state="all", head=f"{owner}:{branch}")
            found = (each for each in self._ours(pulls) if each.branch == branch)
            return next((each for each in found if number in (None, each.number)), None)

    def latest(self, limit: int | None, since: datetime | None = None) -> list[PullRequest]:
        """Most recently updated first. `limit` counts those of forks too."""
        with self._github.explained():
            pulls = islice(self._repository.get_pulls(state="all", sort="updated", direction="desc"), limit)
            return list(self._ours(takewhile(lambda each: not since or _updated(each) >= since, pulls)))

    def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        from github import GithubException

        with self._github.explained():
            try:
                return self._plain(
                    self._repository.create_pull(base, branch, title=title, body=body, draft=draft)
                )
            except GithubException as error:
                # If the reply to a POST is lost, its retry finds the pull request already there.
                if existing := self.find(branch):
                    return existing
                if draft and error.status == 422 and "draft" in str(error.data).lower():
                    return self.open(branch, base, title, body, draft=False)
                raise

    def edit(self, number: int, change: Callable[[str], str], close: bool = False) -> PullRequest:
        """Changes the body as it is this moment, since a write would undo any tick made after the read."""
        pull = self.get(number)
        if pull.state != "open":
            return pull
        body = change(pull.body)
        with self._github.explained():
            if close:
                self._seen[number].edit(body=body, state="closed")
            elif body != pull.body:
                self._seen[number].edit(body=body)
            return self._plain(self._seen[number])

    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        with self._github.explained():
            if draft:
                self._seen[pull.number].convert_to_draft()
            else:
                self._seen[pull.number].mark_ready_for_review()

    def comments(self, pull: PullRequest, reviews_too: bool) -> list[Comment]:
        source = self._seen[pull.number]
        with self._github.explained():
            rows: list[tuple[str, Any, datetime | None]] = [
                ("comment", each, each.created_at) for each in source.get_issue_comments()
            ]
            if reviews_too:
                # A review that is still pending has no time.
                reviews = [each for each in source.get_reviews() if each.state != "PENDING"]
                rows += [("review", each, each.submitted_at) for each in reviews]
                rows += [
                    ("line", each, each.created_at)
                    for each in (source.get_review_comments() if reviews else ())
                ]
            return [
                Comment(f"{kind}-{each.id}", _author(each.user), at, each.body or "")
                for kind, each, at in rows
                if at
            ]

    def request_review(self, pull: PullRequest, reviewer: str) -> None:
        """One at a time, since GitHub refuses a whole request for one name that it does not accept."""
        _, is_team, slug = reviewer.partition("/")
        with self._github.explained():
            if is_team:
                self._seen[pull.number].create_review_request(team_reviewers=[slug])
            else:
                self._seen[pull.number].create_review_request(reviewers=[reviewer])

    def _ours(self, pulls: Iterable[ApiPull]) -> Iterator[PullRequest]:
        name = self._repository.full_name
        return (self._plain(each) for each in pulls if each.head.repo and each.head.repo.full_name == name)

    def _plain(self, pull: ApiPull) -> PullRequest:
        self._seen[pull.number] = pull
        # List items have `merged_at` but not `merged`, which would cost a request each.
        state: Literal["open", "closed", "merged"] = "open"
        if pull.state != "open":
            state = "merged" if pull.merged_at else "closed"
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            branch=pull.head.ref,
            state=state,
            body=pull.body or "",
            is_draft=bool(pull.draft),
            author=_author(pull.user),
            head=pull.head.sha,
            merge_commit=pull.merge_commit_sha if state == "merged" else None,
            updated=_updated(pull),
            closed=None if state == "open" else pull.merged_at or pull.closed_at,
        )


def _updated(pull: ApiPull) -> datetime:
    return pull.updated_at or pull.created_at


def _author(user: NamedUser | Organization | None) -> Author:
    return Author(user.login, user.type == "Bot") if user else Author("ghost", False)
