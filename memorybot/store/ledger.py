"""The team's record of published proposals and decisions: one file of events in a ref, only ever added to."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository, remote
from memorybot.records import (
    BRANCH_FORM,
    Audience,
    Base,
    Batch,
    Decision,
    Edit,
    End,
    Lesson,
    Load,
    Outcome,
    Procedure,
    Proposal,
    ProposalKind,
    Record,
    Tally,
)
from memorybot.store.times import check_times, times_in
from memorybot.tally import tally
from memorybot.text import count, fingerprint

# The newest that can be read. An event has the oldest that can hold it, so that older versions go on if they can.
FORMAT = 5

ID_FORM = r"^[0-9a-f]{4,64}$"
_Id = Annotated[str, Field(pattern=ID_FORM)]
# The `command` of an event that repeats a proposal's last decision, to say that its session was forgotten.
# A new type of event would stop a weekly job that has not been upgraded.
_FORGET = "forget"


class _Event(Record):
    format: int = 1
    # Any writer can add to the ledger, and must not be able to aim memorybot's pushes at another branch.
    branch: str = Field(pattern=BRANCH_FORM)

    @property
    def id(self) -> str:
        """The same for two runs that record the same fact."""
        return fingerprint(self.model_dump_json(exclude={"format", "reason", "wording"}))


class EvidenceCounts(Tally):
    last: AwareDatetime


class LedgerProposal(Record):
    id: _Id
    edit: Edit
    reason: str
    engine: str
    seen: EvidenceCounts
    kind: ProposalKind = "rule"
    room: tuple[Edit, ...] = ()
    load: Load | None = None
    procedure: Procedure | None = None
    summary: str = ""
    keys: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    sessions: tuple[str, ...] | None = None


class Proposed(_Event):
    type: Literal["proposed"] = "proposed"
    at: AwareDatetime
    base_commit: _Id
    base_branch: str = Field(pattern=r"^[^\s\-][^\s:]*$")
    undoes: str | None = None
    proposals: tuple[LedgerProposal, ...] = Field(min_length=1)

    @property
    def id(self) -> str:
        return fingerprint(self.type, self.branch)


class Opened(_Event):
    type: Literal["opened"] = "opened"
    number: int
    url: str


class Announced(_Event):
    type: Literal["announced"] = "announced"
    to: Audience


class Decided(_Event):
    type: Literal["decided"] = "decided"
    proposal: _Id
    outcome: Outcome
    at: AwareDatetime
    command: str = ""
    reason: str = ""
    wording: str = ""


class Ended(_Event):
    """With no `end`, the pull request was reopened."""

    type: Literal["ended"] = "ended"
    end: End | None
    at: AwareDatetime


Event = Proposed | Opened | Announced | Decided | Ended
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def proposed(batch: Batch) -> Proposed:
    offers = (
        LedgerProposal(
            id=each.id,
            edit=each.edit,
            reason=each.reason,
            engine=each.lesson.engine,
            seen=_to_the_day(tally(each.lesson)),
            kind=each.kind,
            room=each.room,
            load=each.load,
            procedure=_shown_procedure(each),
            summary=each.text if each.is_cleanup else "",
            keys=each.keys,
            facts=each.lesson.facts,
            sessions=each.sessions,
        )
        for each in batch.proposals
    )
    return Proposed(
        format=max(map(_format, batch.proposals), default=1),
        branch=batch.branch,
        at=batch.created,
        base_commit=batch.base.commit,
        base_branch=batch.base.branch or "HEAD",
        undoes=batch.undoes,
        proposals=tuple(offers),
    )


def _format(proposal: Proposal) -> int:
    """A version that knows only format 1 would build part of a 2, and any would skip a kind that it does not know."""
    if proposal.edit.after:
        return 5
    if proposal.kind == "decision":
        return 4
    if proposal.is_cleanup:
        return 3
    return 2 if proposal.room or proposal.edit.template or proposal.edit.verbatim else 1


def _shown_procedure(proposal: Proposal) -> Procedure | None:
    """With it, a skill that was put off can return as a skill."""
    procedure = proposal.lesson.procedure
    is_shown = procedure and all(step in proposal.edit.template for step in procedure.steps)
    return procedure if is_shown else None


def _to_the_day(seen: Tally) -> EvidenceCounts:
    """The hour at which someone worked is not the ledger's business."""
    day = seen.last.replace(hour=0, minute=0, second=0, microsecond=0)
    return EvidenceCounts.model_validate(seen.model_dump() | {"last": day})


def events_of(batch: Batch) -> Iterator[Event]:
    branch = batch.branch
    yield proposed(batch)
    if batch.pull_number and batch.pull_url:
        yield Opened(branch=branch, number=batch.pull_number, url=batch.pull_url)
    for audience in batch.announced:
        yield Announced(branch=branch, to=audience)
    if batch.changed and not batch.end:
        yield Ended(branch=branch, end=None, at=batch.changed)
    for proposal in batch.proposals:
        for decision in proposal.decisions[1:]:
            yield Decided(branch=branch, proposal=proposal.id, **decision.model_dump())
        if proposal.is_forgotten and not proposal.was_merged:
            mark = proposal.decisions[-1].but(command=_FORGET)
            yield Decided(branch=branch, proposal=proposal.id, **mark.model_dump())
    if batch.changed and batch.end:
        yield Ended(branch=branch, end=batch.end, at=batch.changed)


