"""Which lessons come first, by their evidence and by what the team made of earlier proposals."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from memorybot.records import Batch, Lesson, Precedent, Proposal, ProposalKind
from memorybot.store.memory import standing
from memorybot.tally import tally
from memorybot.text import cut_middle, one_line

_RECENT_DECISIONS = 50
_FEWEST_REJECTIONS = 2
_PRECEDENTS = {"rejected": 6, "edited": 4, "accepted": 3}


def strength(lesson: Lesson) -> tuple[bool, int, int, float, datetime]:
    """A second person counts for more than a second session, and so does saying that it is a rule."""
    people = max(tally(lesson).people, 1)
    weight = 2 * people + min(lesson.sightings, 6) + 2 * lesson.explicit
    return lesson.is_from_person, weight, lesson.sightings, lesson.confidence, lesson.last_seen


def unwelcome_kinds(batches: Sequence[Batch]) -> set[ProposalKind]:
    """Those that were lately rejected more than twice as often as they were accepted."""
    decided = _decided(batches)
    rejected = Counter(each.kind for each in decided if not each.was_merged)
    accepted = Counter(each.kind for each in decided if each.was_merged)
    return {kind for kind, n in rejected.items() if n >= _FEWEST_REJECTIONS and n > 2 * accepted[kind]}


def precedents(batches: Sequence[Batch]) -> list[Precedent]:
    """A few of each outcome: the latest, and those with a reason first."""
    past = [
        Precedent(
            rule=one_line(each.edit.new),
            outcome=each.outcome,
            wording=one_line(each.decisions[-1].wording),
            reason=cut_middle(one_line(each.decisions[-1].reason), 200),
        )
        for each in _decided(batches)
        if each.edit.new and not (each.is_cleanup or each.is_forgotten)
    ]
    past.sort(key=lambda each: not each.reason)
    return [
        p for outcome, most in _PRECEDENTS.items() for p in [e for e in past if e.outcome == outcome][:most]
    ]


def _decided(batches: Sequence[Batch]) -> list[Proposal]:
    """Latest first. One that expired says nothing about its worth."""
    proposals = (offer.proposal for offer in standing(batches))
    decided = [each for each in proposals if each.was_merged or each.outcome == "rejected"]
    return sorted(decided, key=lambda each: (each.decisions[-1].at, each.id), reverse=True)[
        :_RECENT_DECISIONS
    ]
