"""Keeps a rule that the team has removed from coming back as a lesson."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from memorybot.distill.engine import Comparison, Engine
from memorybot.knowledge.index import shortlist
from memorybot.knowledge.markdown import texts_in
from memorybot.pipeline.job import Job
from memorybot.propose.screen import Eligible, seen_twice
from memorybot.records import Batch, Dropped, Passage, Proposal
from memorybot.store.standing import standing
from memorybot.wording import same_rule, sentences


def without_retired(
    job: Job, engine: Engine, eligible: Sequence[Eligible], batches: Sequence[Batch]
) -> tuple[list[Eligible], list[Dropped]]:
    """While it stood, the rule covered its lesson. Now only two sightings since its removal bring it back."""
    removed: dict[Passage, datetime] = {
        passage: each.decisions[-1].at
        for each in (offer.proposal for offer in standing(batches))
        if each.kind in ("retire", "resolve") and each.was_merged
        for passage in _removed_by(each)
    }
    if not (removed and eligible):
        return list(eligible), []
    lessons = [each.lesson for each in eligible]
    comparisons = [
        Comparison(lesson, since)
        for lesson, near in zip(
            lessons, shortlist(removed, (each.text for each in lessons), job.embedder), strict=True
        )
        if (since := [each for each in near if not seen_twice(lesson, after=removed[each])])
    ]
    dropped = {}
    for each, verdict in zip(comparisons, engine.compare(comparisons), strict=True):
        same = next((rule for rule in each.passages if same_rule(each.lesson.text, rule.text)), None)
        if rule := same or (verdict.passage if verdict and verdict.relation == "covered" else None):
            detail = f"the team removed it from {rule.file} on {removed[rule]:%Y-%m-%d}"
            dropped[each.lesson.id] = Dropped(lesson=each.lesson, why="rejected", detail=detail)
        elif verdict is None:
            detail = "the model has not compared it with the rules that were removed"
            dropped[each.lesson.id] = Dropped(lesson=each.lesson, why="waiting", detail=detail)
    return [each for each in eligible if each.lesson.id not in dropped], list(dropped.values())


def _removed_by(proposal: Proposal) -> Iterator[Passage]:
    kept = {each for edit in proposal.edits for text in texts_in(edit.new) for each in sentences(text)}
    for edit in proposal.edits:
        for text in texts_in(edit.old):
            if gone := [each for each in sentences(text) if each not in kept]:
                yield Passage(file=edit.file, line=0, heading=edit.heading, text=" ".join(gone))
