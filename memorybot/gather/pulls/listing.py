"""Fetches the comments of many pull requests in few requests."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from memorybot.github.history import PAGE_SIZE, Comment, History, Listing, Pull

# Assumed of a repository that has been quiet lately, as it may have been busier before.
_LONGEST_PAGE = timedelta(days=14)


def list_comments(
    history: History, listing: Listing, pulls: Sequence[Pull], since: datetime, until: datetime | None
) -> tuple[list[Comment], set[int]]:
    """All that changed in that time, and those of these pull requests' earlier ones that are cheap to list.

    Also gives the pull requests that are so old that asking for each is cheaper.
    """
    comments = history.comments(listing, since, until)
    older = sorted((pull for pull in pulls if pull.created_at < since), key=lambda pull: pull.created_at)
    if not older:
        return comments, set()
    span = max((until or history.began) - since, timedelta(hours=1))
    page_span = min(_LONGEST_PAGE, span * PAGE_SIZE / max(len(comments), 1))
    costs = [skipped + 1 + (since - pull.created_at) / page_span for skipped, pull in enumerate(older)]
    skipped = min(range(len(older) + 1), key=[*costs, len(older)].__getitem__)
    if skipped < len(older):
        comments = [*history.comments(listing, older[skipped].created_at, since), *comments]
    return list({each.id: each for each in comments}.values()), {pull.number for pull in older[:skipped]}
