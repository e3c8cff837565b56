"""What one run tells the next. It may lie unsealed in a public ref, so it holds only numbers, times and hashes."""

import json
from typing import Literal

from pydantic import AwareDatetime, Field

from memorybot.errors import MemorybotError
from memorybot.records import Record
from memorybot.store.times import check_times, times_in

_FORMAT = 1


class PullCursor(Record):
    """How far pull requests have been read: every update before `cursor`, and nothing before `start`.

    `done` has the later updates that were read too, and `failed` the pull requests to try last.
    """

    start: AwareDatetime
    cursor: AwareDatetime
    done: dict[int, AwareDatetime] = Field(default_factory=dict)
    failed: tuple[int, ...] = ()


class PullFacts(Record):
    """Enough to find a pull request's commits in git. `branch` is a hash, and `at` is when it took its state.

    It `owes_commits` from when a writer's pull request is read until the base holds its merge.
    """

    state: Literal["open", "closed", "merged"]
    at: AwareDatetime
    branch: str
    head: str
    base: str
    merge: str = ""
    owes_commits: bool = False


class Bookmark(Record):
    """What has been read. `joins` and `abandoned` outlast the digests that showed them.

    `notes` are hashes of whole files, and `boilerplate` of text that recurred on pull requests.
    """

    format: int = _FORMAT
    position: PullCursor | None = None
    pulls: dict[int, PullFacts] = Field(default_factory=dict)
    joins: tuple[tuple[int, str], ...] = ()
    abandoned: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    boilerplate: tuple[str, ...] = ()

    def text(self) -> str:
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps({"format": self.format} | fields, separators=(",", ":")) if fields else ""


def open_bookmark(text: str, warnings: list[str]) -> Bookmark:
    """Parse a stored bookmark. A damaged one gives an empty one, and a warning."""
    if not text:
        return Bookmark()
    try:
        if json.loads(text)["format"] > _FORMAT:
            raise MemorybotError(
                "The record of which pull requests and notes were read is from a newer memorybot.",
                "Upgrade memorybot. The record was left as it is.",
            )
        bookmark = Bookmark.model_validate_json(text)
        check_times(times_in(bookmark))
        return bookmark
    except (ValueError, TypeError, KeyError, RecursionError):
        warnings.append(
            "The record of which pull requests and notes were read is damaged, and starts afresh."
        )
        return Bookmark()
