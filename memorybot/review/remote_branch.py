"""The memory branch on the remote: whose commits it holds, and moving it with a lease."""

from dataclasses import dataclass

from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, GitError, Repository, remote
from memorybot.github.pulls import File, signed_commit
from memorybot.records import TRAILER, Batch
from memorybot.review.branch import UnbuildableError, build, message, under
from memorybot.review.context import PullRequestContext

_FACTS = f"--format=%ce%x00%T%x00%(trailers:key={TRAILER},valueonly,separator=%x20)"


@dataclass(frozen=True)
class RemoteBranch:
    """`ids` are the proposals that have a commit. It `is_ours` if it has no other."""

    tip: str | None
    ids: list[str]
    is_ours: bool
    is_unsigned: bool = False


def look(desk: PullRequestContext, batch: Batch) -> RemoteBranch:
    tip = remote.fetch(desk.repository, f"refs/heads/{batch.branch}")
    if not remote.obtain(desk.repository, batch.base.commit) or tip is None:
        return RemoteBranch(tip, [], tip is None)
    commits = _commits(desk.repository, batch, tip)
    ids = _ids(commits)
    if all(committer == BOT_EMAIL for committer, _, _ in commits):
        return RemoteBranch(tip, ids, is_ours=True, is_unsigned=True)
    return RemoteBranch(tip, ids, desk.signs and [tree for _, tree, _ in commits] == _trees(desk, batch, ids))


def _commits(repository: Repository, batch: Batch, tip: str) -> list[list[str]]:
    """The committer, tree and proposal of each, oldest first."""
    log = repository.run(
        "log", "--reverse", "--no-show-signature", _FACTS, f"{batch.base.commit}..{tip}", "--"
    )
    return [row.split("\0") for row in log.split("\n") if row]


def ids_at(repository: Repository, batch: Batch, tip: str) -> list[str]:
    return _ids(_commits(repository, batch, tip))


def _ids(commits: list[list[str]]) -> list[str]:
    return [proposal for _, _, trailers in commits for proposal in trailers.split()]


def _trees(desk: PullRequestContext, batch: Batch, ids: list[str]) -> list[str]:
    """GitHub commits what it signs and what a person edits on its site alike, so only the content tells."""
    proposals = [each for each in batch.proposals if each.id in ids]
    try:
        chain = build(desk.repository, under(desk.settings, batch), proposals)
    except UnbuildableError:
        return []
    return [desk.repository.run("rev-parse", f"{commit}^{{tree}}") for commit in chain[1:]]


def push(desk: PullRequestContext, batch: Batch, pushed: RemoteBranch) -> bool:
    """Makes the branch hold what is offered. False if someone else moved it first."""
    batch = under(desk.settings, batch)
    chain = build(desk.repository, batch, batch.offered)
    tip = (desk.signs and _signed(desk, batch, chain)) or chain[-1]
    try:
        remote.push_branch(desk.repository, tip, batch.branch, expected=pushed.tip)
    except GitError as error:
        return (
            remote.after_failed_push(desk.repository, f"refs/heads/{batch.branch}", pushed.tip, error) == tip
        )
    return True


def _signed(desk: PullRequestContext, batch: Batch, chain: list[str]) -> str | None:
    """The same commits, made by GitHub. They are fetched and pushed, since its API has no lease."""
    repository, tip = desk.repository, chain[0]
    for proposal, parent, commit in zip(batch.offered, chain, chain[1:], strict=False):
        files = [
            File(path, entry.mode, repository.read(commit, path)) if entry else File(path)
            for path, entry in repository.changes(parent, commit).items()
        ]
        tree = repository.run("rev-parse", f"{parent}^{{tree}}")
        if (signed := signed_commit(desk.github, tip, tree, files, message(batch, proposal))) is None:
            desk.warn("The commits are unsigned: GitHub signs only for a workflow's or an App's token.")
            return None
        tip = signed
    if not remote.obtain(repository, tip):
        raise MemorybotError("The commits that GitHub signed could not be fetched.", "Run this again.")
    return tip


def delete_leftovers(desk: PullRequestContext, batches: list[Batch]) -> None:
    """The branches of ended pull requests, unless a person has committed to them."""
    ended = [batch for batch in batches if batch.end]
    try:
        there = remote.branches(desk.repository) if ended else set()
        for batch in (each for each in ended if each.branch in there):
            if (pushed := look(desk, batch)).is_ours:
                remote.push_branch(desk.repository, None, batch.branch, expected=pushed.tip)
    except MemorybotError as error:
        desk.warn(f"An old memory branch was not deleted. {error.cause}")
