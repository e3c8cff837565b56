"""Finds the proposal behind a line of an instruction file, and who accepted it."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from memorybot.git import BOT_EMAIL, LogEntry, Repository
from memorybot.instructions.markdown import Document, texts_in
from memorybot.records import TRAILER, Batch, Edit, Proposal, Quote
from memorybot.report.why.answer import RuleOutcome, WhyPull, WhyQuote, WhyRule
from memorybot.report.why.blame import Blamed, Target, merge_of
from memorybot.store.memory import Offered, effective_offers
from memorybot.tally import people_and_places, tally
from memorybot.text import one_line
from memorybot.wording import same_rule

_TRAILER = re.compile(rf"^[ \t]*{TRAILER}: *([0-9a-f]+)", re.MULTILINE)
_GITHUB_EMAIL = "noreply@github.com"


def proposal_ids(commit: LogEntry) -> list[str]:
    """Return the proposals that a commit names. A squash indents their trailers, so git's own parser misses them."""
    return _TRAILER.findall(commit.message)


def offers_behind(
    repository: Repository, batches: Sequence[Batch], target: Target, blamed: Blamed
) -> list[Offered]:
    """Return the proposals behind a line or a commit, latest first, since a fix or a move may follow the first."""
    commit, passage = blamed.commit, _passage(target) or blamed.text

    def is_behind(offer: Offered) -> bool:
        proposal, is_landed = offer.proposal, _lands(commit, offer)
        if not (proposal.id in proposal_ids(commit) or proposal.was_merged or offer.is_open):
            return False
        # A reviewer may have renamed a new file.
        is_here = any(edit.file in (target.file, blamed.file) for edit in proposal.edits) or (
            is_landed
            and bool(proposal.edit.template)
            and not repository.has_path(commit.sha, proposal.edit.file)
        )
        if target.line is None:
            return is_landed and is_here
        if is_landed and commit.committer_email == BOT_EMAIL:
            return True
        # A line that only made room for a rule has a reason of its own.
        added = set(
            _added(proposal, proposal.edits if proposal.is_cleanup or is_landed else (proposal.edit,))
        )
        is_merged = is_landed or proposal.was_merged
        if (is_here and added & {passage, blamed.text} - {""}) or _was_moved(repository, proposal, passage):
            return is_merged or is_later(offer)
        return is_here and is_merged and _rewords(passage, proposal) and is_later(offer)

    def is_later(offer: Offered) -> bool:
        return not repository.is_ancestor(commit.sha, offer.batch.base.commit)

    latest = {offer.proposal.id: offer for offer in effective_offers(batches) if is_behind(offer)}
    return list(reversed(latest.values()))


def _lands(commit: LogEntry, offer: Offered) -> bool:
    """Return whether the commit names the proposal or, since a squash may lose trailers, its pull request."""
    number = offer.batch.pull_number
    return offer.proposal.id in proposal_ids(commit) or (number is not None and number == commit.named_pull)


def _passage(target: Target) -> str:
    """Return the whole rule at the target's line, since it may be wrapped over several."""
    document = Document(target.content)
    line = one_line(document.text((target.line or 1) - 1, target.line))
    before = [passage for passage in document.passages("") if passage.line <= (target.line or 0)]
    return before[-1].text if before and any(text in before[-1].text for text in texts_in(line)) else ""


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
    """Return whether the passage is the rule word for word, and has left the file that it was proposed for."""
    if proposal.is_cleanup or passage != (proposal.decisions[-1].wording or proposal.text):
        return False
    home = Document(repository.read("HEAD", proposal.edit.file) or b"")
    return all(other.text != passage for other in home.passages(""))


def _rewords(passage: str, proposal: Proposal) -> bool:
    wordings = (proposal.text, proposal.decisions[-1].wording)
    return not proposal.is_cleanup and any(same_rule(wording, passage) for wording in wordings)


def describe_rule(
    repository: Repository, offer: Offered, blamed: Blamed, pull: WhyPull | None, quotes: Sequence[Quote]
) -> WhyRule:
    """Describe a proposal and its acceptance. `pull` is the proposal's own, if GitHub could be asked."""
    proposal, lesson = offer.proposal, offer.proposal.lesson
    by, at = (
        (pull.merged_by, pull.merged_at)
        if pull and pull.merged_at
        else _merge(repository, offer, blamed.commit)
    )
    evidence = (
        WhyQuote(quote=quote.text, source=quote.origin.source, at=quote.origin.at) for quote in quotes
    )
    return WhyRule(
        id=proposal.id,
        kind=proposal.kind,
        text=proposal.text,
        reason=proposal.reason,
        engine=lesson.engine,
        seen=None if proposal.is_cleanup else people_and_places(lesson.recalled or tally(lesson)),
        facts=lesson.facts,
        evidence=tuple(evidence),
        outcome=_outcome(proposal, is_merged=at is not None),
        accepted_by=by,
        accepted_at=at,
        url=offer.batch.pull_url,
    )


def _outcome(proposal: Proposal, is_merged: bool) -> RuleOutcome:
    outcome = proposal.outcome
    if is_merged:  # git may know of a merge that no decision records yet.
        return "edited" if outcome == "edited" else "accepted"
    return "rejected" if outcome == "rejected" else "expired" if outcome == "expired" else "pending"


def _merge(repository: Repository, offer: Offered, blamed: LogEntry) -> tuple[str | None, datetime | None]:
    """Return who merged the proposal and when, as far as git knows."""
    proposal, batch = offer.proposal, offer.batch
    recorded = proposal.decisions[-1].at if proposal.was_merged else None
    tips = (*repository.tips(batch.base.branch), *repository.tips(repository.default_branch()))
    tip = next((tip for tip in tips if repository.is_ancestor(blamed.sha, tip)), None)
    if tip is None:
        return None, recorded
    search = ("-1", "--fixed-strings", f"--grep={TRAILER}: {proposal.id}")
    landings = [blamed] if _lands(blamed, offer) else repository.log(tip, *search, mailmap=True)
    if not landings:
        # A clone dates a rule that was copied in by hand by when it noticed.
        return None, recorded if recorded and batch.end else min(
            recorded or blamed.committed, blamed.committed
        )
    commit = landings[0]
    if merge := merge_of(repository, commit.sha, tip):
        return merge.author, merge.committed
    if commit.committer_email != BOT_EMAIL:
        # GitHub commits a squash under its own name.
        return None if commit.committer_email == _GITHUB_EMAIL else commit.committer, commit.committed
    # Only the reflog of the clone that made a fast-forward knows of it.
    if entries := repository.reflog("--all", "-1", "--fixed-strings", f"--grep-reflog=merge {batch.branch}:"):
        return entries[0].name, entries[0].at
    return None, recorded if batch.end else commit.committed
