"""Brings an open pull request in step with its ticks: the branch, the draft state and the status."""

from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta

from memorybot.assets import render
from memorybot.errors import MemorybotError
from memorybot.github.pulls import PullRequest
from memorybot.records import Batch, End
from memorybot.review import markers
from memorybot.review.branch import conflicts
from memorybot.review.desk import Desk
from memorybot.review.observe import with_ticks
from memorybot.review.pushed import Pushed, look, push
from memorybot.review.settle import IDLE_LIMIT, passages_at

_ATTEMPTS = 3
# A scheduled run starts a little earlier or later each week, and must not miss the 14th day by minutes.
_JITTER = timedelta(hours=3)


@dataclass
class Status:
    """What the body has to tell the reviewer."""

    misread: bool = False
    closing: End | None = None
    to_remove: list[str] = field(default_factory=list)
    to_add: list[str] = field(default_factory=list)
    needs_click: bool = False
    needs_draft: bool = False

    def onto(self, body: str, batch: Batch) -> str:
        ids = {
            outcome: [each.id for each in batch.proposals if each.outcome == outcome]
            for outcome in ("rejected", "later")
        }
        text = render("pull_request/status.md.j2", **asdict(self), **ids, undoes=batch.undoes)
        return markers.with_status(body, text, self.closing)


def reason_to_close(desk: Desk, batch: Batch, pull: PullRequest | None, may_replace: bool) -> End | None:
    if not batch.live:
        return "closed"
    if pull and desk.now - pull.updated >= IDLE_LIMIT - _JITTER:
        return "expired"
    if may_replace and not batch.undoes:
        desk.repository.obtain(batch.base.commit)
        if conflicts(desk.repository, batch, desk.base.commit) and look(desk, batch).is_ours:
            return "replaced"
    return None


def close(desk: Desk, batch: Batch, pull: PullRequest, end: End) -> PullRequest:
    pull = desk.pulls.edit(pull.number, lambda body: Status(closing=end).onto(body, batch), close=True)
    return replace(pull, closed=max(pull.closed, desk.now)) if pull.closed else pull  # For --as-of.


def steer(
    desk: Desk, batch: Batch, pull: PullRequest, was_ticked: bool, misread: bool = False
) -> tuple[Batch, PullRequest]:
    """It stays a draft while the branch and the ticks differ, so that nobody can merge it then."""
    for _ in range(_ATTEMPTS):
        status, pushed = Status(misread), look(desk, batch)
        is_in_step, is_stale = True, pushed.is_ours and pushed.ids != batch.offered_ids
        if not pull.is_draft and (is_stale or (was_ticked and not batch.ticked)):
            status.needs_draft = not _set_draft(desk, pull, True) and was_ticked and not batch.ticked
        if is_stale:
            is_in_step = push(desk, batch, pushed)
        elif not pushed.is_ours:
            _note_hand_work(desk, batch, pushed, status)
        pull = desk.pulls.get(pull.number)
        if pull.state != "open":
            return batch, pull
        was_ticked, earlier, batch = (
            was_ticked or bool(batch.ticked),
            batch,
            with_ticks(batch, pull, desk.now),
        )
        if is_in_step and batch.ticked == earlier.ticked:
            break
    else:
        desk.warn(f"Pull request {pull.number} kept changing. The next sync goes on from here.")
        return batch, pull
    if batch.ticked and pull.is_draft and not (status.to_remove or status.to_add):
        status.needs_click = not _set_draft(desk, pull, False)
    if status.onto(pull.body, batch) != pull.body:
        pull = desk.pulls.edit(pull.number, lambda body: status.onto(body, batch))
    return batch, pull


def _set_draft(desk: Desk, pull: PullRequest, draft: bool) -> bool:
    try:
        desk.pulls.set_draft(pull, draft)
    except MemorybotError as error:
        # The change may have been made though its answer was lost.
        if desk.pulls.get(pull.number).is_draft != draft:
            desk.warn(
                f"The draft state of pull request {pull.number} was not changed. {error.cause}"
                " The token needs `contents: write` and `pull-requests: write`."
            )
            return False
    return True


def _note_hand_work(desk: Desk, batch: Batch, pushed: Pushed, status: Status) -> None:
    """A line that has a commit and is not there any more was reworded or removed on purpose."""
    if batch.undoes or pushed.tip is None:
        return
    there = {passage.text for passage in passages_at(desk.repository, batch, pushed.tip)}
    status.to_remove = [p.id for p in batch.proposals if p not in batch.offered and p.edit.new in there]
    status.to_add = [
        p.id
        for p in batch.offered
        if p.outcome == "chosen" and p.id not in pushed.ids and p.edit.new not in there
    ]
    todo = [
        f"{verb} {', '.join(ids)}"
        for verb, ids in (("remove", status.to_remove), ("add", status.to_add))
        if ids
    ]
    if todo:
        desk.warn(
            f"{batch.branch} has a person's commits, which memorybot will not overwrite. By hand, {' and '.join(todo)}."
        )
