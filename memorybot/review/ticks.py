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
from memorybot.review.body import code_span
from memorybot.review.branch import UnbuildableError, with_settings
from memorybot.review.context import PullRequestContext
from memorybot.review.landed import LandedFinder
from memorybot.review.observe import COMMAND_USAGE, read_ticks
from memorybot.review.outcome import IDLE_LIMIT
from memorybot.review.remote_branch import RemoteBranch, fetch_branch, push_offered

_ATTEMPTS = 3
_MISREAD_SHOWN = 5
# The status label of a pull request that lost its last tick, and that GitHub would not make a draft again.
_UNDRAFTED = "undrafted"
# A scheduled run starts a little earlier or later each week, and must not miss the 14th day by minutes.
_JITTER = timedelta(hours=3)
_TIME_TO_PUSH = timedelta(minutes=10)


@dataclass
class _PullStatus:
    """What the status block of a pull request's body has to tell the reviewer."""

    misread: Sequence[str] = ()
    closing: End | None = None
    to_remove: list[str] = field(default_factory=list)
    to_add: list[str] = field(default_factory=list)
    needs_click: bool = False
    needs_draft: bool = False
    push_failed: bool = False

    def written_into(self, body: str, batch: Batch) -> str:
        remembered = [proposal for proposal in batch.proposals if not proposal.is_forgotten]
        values = asdict(self) | {
            "rejected": [proposal.id for proposal in remembered if proposal.outcome == "rejected"],
            "later": [proposal.id for proposal in remembered if proposal.outcome == "later"],
            "forgotten": [proposal.id for proposal in batch.proposals if proposal.is_forgotten],
            "misread": [code_span(excerpt(line, 60)) for line in self.misread[-_MISREAD_SHOWN:]],
        }
        text = render("pull_request/status.md.j2", usage=COMMAND_USAGE, undoes=batch.undoes, **values)
        body = markers.without_forgotten_entries(body, batch)
        return markers.with_status(body, text, self.closing or (_UNDRAFTED if self.needs_draft else ""))


def apply_ticks(
    context: PullRequestContext,
    batch: Batch,
    pull: PullRequest,
    was_ticked: bool,
    misread: Sequence[str] = (),
) -> tuple[Batch, PullRequest]:
    """Make the branch hold what is ticked. Until it does, the pull request is a draft, which nobody can merge."""
    was_ticked = was_ticked or markers.status_label(pull.body) == _UNDRAFTED
    for _ in range(_ATTEMPTS):
        status, pushed = _PullStatus(misread), fetch_branch(context, batch)
        status.to_remove, status.to_add = _changes_left_to_person(context, batch, pushed)
        needs_person = bool(status.to_remove or status.to_add)
        is_stale = pushed.is_ours and pushed.ids != batch.offered_ids
        is_unticked = was_ticked and not batch.ticked
        if not pull.is_draft and (is_stale or is_unticked or needs_person):
            status.needs_draft = not _set_draft(context, pull, True) and is_unticked
        needs_push = is_stale or (pushed.is_unsigned and context.signs)
        is_in_step = not needs_push or _push(context, batch, pull, pushed)
        pull, ticked = context.pulls.get(pull.number), batch.ticked
        if pull.state != "open":
            return batch, pull
        batch, was_ticked = read_ticks(batch, pull, context.now), was_ticked or bool(ticked)
        if is_in_step and batch.ticked == ticked:
            if ticked and pull.is_draft and not needs_person:
                status.needs_click = not _set_draft(context, pull, False)
            return batch, _show_status(context, batch, pull, status)
    context.warn(f"Pull request {pull.number} kept changing. The next sync goes on from here.")
    return batch, pull


def reason_to_close(
    context: PullRequestContext, batch: Batch, pull: PullRequest | None, may_replace: bool
) -> End | None:
    """Return how an open batch is to end now, if it is: nothing is left, it is idle, or it no longer fits."""
    if not batch.live:
        return "closed"
    idle = context.now - (pull.updated if pull else batch.created)
    if (pull or batch.undoes) and idle >= IDLE_LIMIT - _JITTER:
        return "expired"
    if not may_replace:
        return None
    batch, pushed = with_settings(batch, context.settings), fetch_branch(context, batch)
    if batch.undoes:
        return "replaced" if pushed.is_ours and not can_build(context.repository, batch) else None
    # Its push may have been refused for its name, which the settings can have changed since.
    never_pushed = pull is None and pushed.tip is None and idle > _TIME_TO_PUSH
    is_unfit = never_pushed or cannot_merge(context.repository, batch, context.base.commit)
    return "replaced" if is_unfit and pushed.is_ours else None


def close_pull(context: PullRequestContext, batch: Batch, pull: PullRequest, end: End) -> PullRequest:
    status = _PullStatus(closing=end)
    pull = context.pulls.edit(pull.number, lambda body: status.written_into(body, batch), close=True)
    return replace(pull, closed=max(pull.closed, context.now)) if pull.closed else pull  # For --as-of.


def _show_status(
    context: PullRequestContext, batch: Batch, pull: PullRequest, status: _PullStatus
) -> PullRequest:
    if status.written_into(pull.body, batch) == pull.body:
        return pull
    return context.pulls.edit(pull.number, lambda body: status.written_into(body, batch))


def _push(context: PullRequestContext, batch: Batch, pull: PullRequest, pushed: RemoteBranch) -> bool:
    try:
        return push_offered(context, batch, pushed)
    except (GitError, UnbuildableError):
        # Whoever ticked is looking at the pull request, and not at the job's log.
        with suppress(MemorybotError):
            _show_status(context, batch, pull, _PullStatus(push_failed=True))
        raise


def _set_draft(context: PullRequestContext, pull: PullRequest, draft: bool) -> bool:
    try:
        context.pulls.set_draft(pull, draft)
    except MemorybotError as error:
        # The change may have been made though its answer was lost.
        if context.pulls.get(pull.number).is_draft != draft:
            context.warn(
                f"The draft state of pull request {pull.number} was not changed. {error.cause}"
                " The token needs `contents: write` and `pull-requests: write`."
            )
            return False
    return True


def _changes_left_to_person(
    context: PullRequestContext, batch: Batch, pushed: RemoteBranch
) -> tuple[list[str], list[str]]:
    """Return the ids to remove from a branch that has a person's commits and those to add, and warn of them."""
    if pushed.is_ours or pushed.tip is None or batch.undoes:
        return [], []
    landed = LandedFinder(context.repository, batch).at(pushed.tip)
    present = [proposal.id for proposal in batch.proposals if landed.has(proposal)]
    to_remove = [proposal_id for proposal_id in present if proposal_id not in batch.offered_ids]
    # A proposal that has a commit and is not there any more was reworded or removed on purpose.
    accounted_for = {*present, *pushed.ids}
    to_add = [proposal_id for proposal_id in batch.ticked if proposal_id not in accounted_for]
    steps = [f"{verb} {', '.join(ids)}" for verb, ids in (("remove", to_remove), ("add", to_add)) if ids]
    if steps:
        context.warn(
            f"{batch.branch} has a person's commits, which memorybot will not overwrite."
            f" By hand, {' and '.join(steps)}."
        )
    return to_remove, to_add
