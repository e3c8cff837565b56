"""Pushes a batch that the ledger knows, and opens its pull request. Each step is safe to repeat."""

from memorybot import remote
from memorybot.github.pulls import PullRequest
from memorybot.records import Batch
from memorybot.review import body, markers, messages
from memorybot.review.branch import has_persons_commits
from memorybot.review.desk import Desk
from memorybot.review.pushed import look, push


def open_pull(desk: Desk, batch: Batch, text: str) -> PullRequest:
    pushed = look(desk, batch)
    if pushed.tip is None and has_persons_commits(desk.repository, batch):
        remote.push_branch(desk.repository, desk.repository.tip(batch.branch), batch.branch, expected=None)
    elif pushed.is_ours and pushed.ids != batch.offered_ids:
        push(desk, batch, pushed)
    title = messages.title(batch, desk.settings.pr_title)
    return desk.pulls.open(batch.branch, desk.base_branch, title, text, draft=not batch.undoes)


def with_boxes(desk: Desk, pull: PullRequest, text: str) -> PullRequest:
    """For one that a person opened from the pushed branch, or whose boxes were all deleted."""

    def joined(theirs: str) -> str:
        both = f"{text}\n{theirs}"
        return theirs if markers.boxes(theirs) or len(both.encode()) > body.MAX_LENGTH else both

    return desk.pulls.edit(pull.number, joined)
