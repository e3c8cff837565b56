"""Rebuilds the exchanges of a session, from its archived events or from its shared digest."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest

from memorybot.records import Digest, Event, Turn
from memorybot.report.exchanges import CALLS, is_prompt, split_timeline
from memorybot.shell import is_in_checkout
from memorybot.wording import terms

# What people say to keep an agent going, which tells nothing of the work.
_GO_AHEAD = terms(
    """yes yeah yep yup y ok okay k sure fine good great nice cool perfect right correct agreed lgtm thanks thank
    go ahead on continue proceed resume carry keep going next try retry sounds looks like lets but both them one two
    first second option a b c 1 2 3 4 5 fix fixes apply implement address change changes update plan that done
    comit commit push merge rebase main master pr branch up out everything work works way
    approach suggestion suggested recommended"""
)
_LONGEST_GO_AHEAD = 200
_SUMMARY_LENGTH = 160
# Claude Code logs a failed request as a message of the agent's.
_OUTAGE = "API Error: "
_TRANSCRIPT = re.compile(r"[/\\]([0-9a-f-]{36})\.jsonl")
_LAST_CALL = re.compile(r"(?:^| )\[(?!\.\.\.\])[^\[]*(?:\[\.\.\.\][^\[]*)?\]\Z")


@dataclass
class LinkedExchange:
    """An exchange of a linked session. It may open with an approved `plan` and no request, or with neither.

    `edits` are files with the time of each change. A digest shows some only to have been changed `nearby`.
    """

    session: str
    line: int
    at: datetime
    asked: str = ""
    plan: str = ""
    said: list[str] = field(default_factory=list)
    commands: list[tuple[datetime, str]] = field(default_factory=list)
    edits: list[tuple[datetime, str]] = field(default_factory=list)
    nearby: list[str] = field(default_factory=list)

    @property
    def is_go_ahead(self) -> bool:
        return 0 < len(self.asked) < _LONGEST_GO_AHEAD and terms(self.asked) <= _GO_AHEAD

    @property
    def conclusion(self) -> str | None:
        """The agent's last long message, or else its last. The very last is often only "Pushed."."""
        said = [message for message in self.said if not message.startswith(_OUTAGE)]
        summaries = [message for message in said if len(message) >= _SUMMARY_LENGTH]
        return (summaries or said)[-1] if said else None


def from_archive(
    timeline: Iterable[tuple[Event, str]], subagents: Container[str] = ()
) -> list[LinkedExchange]:
    """Return the exchanges of (event, session) pairs. A subagent's calls join the exchange that it ran in."""
    kept = [
        (event, session) for event, session in timeline if session not in subagents or event.kind in CALLS
    ]
    kept.sort(key=lambda pair: pair[0].at)
    groups = split_timeline(kept, opens=lambda event: is_prompt(event) or event.is_plan)
    return [_exchange(session, events) for session, events in groups]


def _exchange(session: str, events: Sequence[Event]) -> LinkedExchange:
    first = events[0]
    return LinkedExchange(
        session,
        first.line,
        first.at,
        asked=first.text if is_prompt(first) else "",
        plan=first.text.partition("\n")[2].strip() if first.is_plan else "",
        said=[event.text for event in events if event.kind == "agent" and not event.is_plan],
        commands=[(event.at, event.text) for event in events if event.kind == "command"],
        edits=[(event.at, file) for event in events if not event.failed for file in event.files],
    )


def planned_in(plan: str) -> str | None:
    """Return the session that a plan was made in. Claude Code ends a plan with the path of its transcript."""
    match = _TRANSCRIPT.search(plan)
    return match[1] if match else None


def request_for_plan(planning: Sequence[LinkedExchange]) -> LinkedExchange | None:
    """Return the first request after the planning session's last edit in the repository."""
    request = None
    for exchange in reversed(planning):
        if any(is_in_checkout(file) for _, file in exchange.edits):
            break
        if exchange.asked and not exchange.is_go_ahead:
            request = exchange
    return request


def from_digests(family: Sequence[Digest]) -> list[LinkedExchange]:
    """Return the exchanges of shared digests.

    A turn lists the files that were changed just before or after it, so one that two turns list lies between them.
    """
    exchanges = []
    for digest in family:
        earlier: set[str] = set()
        if opening := _opening(digest):
            exchanges.append(opening)
            earlier = {file for _, file in opening.edits}
        for turn, following in zip_longest(digest.turns, digest.turns[1:]):
            here = set(turn.setting.files)
            after = set(following.setting.files) if following else here - earlier
            edited = (here & after).union(*(step.after for step in turn.steps))
            exchange = LinkedExchange(
                digest.session, turn.line, turn.at, turn.text, said=_said_before(following)
            )
            exchange.commands = [(step.at, step.text) for step in turn.steps]
            exchange.edits = [(turn.at, file) for file in sorted(edited)]
            exchange.nearby = sorted(here | after)
            exchanges.append(exchange)
            earlier = edited
    return sorted(exchanges, key=lambda exchange: exchange.at)


def _opening(digest: Digest) -> LinkedExchange | None:
    """Return the work that was done before the first turn, as on a plan."""
    first = digest.turns[0] if digest.turns else None
    at = first.at if first else min((commit.at for commit in digest.commits), default=None)
    if at is None or (first and not first.before):
        return None
    later = {file for turn in digest.turns[1:] for file in turn.setting.files}
    own = set(first.setting.files if first else ())
    edits = [(at, file) for file in digest.files if file not in later or file in own]
    return LinkedExchange(digest.session, 1, at, said=_said_before(first), edits=edits)


def _said_before(turn: Turn | None) -> list[str]:
    said = _LAST_CALL.sub("", turn.before) if turn else ""
    return [said] if said else []
