"""Learns what people did on GitHub: ticks, comments, merges and closes. It changes nothing there."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from typing import get_args

from memorybot.git import Repository, remote
from memorybot.github.pulls import Comment, PullRequest
from memorybot.instructions.markdown import Document
from memorybot.records import Audience, Batch, Decision, End, Outcome, Proposal
from memorybot.redact import excerpt
from memorybot.review import markers
from memorybot.review.context import PullRequestContext
from memorybot.review.landed import LandedEditFinder, additions, among, lines, lines_at, stands, written_by
from memorybot.review.outcome import close, judge, judge_cleanup
from memorybot.review.remote_branch import ids_at
from memorybot.review.undo import undoing

USAGE = "Write `/memorybot reject ID reason`, `/memorybot later ID` or `/memorybot reopen ID`."

_START = re.compile(r"^ {0,3}/memorybot\b(.*)", re.IGNORECASE | re.MULTILINE)
_FORM = re.compile(r"\s+(reject|later|reopen)\s+`?([0-9a-f]{4,})\b`?[\s:,.-]*(.*)", re.IGNORECASE)
_REASON_LENGTH = 300


@dataclass(frozen=True)
class CommentCommand:
    """`verb` is empty if the line was not understood."""

    comment: str
    line: str
    verb: str
    proposal: str
    reason: str
    at: datetime
    pull: int

    @property
    def key(self) -> str:
        """What the ledger remembers it by."""
        return f"{self.comment} {self.verb} {self.proposal}"


def new_commands(
    desk: PullRequestContext, pull: PullRequest, batches: Sequence[Batch]
) -> Iterator[CommentCommand]:
    obeyed = {each.command for batch in batches for p in batch.proposals for each in p.decisions}
    has_ended = any(batch.branch == pull.branch and batch.end for batch in batches)
    for comment in desk.pulls.comments(pull, reviews_too=not has_ended):
        found = [each for each in _parse(comment, pull) if each.key not in obeyed]
        if found and not comment.author.is_bot and desk.github.may_write(comment.author.login):
            yield from found


def _parse(comment: Comment, pull: PullRequest) -> Iterator[CommentCommand]:
    if "/memorybot" not in comment.text.lower():
        return
    # A command in a quotation or a code block is only being talked about.
    blocks = (
        block
        for section in Document(comment.text.encode(errors="replace")).sections
        for block in section.blocks
    )
    text = "\n".join(block.children[0].content for block in blocks if block.type == "paragraph")
    for rest in _START.findall(text):
        form = _FORM.fullmatch(rest)
        verb, proposal, reason = (form[1].lower(), form[2].lower(), form[3].strip()) if form else ("", "", "")
        yield CommentCommand(comment.id, f"/memorybot{rest}", verb, proposal, reason, comment.at, pull.number)


def addressee(command: CommentCommand, batches: Sequence[Batch]) -> Batch | None:
    """The batch that had last offered the proposal when the comment was written."""
    holding = [
        batch
        for batch in batches
        if not batch.undoes
        and any(each.id == command.proposal for each in batch.proposals)
        and (batch.created <= command.at or batch.pull_number == command.pull)
    ]
    return holding[-1] if holding else None


def obey(batch: Batch, command: CommentCommand) -> Batch:
    """Even one that changes nothing is noted, or it would take effect once the proposal's standing changed."""

    def changed(proposal: Proposal) -> Proposal:
        if proposal.id != command.proposal or proposal.was_merged:
            return proposal
        outcome: Outcome = "rejected" if command.verb == "reject" else "later"
        if command.verb == "reopen":
            outcome = "reopened" if batch.end else proposal.outcome if proposal.awaits_merge else "open"
        reason = excerpt(command.reason, _REASON_LENGTH)
        return proposal.then(Decision(outcome=outcome, at=command.at, command=command.key, reason=reason))

    return batch.but(proposals=tuple(map(changed, batch.proposals)))


