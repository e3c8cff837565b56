"""Which lessons have earned a reviewer's attention, by their evidence and by past decisions."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from memorybot.propose.rank import strength
from memorybot.records import WINDOW, Batch, Dropped, DropReason, Lesson, Origin, Proposal, Quote
from memorybot.store.memory import Offered, by_key, standing
from memorybot.text import fingerprint
from memorybot.wording import (
    Neighbours,
    added_sentences,
    opposite_rules,
    rule_words,
    same_rule,
    same_words,
    topics,
    without_reason,
    wording,
)


class Opposites:
    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self._lessons = lessons
        self._by_topic: dict[tuple[str, ...], list[int]] = {}
        for number, lesson in enumerate(lessons):
            for topic in topics(lesson.text):
                self._by_topic.setdefault(topic, []).append(number)
        self._declared = {number for number, each in enumerate(lessons) if each.opposes}

    def of(self, lesson: Lesson) -> list[Lesson]:
        near = sorted(self._declared.union(*(self._by_topic.get(topic, ()) for topic in topics(lesson.text))))
        others = self._lessons if lesson.opposes else (self._lessons[number] for number in near)
        return [other for other in others if _conflict(lesson, other)]


def reversal(lesson: Lesson, opposites: Sequence[Lesson]) -> Lesson | None:
    """An opposite that was said later. An agent's claim cannot reverse what a person said."""
    later = (other for other in opposites if other.last_seen > lesson.last_seen)
    return next((other for other in later if other.is_from_person or not lesson.is_from_person), None)


def overruled(lesson: Lesson, newer: Lesson) -> Dropped:
    if _objections(lesson, newer):
        return Dropped(lesson=lesson, why="disputed", detail=f"someone else has said since: {newer.text}")
    return Dropped(lesson=lesson, why="superseded", detail=f"said since: {newer.text}")


def with_objections(lesson: Lesson, opposites: Sequence[Lesson]) -> Lesson:
    against = (quote for other in opposites for quote in _objections(other, lesson))
    return lesson.but(objections=tuple(against))


def _conflict(one: Lesson, other: Lesson) -> bool:
    if one.id == other.id or {one.kind, other.kind} != {"rule"}:
        return False
    return one.id in other.opposes or other.id in one.opposes or opposite_rules(one.text, other.text)


def _objections(older: Lesson, newer: Lesson) -> list[Quote]:
    """The words of people who have not come round. A login and a Slack id may be one person."""
    people = {quote.origin.person for quote in newer.quotes if quote.origin.speaker == "human"} - {""}
    spaces = {person.partition(":")[0] for person in people}
    return [
        quote
        for quote in older.quotes
        if quote.origin.speaker == "human"
        and quote.origin.person not in people
        and quote.origin.person.partition(":")[0] in spaces
        and newer.last_seen - quote.origin.at <= WINDOW
    ]


# Closing a pull request and opening its twin in the same minute would only be noise.
_REST = timedelta(days=1)
_DRESSING = re.compile(r"^\*\*[^*]+\*\*:? |IMPORTANT: | \(see `[^`]+`\)")


@dataclass(frozen=True)
class Eligible:
    """`remark` is for the reviewer, such as why a lesson is back. One that `returns` was owed its place."""

    lesson: Lesson
    remark: str = ""
    returns: bool = False
    earlier: Proposal | None = None


def without_abandoned(
    lessons: Sequence[Lesson], is_abandoned: Callable[[Origin], bool]
) -> tuple[list[Lesson], list[Dropped]]:
    """What was only inferred from work that was given up or reverted is no evidence."""
    kept, dropped = [], []
    for lesson in lessons:
        quotes = tuple(each for each in lesson.quotes if each.is_instruction or not is_abandoned(each.origin))
        rest = lesson.but(quotes=quotes)
        if rest == lesson or _is_founded(rest):
            kept.append(rest)
        else:
            detail = "it was inferred from work that was closed unmerged, or reverted"
            dropped.append(Dropped(lesson=lesson, why="abandoned", detail=detail))
    return kept, dropped


