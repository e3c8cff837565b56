"""Builds the memory branch from stored edits: one commit a proposal."""

import re
import textwrap
from collections.abc import Collection, Sequence
from datetime import datetime

from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, Repository
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.records import Base, Batch, Proposal
from memorybot.text import count, fingerprint

BRANCH_PREFIX = "memorybot/"


def new_batch(
    repository: Repository, base: Base, proposals: Sequence[Proposal], taken: Collection[str], now: datetime
) -> Batch:
    attempt = 0
    while True:
        suffix = fingerprint(base.commit, attempt, *(proposal.id for proposal in proposals), length=4)
        branch = f"{BRANCH_PREFIX}{now:%Y-%m-%d}-{suffix}"
        if branch not in taken and not repository.tip(branch):
            return Batch(branch=branch, base=base, created=now, proposals=tuple(proposals))
        attempt += 1


def obstacle(repository: Repository, batch: Batch) -> MemorybotError | None:
    """Why the branch may not be rewritten now, if it may not."""
    if batch.branch in repository.checked_out_branches():
        return MemorybotError(
            f"{batch.branch} is checked out, and memorybot never changes a work tree.",
            "Switch to another branch, and run this again.",
        )
    tip = repository.tip(batch.branch)
    if tip and not _is_ours(repository, batch, tip):
        return MemorybotError(
            f"{batch.branch} has commits that memorybot did not make, and it will not overwrite them.",
            "Remove what you do not want by hand, and merge: what you merge counts as accepted.",
        )
    return None


def _is_ours(repository: Repository, batch: Batch, tip: str) -> bool:
    """The top commit tells, since memorybot never builds on a person's commit to its branch."""
    return repository.is_ancestor(tip, batch.base.commit) or repository.committers(f"{tip}^", tip) == {
        BOT_EMAIL
    }


def write_branch(repository: Repository, batch: Batch) -> Batch:
    """Makes the branch hold just the live proposals. With none left, the branch is deleted."""
    current = repository.tip(batch.branch)
    tip = batch.base.commit
    for proposal in batch.live:
        content = apply_edit(repository.read(tip, proposal.edit.file) or b"", proposal.edit)
        tip = repository.commit_file(tip, proposal.edit.file, content, _message(proposal), batch.created)
    wanted = tip if batch.live else None
    if wanted != current:
        repository.move_branch(batch.branch, wanted, current)
    return batch.but(tip=tip)


def rebased(repository: Repository, batch: Batch, base: Base, target: str, now: datetime) -> Batch:
    """The batch on another base, whose instruction file is `target`."""

    def moved(proposal: Proposal) -> Proposal:
        if not proposal.awaits_merge:
            return proposal
        if repository.read(base.commit, proposal.edit.file) is None:
            proposal = proposal.but(edit=proposal.edit.but(file=target))
        try:
            apply_edit(repository.read(base.commit, proposal.edit.file) or b"", proposal.edit)
        except NoPlaceError:
            return proposal.decided("later", now)  # To be compared afresh.
        return proposal

    return batch.but(base=base, proposals=tuple(map(moved, batch.proposals)))


def is_outdated(repository: Repository, batch: Batch, base: Base, target: str) -> bool:
    """Whether merging the branch as it is might conflict, hide a new file, or bring back dropped commits."""
    if not repository.is_ancestor(batch.base.commit, base.commit):
        return base.branch is not None and base.branch == batch.base.branch
    files = {target, *(proposal.edit.file for proposal in batch.live)}
    return any(
        repository.read(base.commit, file) != repository.read(batch.base.commit, file) for file in files
    )


def _message(proposal: Proposal) -> str:
    # In a commit message, "#12" could close an issue, "@name" pings, and "[skip ci]" is obeyed.
    rule = re.sub(r"[#@\[\]]|https?://", "", proposal.edit.new).removesuffix(".")
    if re.match(r"[A-Z][a-z]", rule):
        rule = rule[0].lower() + rule[1:]
    subject = textwrap.shorten(f"docs: {rule}", 72, placeholder="...")
    seen = count(proposal.lesson.sightings, "session")
    provenance = f"Proposed by memorybot's {proposal.lesson.engine} engine, from {seen}."
    return f"{subject}\n\n{provenance}\n\nMemorybot-Id: {proposal.id}\n"
