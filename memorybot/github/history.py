"""The pull request that a commit came from."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Annotated, Literal, TypeVar

from pydantic import AliasPath, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from memorybot.github.connection import GitHub, GitHubError

PAGE_SIZE = 100

# Comments on the diff, and comments in the conversation, by the names that GitHub's paths give them.
Listing = Literal["pulls", "issues"]

_MACHINE_USER = re.compile(r"\[bot\]$|(?:^|[-_])(?:ro)?bot$|^(?:copilot|dependabot|renovate(?:bot)?)$", re.I)
_PULL_PAGE = re.compile(r"/pull/(\d+)(?:/files)?(?:#.*)?$")
_SECOND = timedelta(seconds=1)
_LIST = TypeAdapter(list[object])

_Text = Annotated[str, BeforeValidator(lambda value: value or "")]


class _Written(BaseModel):
    """`login` is empty if the account has been deleted."""

    model_config = ConfigDict(frozen=True)

    login: str = Field("", validation_alias=AliasPath("user", "login"))
    user_type: str = Field("", validation_alias=AliasPath("user", "type"))
    body: _Text = ""

    @property
    def is_by_person(self) -> bool:
        return bool(self.login) and self.user_type != "Bot" and not _MACHINE_USER.search(self.login)


class PastPull(_Written):
    number: int
    title: _Text
    author_association: _Text = ""
    created_at: AwareDatetime
    updated_at: AwareDatetime
    closed_at: AwareDatetime | None
    merged_at: AwareDatetime | None
    merge_commit_sha: _Text = ""
    branch: str = Field(validation_alias=AliasPath("head", "ref"))
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    base_sha: str = Field(validation_alias=AliasPath("base", "sha"))
    head_repository: str = Field("", validation_alias=AliasPath("head", "repo", "full_name"))
    base_repository: str = Field(validation_alias=AliasPath("base", "repo", "full_name"))

    @property
    def is_from_fork(self) -> bool:
        return self.head_repository != self.base_repository


class PastComment(_Written):
    """One on the diff has a `path`."""

    id: int
    html_url: str
    created_at: AwareDatetime
    updated_at: AwareDatetime
    path: _Text = ""
    in_reply_to_id: int | None = None

    @property
    def pull(self) -> int | None:
        """None for a comment on an issue."""
        match = _PULL_PAGE.search(self.html_url)
        return int(match[1]) if match else None


class _Review(_Written):
    id: int
    html_url: str
    submitted_at: AwareDatetime | None = None


class PullSummary(PastComment):
    """The text at the head of a review."""


Item = TypeVar("Item", bound=BaseModel)


class PullHistory:
    """`began` is GitHub's time at the first reply, and `requests` counts those made."""

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self.began = datetime.now(UTC)
        self.requests = 0

    def pulls(self, since: datetime) -> list[PastPull]:
        """Those updated since then.

        Newest first and in every state, so that a change during paging can repeat an item but hides none
        besides the changed one, which is then newer than all of these.
        """
        found: dict[int, PastPull] = {}
        for pull in self._all(PastPull, "pulls", state="all", sort="updated", direction="desc"):
            if pull.updated_at < since:
                break
            found.setdefault(pull.number, pull)
        return list(found.values())

    def pull(self, number: int) -> PastPull | None:
        return self._github.unless_missing(
            lambda: PastPull.model_validate(self._get(f"pulls/{number}", {})[0])
        )

    def comments(self, listing: Listing, since: datetime, until: datetime | None) -> list[PastComment]:
        """The whole repository's, by the time of their last update.

        Each page starts from a time and not from an offset, which an edit or a deletion would shift.
        """
        found: dict[int, PastComment] = {}
        start, page = since, 1
        while True:
            moment = f"{start.astimezone(UTC) - _SECOND:%Y-%m-%dT%H:%M:%SZ}"
            query = {"sort": "updated", "direction": "asc", "since": moment}
            items, has_more = self._page(PastComment, f"{listing}/comments", query, page)
            found |= {each.id: each for each in items if until is None or each.updated_at <= until}
            if not (items and has_more) or (until and items[-1].updated_at > until):
                return list(found.values())
            last = items[-1].updated_at
            # A page that spans only a moment would come back whole.
            start, page = (last, 1) if last - items[0].updated_at > 2 * _SECOND else (start, page + 1)

    def comments_on(self, listing: Listing, number: int) -> list[PastComment]:
        return list(self._all(PastComment, f"{listing}/{number}/comments"))

    def summaries(self, number: int) -> list[PullSummary]:
        return [
            PullSummary.model_construct(
                **dict(each), created_at=each.submitted_at, updated_at=each.submitted_at
            )
            for each in self._all(_Review, f"pulls/{number}/reviews")
            if each.submitted_at and each.body
        ]

    def may_write(self, login: str) -> bool:
        self.requests += 1
        return self._github.may_write(login)

    def _all(self, shape: type[Item], path: str, **query: str) -> Iterator[Item]:
        for page in count(1):
            items, has_more = self._page(shape, path, query, page)
            yield from items
            if not (items and has_more):
                return

    def _page(
        self, shape: type[Item], path: str, query: dict[str, str], page: int
    ) -> tuple[list[Item], bool]:
        with self._github.explained():
            reply, has_more = self._get(path, query | {"per_page": str(PAGE_SIZE), "page": str(page)})
            return [shape.model_validate(each) for each in _LIST.validate_python(reply)], has_more

    def _get(self, path: str, query: dict[str, str]) -> tuple[object, bool]:
        self.requests += 1
        headers, reply = self._github.request("GET", path, parameters=query)
        if self.requests == 1 and "date" in headers:
            self.began = parsedate_to_datetime(headers["date"]).replace(tzinfo=UTC)
        return reply, 'rel="next"' in headers.get("link", "")


class Described(PastPull):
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
