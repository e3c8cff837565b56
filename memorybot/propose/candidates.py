"""Which of the messages that may hold a lesson are shown to a person, who words each or passes it over."""

from collections.abc import Sequence

from memorybot.records import Batch, Dropped, Lesson
from memorybot.text import one_line

MOST_CANDIDATES = 10


def top_candidates(lessons: Sequence[Lesson], batches: Sequence[Batch]) -> list[Dropped]:
    best = unanswered(lessons, batches)[:MOST_CANDIDATES]
    return [Dropped(lesson=lesson, why="candidate", detail="") for lesson in best]


def unanswered(candidates: Sequence[Lesson], batches: Sequence[Batch]) -> list[Lesson]:
    """Return the candidates, best first, without a message that repeats, was passed over or backs a proposal."""
    answered = [lesson for lesson in candidates if lesson.is_passed]
    answered += (proposal.lesson for batch in batches for proposal in batch.proposals)
    seen = {name for lesson in answered for name in _names(lesson)}
    waiting = []
    for lesson in sorted(candidates, key=lambda lesson: (lesson.confidence, lesson.last_seen), reverse=True):
        if seen.isdisjoint(names := _names(lesson)):
            waiting.append(lesson)
            seen |= names
    return waiting


def _names(lesson: Lesson) -> set[str]:
    """Return its id, and its messages' ids and words: the same words may be typed in several sessions."""
    words = (one_line(quote.text).casefold() for quote in lesson.quotes)
    return {lesson.id, *(quote.origin.id for quote in lesson.quotes), *words}
