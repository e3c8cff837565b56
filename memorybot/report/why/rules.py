"""Finds the proposal behind a line of an instruction file, and who accepted it."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from memorybot.git import BOT_EMAIL, UNDATED, Repository, commit_time
from memorybot.instructions.markdown import Document, texts_in
from memorybot.records import TRAILER, Batch, Edit, Proposal, Quote
from memorybot.report.why.answer import Fate, Said, WhyPull, WhyRule
from memorybot.report.why.blame import BlamedCommit, BlamedLines, Target, logged, merge_of
from memorybot.store.memory import Offered, standing
from memorybot.tally import people_and_places, tally
from memorybot.text import one_line
from memorybot.wording import same_rule

_TRAILER = re.compile(rf"^[ \t]*{TRAILER}: *([0-9a-f]+)", re.MULTILINE)
_GITHUB = "noreply@github.com"


def proposal_ids(commit: BlamedCommit) -> list[str]:
    return _TRAILER.findall(commit.message)


def offers_behind(
    repository: Repository, batches: Sequence[Batch], target: Target, written: BlamedLines
) -> list[Offered]:
    """For a line, latest first: a fix or a move may have followed the proposal that added it."""
    commit, passage = written.commit, _passage(target) or written.text

    def is_behind(offer: Offered) -> bool:
        proposal, is_landed = offer.proposal, _lands(commit, offer)
        if not (proposal.id in proposal_ids(commit) or proposal.was_merged or offer.is_open):
            return False
        # A reviewer may have renamed a new file.
        is_here = any(each.file in (target.file, written.file) for each in proposal.edits) or (
            is_landed
            and bool(proposal.edit.template)
            and not repository.has_path(commit.sha, proposal.edit.file)
        )
        if target.line is None:
            return is_landed and is_here
        if is_landed and commit.committer_address == BOT_EMAIL:
            return True
        # A line that only made room for a rule has a reason of its own.
        added = set(
            _added(proposal, proposal.edits if proposal.is_cleanup or is_landed else (proposal.edit,))
        )
        if (is_here and added & {passage, written.text} - {""}) or _was_moved(repository, proposal, passage):
            return is_landed or proposal.was_merged or is_later(offer)
        return (
            is_here and (is_landed or proposal.was_merged) and _rewords(passage, proposal) and is_later(offer)
        )

    def is_later(offer: Offered) -> bool:
        return not repository.is_ancestor(commit.sha, offer.batch.base.commit)

    latest = {each.proposal.id: each for each in standing(batches) if is_behind(each)}
    return list(reversed(latest.values()))


def _lands(commit: BlamedCommit, offer: Offered) -> bool:
    """A squash may have lost the trailers."""
    number = offer.batch.pull_number
    return offer.proposal.id in proposal_ids(commit) or (number is not None and number == commit.named_pull)


def _passage(target: Target) -> str:
    """The whole rule, which may be wrapped over several lines."""
    document = Document(target.content)
    line = one_line(document.text((target.line or 1) - 1, target.line))
    before = [each for each in document.passages("") if each.line <= (target.line or 0)]
    return before[-1].text if before and any(each in before[-1].text for each in texts_in(line)) else ""


def _added(proposal: Proposal, edits: Sequence[Edit]) -> Iterator[str]:
    yield proposal.decisions[-1].wording
    for edit in edits:
        if edit.verbatim:
            lines = {*texts_in(edit.new), *map(str.strip, edit.new.splitlines())}
            yield from lines - {*texts_in(edit.old), *map(str.strip, edit.old.splitlines())}
        else:
            yield edit.new
        yield from (*texts_in(edit.template), *map(str.strip, edit.template.splitlines()))


def _was_moved(repository: Repository, proposal: Proposal, passage: str) -> bool:
    """It is the rule word for word, and has left the file that it was proposed for."""
    if proposal.is_cleanup or passage != (proposal.decisions[-1].wording or proposal.text):
        return False
    home = Document(repository.read("HEAD", proposal.edit.file) or b"")
    return all(each.text != passage for each in home.passages(""))


def _rewords(passage: str, proposal: Proposal) -> bool:
    wordings = (proposal.text, proposal.decisions[-1].wording)
    return not proposal.is_cleanup and any(same_rule(each, passage) for each in wordings)


def rule(
    repository: Repository,
    offer: Offered,
    written: BlamedLines,
    pull: WhyPull | None,
    quotes: Sequence[Quote],
) -> WhyRule:
    """`pull` is the proposal's own, if GitHub could be asked."""
    proposal, lesson = offer.proposal, offer.proposal.lesson
    by, at = (
        (pull.merged_by, pull.merged_at) if pull and pull.merged_at else _merge(repository, offer, written)
    )
    return WhyRule(
        id=proposal.id,
        kind=proposal.kind,
        text=proposal.text,
        reason=proposal.reason,
        engine=lesson.engine,
        seen=None if proposal.is_cleanup else people_and_places(lesson.recalled or tally(lesson)),
        facts=lesson.facts,
        evidence=tuple(
            Said(quote=each.text, source=each.origin.source, at=each.origin.at) for each in quotes
        ),
        outcome=_fate(proposal, is_merged=at is not None),
        accepted_by=by,
        accepted_at=at,
        url=offer.batch.pull_url,
    )


def _fate(proposal: Proposal, is_merged: bool) -> Fate:
    """git may know of a merge that no decision records yet."""
    outcome = proposal.outcome
    if is_merged:
        return "edited" if outcome == "edited" else "accepted"
    return "rejected" if outcome == "rejected" else "expired" if outcome == "expired" else "pending"


def _merge(
    repository: Repository, offer: Offered, written: BlamedLines
) -> tuple[str | None, datetime | None]:
    """Who merged it and when, as far as git knows. GitHub commits a squash under its own name."""
    proposal, batch = offer.proposal, offer.batch
    recorded = proposal.decisions[-1].at if proposal.was_merged else None
    tips = (*repository.tips(batch.base.branch), *repository.tips(repository.default_branch()))
    sha = written.commit.sha
    tip = next((each for each in tips if repository.is_ancestor(sha, each)), None)
    if tip is None:
        return None, recorded
    commit: BlamedCommit | None = written.commit
    if not _lands(written.commit, offer):
        search = ("-1", "--fixed-strings", f"--grep={TRAILER}: {proposal.id}")
        found = repository.run("rev-list", *search, tip, "--")
        commit = logged(repository, found) if found else None
    if commit is None:
        # A clone dates a rule that was copied in by hand by when it noticed.
        return None, recorded if recorded and batch.end else min(
            filter(None, (recorded, written.commit.committed))
        )
    if merge := merge_of(repository, commit.sha, tip):
        return merge.author, merge.committed
    if commit.committer_address == BOT_EMAIL:
        return _fast_forward(repository, batch) or (None, recorded if batch.end else commit.committed)
    return None if commit.committer_address == _GITHUB else commit.committer, commit.committed


def _fast_forward(repository: Repository, batch: Batch) -> tuple[str, datetime] | None:
    """Only the reflog of the clone that did it knows."""
    form = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gn%x00%gd")
    search = ("--all", "-1", "--fixed-strings", f"--grep-reflog=merge {batch.branch}:")
    name, _, entry = repository.run("log", *form, *search, "--").partition("\0")
    return (name, commit_time(entry.rpartition("{")[2][:-1]) or UNDATED) if entry else None
