"""Brings an open pull request in step with its ticks: the branch, the draft state and the status."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta

from memorybot.assets import render
from memorybot.errors import MemorybotError
from memorybot.git import GitError
from memorybot.github.pulls import PullRequest
from memorybot.instructions.fit import can_build, cannot_merge
from memorybot.records import Batch, End
from memorybot.redact import excerpt
from memorybot.review import markers
from memorybot.review.body import span
from memorybot.review.branch import UnbuildableError, under
from memorybot.review.context import PullRequestContext
from memorybot.review.landed import LandedEditFinder, lines_at, stands
from memorybot.review.observe import USAGE, with_ticks
from memorybot.review.outcome import IDLE_LIMIT
from memorybot.review.remote_branch import RemoteBranch, look, push

_ATTEMPTS = 3
_MISREAD_SHOWN = 5
_UNDRAFTED = "undrafted"
# A scheduled run starts a little earlier or later each week, and must not miss the 14th day by minutes.
_JITTER = timedelta(hours=3)
_UNDER_WAY = timedelta(minutes=10)


@dataclass
class Status:
    """What the body has to tell the reviewer."""

    misread: Sequence[str] = ()
    closing: End | None = None
    to_remove: list[str] = field(default_factory=list)
    to_add: list[str] = field(default_factory=list)
    needs_click: bool = False
    needs_draft: bool = False
    push_failed: bool = False

    @property
    def has_hand_work(self) -> bool:
        return bool(self.to_remove or self.to_add)

    def onto(self, body: str, batch: Batch) -> str:
        ids = {
            outcome: [
                each.id for each in batch.proposals if each.outcome == outcome and not each.is_forgotten
            ]
            for outcome in ("rejected", "later")
        }
        ids["forgotten"] = [each.id for each in batch.proposals if each.is_forgotten]
        misread = [span(excerpt(line, 60)) for line in self.misread[-_MISREAD_SHOWN:]]
        values = asdict(self) | ids | {"misread": misread, "usage": USAGE, "undoes": batch.undoes}
        text = render("pull_request/status.md.j2", **values)
        body = markers.without_forgotten_entries(body, batch)
        return markers.with_status(body, text, self.closing or (_UNDRAFTED if self.needs_draft else ""))


def reason_to_close(
    desk: PullRequestContext, batch: Batch, pull: PullRequest | None, may_replace: bool
) -> End | None:
    if not batch.live:
        return "closed"
    idle = desk.now - (pull.updated if pull else batch.created)
    if (pull or batch.undoes) and idle >= IDLE_LIMIT - _JITTER:
        return "expired"
    if not may_replace:
        return None
    batch, pushed = under(desk.settings, batch), look(desk, batch)
    if batch.undoes:
        return "replaced" if pushed.is_ours and not can_build(desk.repository, batch) else None
    # Its push may have been refused for its name, which the settings can have changed since.
    never_pushed = pull is None and pushed.tip is None and idle > _UNDER_WAY
    is_unfit = never_pushed or cannot_merge(desk.repository, batch, desk.base.commit)
    return "replaced" if is_unfit and pushed.is_ours else None


def close(desk: PullRequestContext, batch: Batch, pull: PullRequest, end: End) -> PullRequest:
    pull = desk.pulls.edit(pull.number, lambda body: Status(closing=end).onto(body, batch), close=True)
    return replace(pull, closed=max(pull.closed, desk.now)) if pull.closed else pull  # For --as-of.


def apply_ticks(
    desk: PullRequestContext, batch: Batch, pull: PullRequest, was_ticked: bool, misread: Sequence[str] = ()
) -> tuple[Batch, PullRequest]:
    """It is a draft while the branch and the ticks differ, so that nobody can merge it then."""
    was_ticked = was_ticked or markers.status_label(pull.body) == _UNDRAFTED
    for _ in range(_ATTEMPTS):
        status, pushed = Status(misread), look(desk, batch)
        if not pushed.is_ours:
            _note_hand_work(desk, batch, pushed, status)
        is_stale = pushed.is_ours and pushed.ids != batch.offered_ids
        is_unticked = was_ticked and not batch.ticked
        if not pull.is_draft and (is_stale or is_unticked or status.has_hand_work):
            status.needs_draft = not _set_draft(desk, pull, True) and is_unticked
        needs_push = is_stale or (pushed.is_ours and pushed.is_unsigned and desk.signs)
        is_in_step = not needs_push or _push(desk, batch, pull, pushed)
        pull, ticked = desk.pulls.get(pull.number), batch.ticked
        if pull.state != "open":
            return batch, pull
        batch, was_ticked = with_ticks(batch, pull, desk.now), was_ticked or bool(ticked)
        if is_in_step and batch.ticked == ticked:
            break
    else:
        desk.warn(f"Pull request {pull.number} kept changing. The next sync goes on from here.")
        return batch, pull
    if batch.ticked and pull.is_draft and not status.has_hand_work:
        status.needs_click = not _set_draft(desk, pull, False)
    return batch, _show(desk, batch, pull, status)


def _show(desk: PullRequestContext, batch: Batch, pull: PullRequest, status: Status) -> PullRequest:
    if status.onto(pull.body, batch) == pull.body:
        return pull
    return desk.pulls.edit(pull.number, lambda body: status.onto(body, batch))


def _push(desk: PullRequestContext, batch: Batch, pull: PullRequest, pushed: RemoteBranch) -> bool:
    try:
        return push(desk, batch, pushed)
    except (GitError, UnbuildableError):
        # Whoever ticked is looking at the pull request, and not at the job's log.
        with suppress(MemorybotError):
            _show(desk, batch, pull, Status(push_failed=True))
        raise


def _set_draft(desk: PullRequestContext, pull: PullRequest, draft: bool) -> bool:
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


def _note_hand_work(desk: PullRequestContext, batch: Batch, pushed: RemoteBranch, status: Status) -> None:
    """A line that has a commit and is not there any more was reworded or removed on purpose."""
    if batch.undoes or pushed.tip is None:
        return
    there = lines_at(desk.repository, batch, pushed.tip)
    held = {p.id for p in batch.learned if stands(p, there)} | LandedEditFinder(desk.repository, batch).made(
        pushed.tip
    )
    status.to_remove = [p.id for p in batch.proposals if p not in batch.offered and p.id in held]
    status.to_add = [
        p.id for p in batch.offered if p.outcome == "chosen" and p.id not in pushed.ids and p.id not in held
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
