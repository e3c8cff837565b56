"""What may not appear in a public repository until a person has read it. A rule can be nearly a quote."""

from collections.abc import Sequence
from dataclasses import replace

from memorybot.propose.screen import Eligible, rule_of
from memorybot.records import Batch, Lesson, Proposal
from memorybot.store.memory import standing

# Cleanups that are always drawn from what someone said, even if the quotes have since expired.
_FROM_SESSIONS = ("decision", "retire")


def by_privacy(
    eligible: Sequence[Eligible], batches: Sequence[Batch]
) -> tuple[list[Eligible], list[Eligible]]:
    """The public ones, and the private. One that a pull request supports too takes its wording from there."""
    reasons = {(each.id, rule_of(each)): each.reason for each in _published(batches)}
    public: list[Eligible] = []
    private: list[Eligible] = []
    for item in eligible:
        lesson = _in_public_words(item.lesson)
        published_reason = reasons.get((lesson.id, lesson.text))
        if not _is_private(lesson):
            public.append(replace(item, lesson=lesson))
        elif published_reason is None:
            private.append(replace(item, lesson=lesson))
        else:  # Its line has been published, but its reason may be a newer one.
            reason = lesson.reason if lesson.reason in published_reason else ""
            public.append(replace(item, lesson=lesson.but(reason=reason)))
    return public, private


def unreleased(proposals: Sequence[Proposal], batches: Sequence[Batch]) -> list[Proposal]:
    """Those in private words, unless an earlier pull request has shown the same words."""
    published = _published(batches)
    return [
        each
        for each in proposals
        if (
            each.has_private_words
            or _is_private(each.lesson)
            or (each.kind in _FROM_SESSIONS and not each.lesson.quotes)
        )
        and not any(_repeats(each, earlier) for earlier in published)
    ]


def _published(batches: Sequence[Batch]) -> list[Proposal]:
    return [each.proposal for each in standing(batches) if each.batch.is_published]


def _repeats(new: Proposal, old: Proposal) -> bool:
    words, earlier = ((each.id, each.text, each.edit.new, each.edit.template) for each in (new, old))
    return words == earlier and new.lesson.reason in old.reason


def _in_public_words(lesson: Lesson) -> Lesson:
    return lesson.worded_from(each for each in lesson.quotes if not each.origin.private) or lesson


def _is_private(lesson: Lesson) -> bool:
    if not lesson.quotes:
        return not (lesson.recalled or lesson.facts)
    if any(each.rule and not each.origin.private for each in lesson.quotes):
        return _in_public_words(lesson) != lesson
    return any(each.origin.private for each in lesson.quotes)
