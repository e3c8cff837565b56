"""What may not appear in a public repository until a person has read it. A rule can be nearly a quote."""

from collections.abc import Sequence
from dataclasses import replace

from memorybot.propose.screen import Candidate, rule_of
from memorybot.records import Batch, Lesson, Proposal
from memorybot.store.standing import standing

# Cleanups that are always drawn from what someone said, even if the quotes have since expired.
_FROM_SESSIONS = ("decision", "retire")


def by_privacy(candidates: Sequence[Candidate], batches: Sequence[Batch]) -> list[list[Candidate]]:
    """The public ones, and the private. One that a pull request supports too takes its wording from there."""
    published = {(each.id, rule_of(each)) for each in _published(batches)}
    public: list[Candidate] = []
    private: list[Candidate] = []
    for candidate in candidates:
        lesson = _in_public_words(candidate.lesson)
        is_private = _is_private(lesson) and (lesson.id, lesson.text) not in published
        (private if is_private else public).append(replace(candidate, lesson=lesson))
    return [public, private]


def unreleased(proposals: Sequence[Proposal], batches: Sequence[Batch]) -> list[Proposal]:
    """Those in private words, unless an earlier pull request has shown the same words."""
    published = {_shown(each) for each in _published(batches)}
    return [
        each
        for each in proposals
        if (_is_private(each.lesson) or (each.kind in _FROM_SESSIONS and not each.lesson.quotes))
        and _shown(each) not in published
    ]


def _published(batches: Sequence[Batch]) -> list[Proposal]:
    return [each.proposal for each in standing(batches) if each.batch.is_published]


def _shown(proposal: Proposal) -> tuple[str, str, str]:
    return proposal.id, proposal.edit.new, proposal.edit.template


def _in_public_words(lesson: Lesson) -> Lesson:
    return lesson.worded_from(each for each in lesson.quotes if not each.origin.private) or lesson


def _is_private(lesson: Lesson) -> bool:
    if not lesson.quotes:
        return not (lesson.recalled or lesson.facts)
    if any(each.rule and not each.origin.private for each in lesson.quotes):
        return _in_public_words(lesson) != lesson
    return any(each.origin.private for each in lesson.quotes)