def batch_of(event: Proposed) -> Batch:
    proposals = (
        Proposal(
            lesson=Lesson(
                id=each.id,
                text=each.summary or each.edit.new,
                confidence=0,
                engine=each.engine,
                quotes=(),
                recalled=Tally.model_validate(each.seen.model_dump()),
                file=each.edit.file,
                kind="skill"
                if each.procedure
                else each.kind
                if each.kind in ("command", "pointer")
                else "rule",
                procedure=each.procedure,
                facts=each.facts,
            ),
            edit=each.edit,
            reason=each.reason,
            decisions=(Decision(outcome="open", at=event.at),),
            kind=each.kind,
            room=each.room,
            load=each.load,
            keys=each.keys,
            sessions=each.sessions,
        )
        for each in event.proposals
    )
    return Batch(
        branch=event.branch,
        base=Base(commit=event.base_commit, branch=event.base_branch),
        created=event.at,
        proposals=tuple(proposals),
        in_ledger=True,
        undoes=event.undoes,
    )


def batches_of(events: Iterable[Event]) -> list[Batch]:
    batches: dict[str, Batch] = {}
    for event in events:
        if isinstance(event, Proposed):
            batches.setdefault(event.branch, batch_of(event))
        elif event.branch in batches:
            batches[event.branch] = _after(batches[event.branch], event)
    return list(batches.values())


def _after(batch: Batch, event: Opened | Announced | Decided | Ended) -> Batch:
    """A slow run may record what it saw before a merge or a close, which must not undo that."""
    if isinstance(event, Opened):
        return batch.but(pull_number=event.number, pull_url=event.url)
    if isinstance(event, Announced):
        return batch.but(announced=(*batch.announced, event.to))
    if isinstance(event, Ended):
        return batch if batch.end == "merged" else batch.but(end=event.end, changed=event.at)
    if batch.end and event.outcome in ("open", "chosen"):
        return batch
    decision = Decision.model_validate(event.model_dump())

    def changed(proposal: Proposal) -> Proposal:
        if proposal.id != event.proposal or proposal.was_merged:
            return proposal
        return proposal.forgotten(event.at) if event.command == _FORGET else proposal.then(decision)

    return batch.but(proposals=tuple(map(changed, batch.proposals)))


REF = "refs/memorybot/ledger"

_FILE = "events.jsonl"
_ATTEMPTS = 6


class Ledger:
    """As last fetched, until `fetch` is called."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._load(remote.fetched(repository, REF))

    @property
    def exists(self) -> bool:
        return self._tip is not None

    @property
    def warnings(self) -> list[str]:
        return [f"Skipped {count(self._damaged, 'damaged line')} of {REF}."] if self._damaged else []

    def fetch(self) -> None:
        self._load(remote.fetch(self._repository, REF))

    def batches(self) -> list[Batch]:
        """Oldest first."""
        return batches_of(self._events.values())

    def record(self, batches: Iterable[Batch]) -> None:
        self._add([event for batch in batches for event in events_of(batch)], lambda: True)

    def claim(self, batch: Batch) -> bool:
        """Records a new batch, unless another is open. Of two runs at once, only one push is taken."""
        return self._add(
            list(events_of(batch)),
            lambda: all(each.end or each.branch == batch.branch for each in self.batches()),
        )

    def restore(self) -> None:
        """Adds back the events that its own history once held."""
        if self._tip is None:
            return
        options = (
            "--reverse",
            "--format=",
            "--patch",
            "--text",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
        )
        changes = self._repository.run("log", *options, "--no-show-signature", self._tip, "--").split("\n")
        removed = (os.fsencode(line[1:]) for line in changes if line.startswith("-{"))
        self._add([event for _, event in filter(None, map(_parsed, removed))], lambda: True)

    def _load(self, tip: str | None) -> None:
        # First, so that a failure changes nothing.
        content = remote.read_fetched(self._repository, REF, tip, _FILE) if tip else b""
        self._tip = tip
        self._events: dict[str, Event] = {}
        self._damaged = 0
        for line in filter(bytes.strip, content.split(b"\n")):
            if parsed := _parsed(line):
                self._events.setdefault(*parsed)
            else:
                self._damaged += 1

    def _add(self, events: list[Event], is_allowed: Callable[[], bool]) -> bool:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if not is_allowed():
                return False
            new = {event.id: event for event in events if event.id not in self._events}
            if self.exists and not new:
                break
            commit = self._commit(new.values())
            try:
                remote.push_ref(self._repository, commit, REF)
            except GitError as error:
                self._load(remote.after_failed_push(self._repository, REF, self._tip, error))
                if not attempts_left:
                    raise
            else:
                self._load(commit)
                break
        return True

    def _commit(self, events: Iterable[Event]) -> str:
        rows = [json.dumps({"id": event.id} | event.model_dump(mode="json")).encode() for event in events]
        lines = b"".join(row + b"\n" for row in rows)
        message = f"Record {count(len(rows), 'event')}\n\n[skip ci]\n"
        return self._repository.append_lines(self._tip, _FILE, lines, message, datetime.now(UTC))


def _parsed(line: bytes) -> tuple[str, Event] | None:
    """With its id. None if it is damaged."""
    try:
        row = json.loads(line)
        if row["format"] > FORMAT:
            raise MemorybotError(
                f"{REF} was written by a newer memorybot.",
                "Upgrade memorybot; for the workflow, run `memorybot init` with the newer one.",
            )
        event = EVENT.validate_json(line)  # Unlike `json`, it refuses text that cannot be stored.
        check_times(times_in(event))
        return str(row["id"]), event
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