def judge_merge(
    desk: PullRequestContext, batch: Batch, pull: PullRequest, at: datetime
) -> tuple[Batch, list[Proposal]]:
    """The decided batch, and the proposals that were merged though they were not accepted."""
    repository = desk.repository
    commit = _merge_commit(desk, pull)
    has_head = remote.obtain(repository, pull.head)  # GitHub keeps it after the branch has gone.
    base = batch.base
    if not remote.obtain(repository, base.commit):  # History was rewritten, and the branch with it.
        before = repository.resolve(f"{commit}^") or commit
        start = repository.merge_base(pull.head, before) if has_head else None
        batch = batch.but(base=base.but(commit=start or before))
    landed, tracer = additions(repository, batch)(commit), LandedEditFinder(repository, batch)
    brought, made = lines(landed), tracer.made(commit)
    if has_head:
        fork = _fork(repository, batch, pull.head, commit)
        brought &= lines_at(repository, batch, pull.head) - lines_at(repository, batch, fork)
        made &= tracer.made(pull.head) - tracer.made(fork)
    judged = judge_cleanup(batch, tracer.at(commit), "merged", at)
    # What others added to the file meanwhile is no rewording of ours.
    judged = judge(judged, among(landed, brought | written_by(*batch.learned)), "merged", at, batch)
    slipped = [
        each
        for each in batch.proposals
        if each not in batch.offered and not each.was_merged and (each.id in made or stands(each, brought))
    ]
    others = {each.id: each.decided("rejected", at) if each.awaits_merge else each for each in slipped}
    if has_head:
        # One that was ticked too late to reach the branch was wanted.
        late = set(batch.ticked) - set(ids_at(repository, batch, pull.head))
        lost = {each.id for each in judged.proposals if each.id in late and not each.was_merged}
        others |= {each.id: each.decided("later", at) for each in batch.proposals if each.id in lost}
    proposals = tuple(others.get(each.id, each) for each in judged.proposals)
    return judged.but(base=base, proposals=proposals), slipped


def judge_close(desk: PullRequestContext, batch: Batch, outcome: Outcome, at: datetime) -> Batch:
    """A rule that had reached the base by other means is accepted all the same."""
    repository = desk.repository
    if remote.obtain(repository, batch.base.commit) and (
        base := repository.as_it_was(desk.base_now().commit, at)
    ):
        traces = LandedEditFinder(repository, batch).at(base)
        batch = judge_cleanup(batch, traces, "closed" if outcome == "rejected" else "open", at)
        offered = written_by(*batch.live)
        batch = judge(batch, among(additions(repository, batch)(base), offered), "open", at)
    return close(batch, outcome, at)


def _merge_commit(desk: PullRequestContext, pull: PullRequest | None) -> str:
    """The base as the merge left it, whatever the method; failing that, as it is now."""
    if pull and pull.merge_commit and remote.obtain(desk.repository, pull.merge_commit):
        return pull.merge_commit
    return desk.base_now().commit


def _fork(repository: Repository, batch: Batch, head: str, merge: str) -> str:
    fork = None if head == merge else repository.merge_base(head, f"{merge}^")
    return batch.base.commit if fork is None or fork == head else fork


def after_undoing(
    desk: PullRequestContext, original: Batch, undo: Batch, pull: PullRequest | None, at: datetime
) -> Batch:
    """What still stands once the removal has been merged, closed or left to expire, the team has kept."""
    commit = _merge_commit(desk, pull)
    remote.obtain(desk.repository, original.base.commit)
    standing = lines_at(desk.repository, original, commit)
    made = LandedEditFinder(desk.repository, original).made(commit)
    asked = {each.id for each in undo.proposals}

    def outcome(proposal: Proposal) -> Outcome:
        is_kept = proposal.id in made or stands(proposal, standing)
        return "accepted" if proposal.id in asked and is_kept else proposal.outcome

    return original.decided(outcome, at)


# An ended pull request can be reopened or commented on. The latest are always read, and others
# if they have changed since the last decision.
_ALWAYS_READ = 3
_MARGIN = timedelta(days=1)
_LISTED = 500
_SEARCHED = 1_000