def screen(
    lessons: Sequence[Lesson], batches: Sequence[Batch], fresh: Collection[str], now: datetime
) -> tuple[list[Eligible], list[Dropped]]:
    """The eligible lessons, strongest first, and the rest. `fresh` are the ids that gained evidence in this run.

    A lesson with no quotes is here only for what the ledger says of it, so it is never reported as dropped.
    """
    offers = standing(batches)
    record = _Record(offers)
    past = {lesson.id: record.of(lesson) for lesson in lessons}
    results = [_screen(lesson, past[lesson.id], lesson.id in fresh, now) for lesson in lessons]
    dropped = [each for each in results if isinstance(each, Dropped) and each.lesson.quotes]
    founded = [each for each in lessons if _is_founded(each) and not _has_lost_a_dispute(past[each.id])]
    opposites = Opposites(founded)
    offered = [lesson for lesson in lessons if past[lesson.id] and past[lesson.id][-1].is_open]
    for lesson in offered:
        if newer := reversal(lesson, opposites.of(lesson)):
            detail = f"still on the branch, so reject {lesson.id}; said since: {newer.text}"
            dropped.append(overruled(lesson, newer).but(detail=detail))
    eligible = []
    for item in (each for each in results if isinstance(each, Eligible)):
        against = opposites.of(item.lesson)
        if newer := reversal(item.lesson, against):
            dropped.append(overruled(item.lesson, newer))
        else:
            earlier = (each.proposal for each in reversed(offers) if each.proposal.id == item.lesson.id)
            lesson = with_objections(item.lesson, against)
            eligible.append(replace(item, lesson=lesson, earlier=next(earlier, None)))
    # Two wordings of one earlier proposal now share its id.
    strongest: dict[str, Eligible] = {}
    for item in sorted(eligible, key=lambda each: (each.returns, strength(each.lesson)), reverse=True):
        kept = strongest.setdefault(item.lesson.id, item).lesson
        if item.lesson.quotes and not same_words(kept.text, item.lesson.text):
            detail = f"it is taken for another wording of: {kept.text}"
            dropped.append(Dropped(lesson=item.lesson, why="superseded", detail=detail))
    return list(strongest.values()), dropped


def without_models_work(
    eligible: Sequence[Eligible], batches: Sequence[Batch]
) -> tuple[list[Eligible], list[Dropped]]:
    """Leave out, for a run with no model, a model's unedited drafts and the messages that it has worded."""
    worded = {
        quote.origin.id: offer.proposal
        for offer in standing(batches)
        for quote in offer.proposal.lesson.quotes
        if offer.proposal.lesson.engine == "model"
    }

    def left_out(lesson: Lesson) -> Dropped | None:
        if lesson.engine == "model" and not lesson.is_as_typed:
            return Dropped(lesson=lesson, why="waiting", detail="a model drafted it, and has yet to word it")
        if lesson.quotes and all(quote.origin.id in worded for quote in lesson.quotes):
            proposal = worded[lesson.quotes[-1].origin.id]
            why: DropReason = "rejected" if proposal.outcome == "rejected" else "covered"
            return Dropped(lesson=lesson, why=why, detail=f"a model worded that message, as {proposal.id}")
        return None

    results = [(None if item.earlier else left_out(item.lesson)) or item for item in eligible]
    return (
        [item for item in results if isinstance(item, Eligible)],
        [item for item in results if isinstance(item, Dropped)],
    )


def still_due(proposals: Sequence[Proposal], batches: Sequence[Batch], now: datetime) -> list[Proposal]:
    """Of proposals that were screened in another clone, those that the decisions known here allow too."""
    record = _Record(standing(batches))
    return [
        each
        for each in proposals
        if all(isinstance(offered_again(each.lesson, past, now), Eligible) for past in record.pasts(each))
    ]


def refused_by_team(batch: Batch, batches: Sequence[Batch]) -> list[str]:
    """A branch may have been made before this clone knew of a pull request's rejections."""
    record = _Record(standing([each for each in batches if each.is_published]))

    def is_refused(proposal: Proposal) -> bool:
        return any(
            last.outcome == "rejected" and not seen_twice(proposal.lesson, after=last.decisions[-1].at)
            for last in (past[-1].proposal for past in record.pasts(proposal))
        )

    return [each.id for each in batch.live if each.outcome == "open" and is_refused(each)]


