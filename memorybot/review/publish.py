"""Pushes the memory branch and keeps its one pull request. Each step is safe to repeat."""

from datetime import datetime

from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, REMOTE, Repository
from memorybot.github.connection import GitHub, PullRequest
from memorybot.records import Base, Batch
from memorybot.review import body
from memorybot.review.branch import BRANCH_PREFIX
from memorybot.review.choices import Choices, decide
from memorybot.review.settle import close, settle_merged


def follow(repository: Repository, batch: Batch, pull: PullRequest, base: Base, now: datetime) -> Batch:
    """Takes over what people did on GitHub: merged, closed, or ticked boxes."""
    batch = batch.but(pull_number=pull.number, pull_url=pull.url, pull_is_open=pull.state == "open")
    if pull.state == "merged":
        return settle_merged(repository, batch, base.commit, now)
    if pull.state == "closed":
        return close(batch, "rejected", now)
    boxes = body.boxes(pull.body)
    ticked = _ticked(batch, boxes)
    if ticked == batch.ticked or not batch.live:
        return batch
    # Ticks say nothing about a proposal that the pull request does not show.
    if not ticked:
        decided = [p.id for p in batch.proposals if p.id in boxes and p.outcome in ("chosen", "rejected")]
        return batch.decided(lambda p: "open" if p.id in decided else p.outcome, now).but(ticked=())
    unticked = [each.id for each in batch.live if boxes.get(each.id) is False]
    unseen = [each.id for each in batch.live if each.id not in boxes]
    return decide(batch, Choices(accept=ticked, reject=unticked, reopen=unseen), now).but(ticked=ticked)


def _ticked(batch: Batch, boxes: dict[str, bool]) -> tuple[str, ...]:
    return tuple(proposal.id for proposal in batch.proposals if boxes.get(proposal.id))


def other_open_pull(github: GitHub, batch: Batch) -> PullRequest | None:
    ours = (pull for pull in github.open_pulls() if pull.branch.startswith(BRANCH_PREFIX))
    return next((pull for pull in ours if pull.branch != batch.branch), None)


def publish(repository: Repository, github: GitHub, batch: Batch, base: Base, public_quotes: bool) -> Batch:
    _push(repository, batch, base)
    chosen = tuple(proposal.id for proposal in batch.live if proposal.outcome == "chosen")
    pull = github.pull_for(batch.branch)
    text = body.body(batch, with_quotes=github.private or public_quotes)
    if pull is None:
        pull = github.open_draft(batch.branch, base.branch or github.default_branch, body.title(batch), text)
    elif _ticked(batch, boxes := body.boxes(pull.body)) != batch.ticked:
        chosen = batch.ticked  # Someone ticked a box just now; the next run takes that over.
    elif any(proposal.id not in boxes for proposal in batch.live):
        github.set_body(pull.number, text)
    elif chosen != batch.ticked:
        github.set_body(pull.number, body.with_ticks(pull.body, chosen))
    return batch.but(pull_number=pull.number, pull_url=pull.url, pull_is_open=True, ticked=chosen)


def _push(repository: Repository, batch: Batch, base: Base) -> None:
    if not repository.is_ancestor(batch.base.commit, base.commit):
        raise MemorybotError(
            f"{batch.branch} is built on commits that {REMOTE}'s {base.branch} does not have.",
            f"Push {base.branch} first, or merge the memory branch locally.",
        )
    ours = repository.tip(batch.branch) or batch.tip or batch.base.commit
    theirs = repository.fetch(f"refs/heads/{batch.branch}")
    overwritten = repository.committers(ours, theirs) if theirs else set()
    if overwritten - {BOT_EMAIL}:
        if theirs and BOT_EMAIL not in overwritten and repository.is_ancestor(ours, theirs):
            return  # Their commits only add to ours.
        raise MemorybotError(
            f"Someone has pushed to {batch.branch} on {REMOTE}, and memorybot will not overwrite their commits.",
            "Remove what you do not want by hand, and merge: what you merge counts as accepted.",
        )
    if theirs != ours:
        repository.push(ours, batch.branch, expected=theirs)
