"""Builds the memory branch from stored edits: one commit a proposal."""

import posixpath
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from memorybot.config import Settings
from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, Repository
from memorybot.instructions.edit import NoPlaceError
from memorybot.instructions.sandbox import Contents, EditSandbox
from memorybot.instructions.skills import makes_skill
from memorybot.records import TRAILER, Base, Batch, Edit, Proposal
from memorybot.review.outcome import was_reworded
from memorybot.review.outline import room
from memorybot.tally import places, tally
from memorybot.text import count, cut_middle, fingerprint, one_line, printable

_SUBJECT_LENGTH = 72
_MAX_TITLE = 200
_FIX = "fix stale references"
_DEEDS = {
    "fix": _FIX,
    "removal": "remove stale references",
    "merge": "merge repeated rules",
    "resolve": "resolve a contradiction",
    "retire": "retire a rule",
    "move": "make room",
    "decision": "record a decision",
}
# "#12" could close an issue, "@name" pings, and "[skip ci]" is obeyed.
_LIVE = re.compile(r"[#@\[]|https?://|\bGH-\d", re.IGNORECASE)


def title(batch: Batch, form: str) -> str:
    skills = [each.edit for each in batch.live if makes_skill(each.edit)]
    others = [each for each in batch.live if not makes_skill(each.edit)]
    changes = [each for each in others if each.kind != "decision" or batch.undoes]
    edits = [edit for each in changes for edit in _own_edits(each)]
    place = _place(edits)
    # No count of proposals: a squash takes the title as its subject, after ticks have changed the number.
    deed = _FIX if all(each.is_about_references for each in changes) and not skills else "update the rules"
    deeds = [f"{deed} in {place}"] if edits else []
    if skills:
        deeds.append(f"add {_skill(skills[0]) if len(skills) == 1 else 'skills'}")
    if changes != others:
        deeds.append(_DEEDS["decision"])
    summary = " and ".join(deeds)
    if batch.undoes and any(each.is_cleanup for each in batch.live):
        summary = f"take back changes to {place} that were not accepted"
    elif batch.undoes:
        summary = f"remove rules that were not accepted from {place}"
    return cut_middle(form.replace("{summary}", summary), _MAX_TITLE)


def _own_edits(proposal: Proposal) -> tuple[Edit, ...]:
    """Without what makes room, and where moved text goes."""
    return proposal.edits if proposal.is_cleanup and proposal.kind != "move" else (proposal.edit,)


def _place(edits: Iterable[Edit]) -> str:
    files = {each.file for each in edits}
    return _path(files.pop()) if len(files) == 1 else count(len(files), "file")


def message(batch: Batch, proposal: Proposal) -> str:
    length = max(_SUBJECT_LENGTH - len(batch.subject.replace("{summary}", "")), 30)
    summary = _cleanup_summary(proposal, length) if proposal.is_cleanup else _summary(proposal)
    if re.match(r"[A-Z][a-z]", summary) and not batch.subject.startswith("{"):
        summary = summary[0].lower() + summary[1:]
    text = f"Proposed by memorybot's {proposal.lesson.engine} engine, from {places(tally(proposal.lesson))}."
    if batch.undoes:
        summary, text = f"take back proposal {proposal.id}", f"It was merged with {batch.undoes}."
    elif proposal.is_cleanup:
        text = _cleanup_text(proposal)
    elif was_reworded(proposal):
        text += "\nWorded by a reviewer."
    elif proposal.room:
        text += f"\nTo make room, it {room(proposal).in_words(_path)}."
    short = textwrap.shorten(summary, length, placeholder="...")
    if short == "...":  # Some languages put no spaces between words.
        short = f"{summary[: length - 3]}..."
    subject = batch.subject.replace("{summary}", short)
    return printable(f"{subject}\n\n{text}\n\n{TRAILER}: {proposal.id}\n")


def _summary(proposal: Proposal) -> str:
    edit = proposal.edit
    if makes_skill(edit):
        return f"Add {_skill(edit)}"
    if _LIVE.search(edit.new) or edit.verbatim:
        return f"Update the rules in {_path(edit.file)}"
    rule = edit.new.removesuffix(".")
    if not edit.old:
        return rule
    return f"{'Sharpen' if proposal.kind == 'sharpen' else 'Rewrite'} a rule: {rule}"


def _cleanup_summary(proposal: Proposal, length: int) -> str:
    summary = one_line(printable(proposal.text)).removesuffix(".")
    if proposal.kind == "decision":
        summary = f"Record a decision: {summary}"
    if len(summary) <= length and not _LIVE.search(summary):
        return summary
    deed = _DEEDS[proposal.kind].capitalize()
    placed = f"{deed} in {_place(_own_edits(proposal))}"
    return placed if len(placed) <= length else deed


def _cleanup_text(proposal: Proposal) -> str:
    """Only the facts of a stale reference: others may be close to what someone said."""
    facts = proposal.lesson.facts if proposal.is_about_references else ()
    listed = "\n".join(f"- {one_line(printable(each))}" for each in facts if not _LIVE.search(each))
    return f"{listed}\n\nProposed by memorybot's {proposal.lesson.engine} engine.".lstrip()


def _skill(edit: Edit) -> str:
    name = posixpath.basename(posixpath.dirname(edit.file))
    return f"the {name} skill" if name and not _LIVE.search(name) else "a skill"


def _path(file: str) -> str:
    """A folder may be named `@scope` or `[id]`."""
    return "a file" if _LIVE.search(file) else file


class UnbuildableError(MemorybotError):
    pass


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
            batch = Batch(branch=branch, base=base, created=now, proposals=tuple(proposals))
            return under(settings, batch)
        attempt += 1


def under(settings: Settings, batch: Batch) -> Batch:
    """With the settings that building it needs, which the ledger does not hold."""
    return batch.but(
        subject=settings.commit_subject,
        docs_folder=settings.docs_folder,
        decisions_folder=settings.decisions_folder,
    )


def why_branch_is_locked(repository: Repository, batch: Batch) -> MemorybotError | None:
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


def steps(repository: Repository, batch: Batch, proposals: Sequence[Proposal]) -> list[Contents]:
    """For each proposal, the files that it changes."""
    bench = EditSandbox.of(repository, batch)
    files: dict[str, bytes | None] = {}
    changes = []
    for proposal in proposals:
        try:
            changes.append(bench.apply(proposal, files))
        except NoPlaceError as error:
            raise UnbuildableError(
                f"Proposal {proposal.id} cannot be put on {batch.branch}: {error}.",
                "Leave it out, or let the next `memorybot run --publish` replace the pull request."
                if batch.is_published
                else "Leave it out: one that is put off is fitted afresh for the next branch.",
            ) from error
        files |= changes[-1]
    return changes


def build(repository: Repository, batch: Batch, proposals: Sequence[Proposal]) -> list[str]:
    """The base, and a commit for each proposal. No ref moves."""
    chain = [batch.base.commit]
    for proposal, files in zip(proposals, steps(repository, batch, proposals), strict=True):
        chain.append(repository.commit_files(chain[-1], files, message(batch, proposal), batch.created))
    return chain


def with_tip(repository: Repository, batch: Batch) -> Batch:
    return batch.but(tip=build(repository, batch, batch.offered)[-1])


def move_to_tip(repository: Repository, batch: Batch) -> None:
    """For a batch from `with_tip`. With nothing left to offer, the local branch is deleted."""
    current = repository.tip(batch.branch)
    wanted = batch.tip if batch.offered else None
    if wanted != current:
        repository.move_branch(batch.branch, wanted, current)