class Observation:
    """The published batches by branch, oldest first. `misread` has the commands that did nothing."""

    def __init__(self, desk: PullRequestContext, batches: Sequence[Batch]) -> None:
        self._desk = desk
        self.batches = {batch.branch: batch for batch in batches}
        self.pulls: dict[str, PullRequest] = {}
        self.misread: list[CommentCommand] = []

    def recover(self, search_all: bool) -> int:
        """Adds the memory pull requests that the ledger lacks, from the copy in their bodies. Returns how many."""
        known = len(self.batches)
        pulls = self._desk.pulls.latest(None if search_all else _SEARCHED)
        for pull in sorted(pulls, key=lambda each: each.number):
            batch = markers.recorded_batch(pull.body)
            if batch is None or batch.branch != pull.branch or pull.branch in self.batches:
                continue
            if self._desk.is_trusted(pull.author):
                self.batches[pull.branch] = batch.but(pull_number=pull.number, announced=get_args(Audience))
                self.pulls[pull.branch] = pull
        if len(self.batches) > known:
            self.batches = dict(sorted(self.batches.items(), key=lambda pair: pair[1].created))
        return len(self.batches) - known

    def update(self) -> None:
        self._find_pulls()
        addressed: dict[str, list[CommentCommand]] = {branch: [] for branch in self.batches}
        batches = list(self.batches.values())
        found = [each for pull in self.pulls.values() for each in new_commands(self._desk, pull, batches)]
        for command in sorted(found, key=lambda each: each.at):
            batch = addressee(command, batches)
            if batch and not any(p.id == command.proposal and p.was_merged for p in batch.proposals):
                addressed[batch.branch].append(command)
            else:
                self.misread.append(command)
        for branch, commands in addressed.items():
            if pull := self.pulls.get(branch):
                self.follow(branch, pull, commands)
            else:
                self._obey(branch, commands)
        were_open = {each.pull_number for each in batches if not each.end}
        for number in {each.pull for each in self.misread} & were_open:
            self._desk.warn(f"A /memorybot comment on pull request {number} did nothing. {USAGE}")

    def _obey(self, branch: str, commands: Iterable[CommentCommand]) -> None:
        self.batches[branch] = reduce(obey, commands, self.batches[branch])

    def _find_pulls(self) -> None:
        batches = list(self.batches.values())
        due = [each for each in batches if not each.end or each in batches[-_ALWAYS_READ:]]
        if len(due) < len(batches):
            numbers = {(each.branch, each.pull_number) for each in batches}
            since = min(max(each.at for each in _decisions(batches)), self._desk.now) - _MARGIN
            lately = self._desk.pulls.latest(_LISTED, since)
            changed = {each.branch for each in lately if (each.branch, each.number) in numbers}
            due = [each for each in batches if each in due or each.branch in changed]
        for batch in due:
            if pull := self.pulls.get(batch.branch) or self._desk.pulls.find(batch.branch, batch.pull_number):
                self.pulls[batch.branch] = pull
                self.batches[batch.branch] = batch.but(pull_number=pull.number, pull_url=pull.url)
            elif batch.pull_number and not batch.end:  # It was deleted, or the repository has moved.
                self.finish(batch, "replaced", self._desk.now)

    def follow(self, branch: str, pull: PullRequest, commands: Sequence[CommentCommand] = ()) -> None:
        """Brings one batch up to date. Commands from after its end have no bearing on how it ended."""
        self.pulls[branch] = pull
        batch = self.batches[branch]
        if batch.end and batch.end != "merged" and pull.state != "closed":
            batch = _reopened(batch, pull.closed or pull.updated)
        if not batch.end:
            in_time = [each for each in commands if pull.closed is None or each.at <= pull.closed]
            self._take_over(reduce(obey, in_time, batch), pull)
            commands = commands[len(in_time) :]
        self._obey(branch, commands)

    def _take_over(self, batch: Batch, pull: PullRequest) -> None:
        # No clock that is behind may date a decision before its proposal, or before a reopening.
        at = max(pull.closed or self._desk.now, batch.changed or batch.created)
        self.batches[batch.branch] = batch = with_ticks(batch, pull, at)
        if pull.state == "merged":
            self.finish(batch, "merged", at, pull)
        elif pull.state == "closed":
            # A stranger who opened it can close it, which is no decision of the team's.
            is_teams = self._desk.is_trusted(pull.author)
            self.finish(batch, markers.closed_as(pull.body) if is_teams else "replaced", at, pull)

    def finish(self, batch: Batch, end: End, at: datetime, pull: PullRequest | None = None) -> None:
        if batch.undoes:
            if original := self.batches.get(batch.undoes):
                self.batches[batch.undoes] = after_undoing(self._desk, original, batch, pull, at)
        elif pull and end == "merged":
            batch, slipped = judge_merge(self._desk, batch, pull, at)
            if undo := undoing(self._desk, batch, slipped):
                self.batches.setdefault(undo.branch, undo)
        elif end != "replaced":
            batch = judge_close(self._desk, batch, "expired" if end == "expired" else "rejected", at)
        self.batches[batch.branch] = batch.but(end=end, changed=at)


def _decisions(batches: Iterable[Batch]) -> Iterator[Decision]:
    return (each for batch in batches for proposal in batch.proposals for each in proposal.decisions)


def with_ticks(batch: Batch, pull: PullRequest, at: datetime) -> Batch:
    ticked = markers.boxes(pull.body)

    def outcome(proposal: Proposal) -> Outcome:
        if not proposal.awaits_merge or batch.undoes:
            return proposal.outcome
        return "chosen" if ticked.get(proposal.id) else "open"

    return batch.decided(outcome, at)


def _reopened(batch: Batch, at: datetime) -> Batch:
    """Undoes what closing decided, and nothing that a person said."""
    # Later than the close, since the ledger takes two like events of one time for the same.
    at = max(at, (batch.changed or at) + timedelta.resolution)

    def outcome(proposal: Proposal) -> Outcome:
        last = proposal.decisions[-1]
        by_closing = last.outcome in ("rejected", "expired") and last.at == batch.changed and not last.command
        return "open" if by_closing or last.outcome == "reopened" else last.outcome

    return batch.decided(outcome, at).but(end=None, changed=at)
