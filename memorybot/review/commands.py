"""`/memorybot` comments from people with write access."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from memorybot.github.pulls import Comment, PullRequest
from memorybot.knowledge.markdown import Document
from memorybot.records import Batch, Decision, Outcome, Proposal
from memorybot.redact import excerpt
from memorybot.review.desk import Desk

USAGE = "Write `/memorybot reject ID reason`, `/memorybot later ID` or `/memorybot reopen ID`."

_START = re.compile(r"^ {0,3}/memorybot\b(.*)", re.IGNORECASE | re.MULTILINE)
_FORM = re.compile(r"\s+(reject|later|reopen)\s+`?([0-9a-f]{4,})\b`?[\s:,.-]*(.*)", re.IGNORECASE)
_REASON_LENGTH = 300


@dataclass(frozen=True)
class Command:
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


def new_commands(desk: Desk, pull: PullRequest, batches: Sequence[Batch]) -> Iterator[Command]:
    obeyed = {each.command for batch in batches for p in batch.proposals for each in p.decisions}
    has_ended = any(batch.branch == pull.branch and batch.end for batch in batches)
    for comment in desk.pulls.comments(pull, reviews_too=not has_ended):
        found = [each for each in _parse(comment, pull) if each.key not in obeyed]
        if found and not comment.author.is_bot and desk.github.may_write(comment.author.login):
            yield from found


def _parse(comment: Comment, pull: PullRequest) -> Iterator[Command]:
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
        yield Command(comment.id, f"/memorybot{rest}", verb, proposal, reason, comment.at, pull.number)


def addressee(command: Command, batches: Sequence[Batch]) -> Batch | None:
    """The batch that had last offered the proposal when the comment was written."""
    holding = [
        batch
        for batch in batches
        if not batch.undoes
        and any(each.id == command.proposal for each in batch.proposals)
        and (batch.created <= command.at or batch.pull_number == command.pull)
    ]
    return holding[-1] if holding else None


def obey(batch: Batch, command: Command) -> Batch:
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
