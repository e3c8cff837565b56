"""Builds the memory branch from stored edits: one commit a proposal."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from memorybot.config import Settings
from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, Repository
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.files import is_editable
from memorybot.records import TRAILER, Base, Batch, Proposal
from memorybot.tally import places, tally
from memorybot.text import fingerprint

_SUBJECT_LENGTH = 72
# "#12" could close an issue, "@name" pings, and "[skip ci]" is obeyed.
_LIVE_IN_A_COMMIT = re.compile(r"[#@\[]|https?://|\bGH-\d", re.IGNORECASE)


def new_batch(
    repository: Repository,
    settings: Settings,
    base: Base,
    proposals: Sequence[Proposal],
    taken: Collection[str],
    now: datetime,
) -> Batch:
    attempt = 0
    while True:
        suffix = fingerprint(base.commit, attempt, *(proposal.id for proposal in proposals), length=4)
        branch = f"{settings.branch_prefix}{now:%Y-%m-%d}-{suffix}"
        if branch not in taken and not repository.tip(branch):
            return Batch(
                branch=branch,
                base=base,
                created=now,
                proposals=tuple(proposals),
                subject=settings.commit_subject,
            )
        attempt += 1


def obstacle(repository: Repository, batch: Batch) -> MemorybotError | None:
    """Why the local branch may not be rewritten now, if it may not."""
    if batch.branch in repository.checked_out_branches():
        return MemorybotError(
            f"{batch.branch} is checked out, and memorybot never changes a work tree.",
            "Switch to another branch, and run this again.",
        )
    if has_persons_commits(repository, batch):
        return MemorybotError(
            f"{batch.branch} has commits that memorybot did not make, and it will not overwrite them.",
            "Remove what you do not want by hand, and merge: what you merge counts as accepted.",
        )
    return None


def has_persons_commits(repository: Repository, batch: Batch) -> bool:
    """The top commit tells, since memorybot never builds on a person's commit to its branch."""
    tip = repository.tip(batch.branch)
    if tip is None or repository.is_ancestor(tip, batch.base.commit):
        return False
    return repository.committers(f"{tip}^", tip) != {BOT_EMAIL}


def steps(
    repository: Repository, batch: Batch, proposals: Sequence[Proposal]
) -> Iterator[tuple[Proposal, bytes]]:
    """Each proposal, with its file as it leaves it."""
    files: dict[str, bytes] = {}
    for proposal in proposals:
        file = proposal.edit.file
        if not is_editable(file):
            raise NoPlaceError(f"{file} is not a file that memorybot edits")
        before = files[file] if file in files else repository.read(batch.base.commit, file) or b""
        files[file] = apply_edit(before, proposal.edit)
        yield proposal, files[file]


def build(repository: Repository, batch: Batch, proposals: Sequence[Proposal]) -> list[str]:
    """The base, and a commit for each proposal. No ref moves."""
    chain = [batch.base.commit]
    for proposal, content in steps(repository, batch, proposals):
        text = message(batch, proposal)
        chain.append(repository.commit_file(chain[-1], proposal.edit.file, content, text, batch.created))
    return chain


def write_branch(repository: Repository, batch: Batch) -> Batch:
    """Makes the local branch hold just what is offered. With nothing left, the branch is deleted."""
    current = repository.tip(batch.branch)
    tip = build(repository, batch, batch.offered)[-1]
    wanted = tip if batch.offered else None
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


def cannot_merge(repository: Repository, batch: Batch, base: str) -> bool:
    """Whether what is offered would conflict with the commit `base`, or bring back commits that it has dropped."""
    if not (repository.is_ancestor(batch.base.commit, base) or repository.is_shallow()):
        return True
    try:
        edited = {each.edit.file: content for each, content in steps(repository, batch, batch.offered)}
    except NoPlaceError:
        return True
    for file, ours in edited.items():
        old, theirs = repository.read(batch.base.commit, file), repository.read(base, file)
        if theirs != old and (
            old is None or theirs is None or not repository.merges_cleanly(ours, old, theirs)
        ):
            return True
    return False


def message(batch: Batch, proposal: Proposal) -> str:
    edit = proposal.edit
    rule = (
        f"Update the rules in {edit.file}"
        if _LIVE_IN_A_COMMIT.search(edit.new)
        else edit.new.removesuffix(".")
    )
    if re.match(r"[A-Z][a-z]", rule) and not batch.subject.startswith("{"):
        rule = rule[0].lower() + rule[1:]
    provenance = (
        f"Proposed by memorybot's {proposal.lesson.engine} engine, from {places(tally(proposal.lesson))}."
    )
    if batch.undoes:
        rule, provenance = f"take back proposal {proposal.id}", f"It was merged with {batch.undoes}."
    room = max(_SUBJECT_LENGTH - len(batch.subject.replace("{summary}", "")), 30)
    subject = batch.subject.replace("{summary}", textwrap.shorten(rule, room, placeholder="..."))
    return f"{subject}\n\n{provenance}\n\n{TRAILER}: {proposal.id}\n"
