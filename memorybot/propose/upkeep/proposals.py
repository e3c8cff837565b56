"""Turns upkeep into proposals, as far as past decisions allow, and unless it would copy a secret."""

from collections.abc import Iterable
from datetime import datetime

from memorybot.propose.screen import Eligible
from memorybot.propose.upkeep.memory import Memory, stored
from memorybot.records import Decision, Dropped, DropReason, Edit, Finding, Lesson, Passage, Proposal, Upkeep
from memorybot.redact import needs_redaction, redact
from memorybot.text import fingerprint, one_line

SECRET = "its lines may hold a secret, an address or a home path, which a pull request would repeat"


def proposals_for(
    upkeeps: Iterable[Upkeep], memory: Memory, now: datetime
) -> tuple[list[Proposal], list[Dropped]]:
    """What is owed its place comes first, and the kinds that the team tends to reject last."""
    ranked: list[tuple[tuple[bool, bool], Proposal]] = []
    dropped = []
    for upkeep in upkeeps:
        proposal = as_proposal(upkeep, now)
        memory.follow_lines(upkeep)
        standings = [memory.on_key(key, proposal.lesson) for key in upkeep.keys]
        if None in standings or any(proposal.names & earlier.names for _, earlier in ranked):
            continue
        held = next((each for each in standings if isinstance(each, Dropped)), None)
        if drop := held or _unpublishable(proposal):
            dropped.append(drop)
            continue
        eligible = [each for each in standings if isinstance(each, Eligible)]
        remark = next((each.remark for each in eligible if each.remark), "")
        is_owed = any(each.returns for each in eligible)
        rank = (not is_owed, upkeep.kind in memory.unwelcome)
        ranked.append((rank, proposal.but(reason=f"{proposal.reason} {remark}".strip())))
    return [each for _, each in sorted(ranked, key=lambda each: each[0])], dropped


def as_proposal(upkeep: Upkeep, now: datetime) -> Proposal:
    """Its id comes from its keys alone, so it is the same in every clone, and new once it is regrouped."""
    keys = tuple(sorted(set(map(stored, upkeep.keys))))
    facts = upkeep.facts or (() if upkeep.quotes else (upkeep.reason,))
    lesson = Lesson(
        id=fingerprint(*keys, length=8),
        text=_shown(upkeep.summary),
        confidence=1,
        engine=upkeep.engine,
        quotes=upkeep.quotes,
        facts=tuple(map(_shown, facts)),
    )
    return Proposal(
        lesson=lesson,
        kind=upkeep.kind,
        edit=upkeep.edits[0],
        room=upkeep.edits[1:],
        keys=keys,
        reason=_shown(upkeep.reason),
        decisions=(Decision(outcome="open", at=now),),
    )


def unmended(finding: Finding, why: str) -> Dropped:
    passage = Passage(file=finding.file, line=finding.line, heading="", text=_shown(finding.reference))
    return notice(f"{finding.file}:{finding.line}: {finding.message}", "stale", why).but(passage=passage)


def notice(fault: str, why: DropReason, detail: str) -> Dropped:
    """Of a fault that is left to a person."""
    text = _shown(fault)
    lesson = Lesson(text=text, confidence=1, engine="builtin", quotes=(), facts=(text,))
    return Dropped(lesson=lesson, why=why, detail=detail)


def _shown(text: str) -> str:
    return one_line(redact(text))


def copies_a_secret(edits: Iterable[Edit]) -> bool:
    """An edit holds the team's lines word for word, so it cannot be redacted."""
    copied = (text for each in edits for text in (each.heading, each.old, each.new, each.template))
    # A template keeps its source's line endings, which redaction would change.
    return any(needs_redaction(text.replace("\r\n", "\n").replace("\r", "\n")) for text in copied)


def _unpublishable(proposal: Proposal) -> Dropped | None:
    if copies_a_secret(proposal.edits):
        return Dropped(lesson=proposal.lesson, why="unsafe", detail=SECRET)
    return None