class _Record:
    """Every lesson that has been put to people."""

    def __init__(self, offers: Sequence[Offered]) -> None:
        self._faults = by_key(offers)
        self._offers = [each for each in offers if not each.proposal.is_cleanup]
        self._rules = [rule_of(each.proposal) for each in self._offers]
        self._neighbours = Neighbours(self._rules)
        self._has_hashes = any(each.proposal.keys for each in self._offers)
        self._by_name: dict[str, list[int]] = {}
        self._by_words: dict[tuple[str, ...], list[int]] = {}
        for number, each in enumerate(self._offers):
            # A hash ignores the order of words, so two rules can share one.
            is_standing = each.is_open or each.proposal.was_merged
            for name in (each.proposal.id,) if is_standing else each.proposal.names:
                self._by_name.setdefault(name, []).append(number)
            for text in (self._rules[number], each.proposal.lesson.text):
                self._by_words.setdefault(rule_words(text), []).append(number)

    def of(self, lesson: Lesson) -> list[Offered]:
        """Return its offers, to which another clone may have given another id. Only a rejection matches loosely."""
        rejected = (
            number
            for number in self._neighbours.of(lesson.text)
            if self._offers[number].proposal.outcome == "rejected"
            and same_rule(lesson.text, self._rules[number])
        )
        names = (lesson.id, *(wording_hashes(lesson) if self._has_hashes else ()))
        named = (number for name in names for number in self._by_name.get(name, ()))
        same = self._by_words.get(rule_words(lesson.text), ())
        return [self._offers[number] for number in sorted({*named, *same, *rejected})]

    def pasts(self, proposal: Proposal) -> list[list[Offered]]:
        """The earlier offers of its lesson, or of each fault that it mends, where there are any."""
        if proposal.is_cleanup:
            return [self._faults[key] for key in proposal.keys if key in self._faults]
        return [past] if (past := self.of(proposal.lesson)) else []


def wording_hashes(lesson: Lesson) -> set[str]:
    """They recognise a rule that is said again with the same terms, once its words have been erased."""
    texts = {lesson.text, *(text for each in lesson.quotes for text in (each.text, each.rule))}
    read = (wording(without_reason(text)) for text in texts)
    return {
        fingerprint("rule", sorted(each.terms), sorted(set(each.forbidden)), length=16)
        for each in read
        if each.terms
    }


def rule_of(proposal: Proposal) -> str:
    """Without what a revised passage said already, or the file that a pointer names."""
    return _DRESSING.sub("", added_sentences(proposal.edit.old, proposal.edit.new))


def _has_lost_a_dispute(offers: Sequence[Offered]) -> bool:
    return any((each.proposal.kind, each.proposal.outcome) == ("dispute", "rejected") for each in offers[-1:])


def _screen(lesson: Lesson, offers: list[Offered], fresh: bool, now: datetime) -> Eligible | Dropped | None:
    if not offers:
        if _is_founded(lesson):
            return Eligible(lesson)
        return Dropped(lesson=lesson, why="waiting", detail="needs two sightings within 90 days")
    result = offered_again(lesson.but(id=offers[-1].proposal.id), offers, now)
    return None if isinstance(result, Dropped) and result.why == "covered" and not fresh else result


def offered_again(lesson: Lesson, offers: Sequence[Offered], now: datetime) -> Eligible | Dropped | None:
    """Whether what was put to people in these offers may be so once more. None while one is open."""
    if any(each.is_open for each in offers):
        return None
    past, batch = [each.proposal for each in offers], offers[-1].batch
    last = past[-1]
    if last.awaits_merge:
        ticked = "You ticked it in" if last.outcome == "chosen" else "It was in"
        return Eligible(lesson, f"{ticked} the pull request that this one replaces.", returns=True)
    decided = last.decisions[-1].at
    day = f"{decided:%Y-%m-%d}"
    if last.outcome in ("later", "reopened"):
        return Eligible(
            lesson, f"{'Put off' if last.outcome == 'later' else 'Reopened'} on {day}.", returns=True
        )
    if last.outcome == "expired" and sum(proposal.outcome == "expired" for proposal in past) == 1:
        if batch.is_published and now - decided < _REST:
            return Dropped(
                lesson=lesson, why="waiting", detail="it has just expired, and may return next time"
            )
        return Eligible(lesson, f"It expired undecided on {day}, and returns only this once.")
    verb = "accepted" if last.was_merged else last.outcome
    if seen_twice(lesson, after=decided):
        return Eligible(lesson, f"{verb.capitalize()} on {day}, but seen at least twice since.")
    if last.was_merged:
        return Dropped(lesson=lesson, why="covered", detail=f"accepted on {day}")
    return Dropped(lesson=lesson, why="rejected", detail=f"{verb} on {day}")


def _is_founded(lesson: Lesson) -> bool:
    return lesson.explicit or seen_twice(lesson)


def seen_twice(lesson: Lesson, after: datetime | None = None) -> bool:
    origins = (quote.origin for quote in lesson.quotes)
    seen = sorted((each.at, each.counts_as) for each in origins if after is None or each.at > after)
    return any(one != other and then - first <= WINDOW for (first, one), (then, other) in pairwise(seen))
