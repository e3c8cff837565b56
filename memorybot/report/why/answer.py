"""What `why` answers with. The fields are the keys of its JSON."""

from datetime import datetime
from typing import Literal

from memorybot.records import LinkBasis, ProposalKind, Record

# Beside stored links: the session opened the commit's pull request, or had just edited its files.
WhyLink = LinkBasis | Literal["pull", "files"]
# The last three are met on a memory branch that was not merged.
RuleOutcome = Literal["accepted", "edited", "pending", "rejected", "expired"]


class WhyPull(Record):
    """A pull request. Without GitHub, little more than its `number` is known."""

    number: int
    url: str | None = None
    title: str | None = None
    body: str | None = None
    merged_by: str | None = None
    merged_at: datetime | None = None


class WhyExchange(Record):
    """One exchange of a linked session. `asked` stands on `line` of its transcript.

    If the work began on a mere go-ahead, that is `agreed`, and `offered` is what it answered.
    If it began on an approved plan, that is `offered`, and what was asked may not be known.
    `linked_as` is the commit as the session knew it, if it has been rewritten since.
    `edited` is whether the session shows this exchange changing the file.
    """

    session_id: str
    agent: str
    shared: bool
    link: WhyLink
    linked_as: str | None
    edited: bool
    line: int
    at: datetime
    asked: str | None
    offered: str | None
    agreed: str | None
    concluded: str | None


class WhyQuote(Record):
    quote: str
    source: str
    at: datetime


class WhyRule(Record):
    """A proposal that wrote the line. `text` is as it was proposed, and `seen` counts its evidence."""

    id: str
    kind: ProposalKind
    text: str
    reason: str
    engine: str
    seen: str | None
    facts: tuple[str, ...]
    evidence: tuple[WhyQuote, ...]
    outcome: RuleOutcome
    accepted_by: str | None
    accepted_at: datetime | None
    url: str | None


class WhyChange(Record):
    """A commit, with what lies behind it. `file` is the name that the file had then."""

    sha: str
    author: str
    at: datetime
    message: str
    file: str
    pull: WhyPull | None
    exchanges: tuple[WhyExchange, ...]
    proposals: tuple[WhyRule, ...]


class WhyAnswer(Record):
    """The whole answer. `notes` say what could not be known, and how to learn it."""

    file: str
    line: int | None
    text: str | None
    commits: tuple[WhyChange, ...]
    notes: tuple[str, ...]
