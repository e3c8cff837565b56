"""The client, who may write, and what GitHub's refusals mean."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import github
import requests

from memorybot.config import url_variable, variable
from memorybot.errors import MemorybotError

_PUBLIC_API = "https://api.github.com"
_KEPT = "The branch is kept, and the next `memorybot run --publish` goes on from here."


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    branch: str
    state: Literal["open", "closed", "merged"]
    body: str


def _token() -> str | None:
    return variable("GITHUB_TOKEN") or variable("GH_TOKEN")


def has_token() -> bool:
    return _token() is not None


class GitHub:
    def __init__(self, remote_address: str) -> None:
        """`remote_address` is `host/owner/name`, or empty if the remote is not on a network."""
        token = _token()
        if not token or not re.fullmatch(r"[!-~]+", token):
            raise MemorybotError(
                "Publishing needs a GitHub token, and neither GITHUB_TOKEN nor GH_TOKEN holds one.",
                "Set one; with the GitHub CLI: GH_TOKEN=$(gh auth token) memorybot run --publish",
            )
        self._api = (url_variable("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")
        host, _, path = remote_address.partition("/")
        on_github = self._api != _PUBLIC_API or host.removeprefix("ssh.") == "github.com"
        self.name = variable("GITHUB_REPOSITORY") or (path if on_github else "")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self.name):
            raise MemorybotError(
                "Cannot tell which GitHub repository the remote `origin` is.",
                "Set GITHUB_REPOSITORY to owner/name, and for GitHub Enterprise set GITHUB_API_URL too.",
            )
        logging.getLogger("github").setLevel(logging.ERROR)
        client = github.Github(
            auth=github.Auth.Token(token),
            base_url=self._api,
            per_page=100,
            retry=github.GithubRetry(total=3, backoff_factor=0.5, max_rate_limit_wait=60),
            api_version="2022-11-28",
            # Requests go one at a time and few of them write, which keeps under the secondary limits.
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self._writers: dict[str, bool] = {}
        with self.explained():
            self.repository = client.get_repo(self.name)
            self.default_branch = self.repository.default_branch
            self.private = self.repository.private

    def open_pulls(self) -> list[PullRequest]:
        """Those whose head is in this repository: anyone can name a fork's branch like ours."""
        with self.explained():
            pulls = self.repository.get_pulls(state="open")
            name = self.repository.full_name
            return [_plain(pull) for pull in pulls if pull.head.repo and pull.head.repo.full_name == name]

    def pull_for(self, branch: str) -> PullRequest | None:
        with self.explained():
            owner = self.repository.full_name.partition("/")[0]
            return next(map(_plain, self.repository.get_pulls(state="all", head=f"{owner}:{branch}")), None)

    def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        with self.explained():
            try:
                return _plain(self.repository.create_pull(base, branch, title=title, body=body, draft=True))
            except github.GithubException as error:
                # If the reply to a POST is lost, its retry finds the pull request already there.
                if existing := self.pull_for(branch):
                    return existing
                if error.status == 422 and "draft" in str(error.data).lower():
                    return _plain(self.repository.create_pull(base, branch, title=title, body=body))
                raise

    def set_body(self, number: int, body: str) -> None:
        with self.explained():
            self.repository.get_pull(number).edit(body=body)

    def close(self, number: int) -> None:
        with self.explained():
            self.repository.get_pull(number).edit(state="closed")

    def may_write(self, login: str) -> bool:
        """Asked, since a comment's `author_association` hides an organisation's private members."""
        if login not in self._writers:
            with self.explained():
                try:
                    permission = self.repository.get_collaborator_permission(login)
                except github.UnknownObjectException:
                    permission = "none"
            self._writers[login] = permission in ("admin", "maintain", "write")
        return self._writers[login]

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except github.GithubException as error:
            raise self._explain(error) from error
        except (requests.RequestException, ValueError) as error:
            raise MemorybotError(
                f"GitHub at {self._api} could not be reached, or kept failing ({type(error).__name__}).",
                "Check the network and GITHUB_API_URL, and run this again.",
            ) from error

    def _explain(self, error: github.GithubException) -> MemorybotError:
        data = error.data if isinstance(error.data, dict) else {}
        details = (each.get("message", "") for each in data.get("errors") or [] if isinstance(each, dict))
        said = " ".join([str(data.get("message", "")), *details]).strip().rstrip(".")
        if error.status == 401:
            remedy = "Set GITHUB_TOKEN or GH_TOKEN to a token that has not expired."
        elif "rate limit" in said.lower():
            remedy = "Wait for the limit to reset, and run this again."
        elif "not permitted to create" in said:
            remedy = (
                'Turn on "Allow GitHub Actions to create and approve pull requests"'
                f" under Settings > Actions > General. {_KEPT}"
            )
        elif error.status in (403, 404):
            remedy = (
                f"Check that {self.name} is the right name, and that the token may write its pull requests."
            )
        else:
            remedy = "Run this again; nothing is lost."
        return MemorybotError(f"GitHub answered {error.status}: {said}.", remedy)


def _plain(pull: "github.PullRequest.PullRequest") -> PullRequest:
    # List items have `merged_at` but not `merged`, which would cost a request each.
    state: Literal["open", "closed", "merged"] = "open"
    if pull.state != "open":
        state = "merged" if pull.merged_at else "closed"
    return PullRequest(pull.number, pull.html_url, pull.head.ref, state, pull.body or "")
