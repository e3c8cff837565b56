"""Pushes the memory branch and keeps its one pull request. Each step is safe to repeat."""

from datetime import datetime

from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, REMOTE, Repository
from memorybot.github import GitHub, PullRequest
from memorybot.records import Base, Batch
from memorybot.review import body
from memorybot.review.branch import BRANCH_PREFIX
from memorybot.review.choices import Choices, decide
from memorybot.review.settle import close, settle_merged


def follow(repository: Repository, batch: Batch, pull: PullRequest, base: Base, now: datetime) -> Batch:
    """Takes over what people did on GitHub: merged, closed, or ticked boxes."""
    batch = batch.but(pull_number=pull.number, pull_url=pull.url)
    if pull.state == "merged":
        return settle_merged(repository, batch, base.commit, now)
    if pull.state == "closed":
        return close(batch, "rejected", now)
    ids = [proposal.id for proposal in batch.proposals]
    ticked = tuple(each for each in ids if each in body.ticked(pull.body))
    if ticked == batch.ticked:
        return batch
    if not ticked:
        restored = (
            p.decided("open", now) if p.outcome in ("chosen", "rejected") else p for p in batch.proposals
        )
        return batch.but(proposals=tuple(restored), ticked=())
    unticked = [proposal.id for proposal in batch.live if proposal.id not in ticked]
    return decide(batch, Choices(accept=ticked, reject=unticked), now).but(ticked=ticked)


def other_open_pull(github: GitHub, batch: Batch) -> PullRequest | None:
    ours = (pull for pull in github.open_pulls() if pull.branch.startswith(BRANCH_PREFIX))
    return next((pull for pull in ours if pull.branch != batch.branch), None)


def publish(repository: Repository, github: GitHub, batch: Batch, base: Base, public_quotes: bool) -> Batch:
    _push(repository, batch, base)
    chosen = tuple(proposal.id for proposal in batch.live if proposal.outcome == "chosen")
    pull = github.pull_for(batch.branch)
    if pull is None:
        text = body.body(batch, with_quotes=github.private or public_quotes)
        pull = github.open_draft(batch.branch, base.branch or github.default_branch, body.title(batch), text)
    elif tuple(body.ticked(pull.body)) == batch.ticked != chosen:
        github.set_body(pull.number, body.with_ticks(pull.body, chosen))
    return batch.but(pull_number=pull.number, pull_url=pull.url, ticked=chosen)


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
