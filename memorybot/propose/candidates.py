"""Which of the messages that may hold a lesson are shown to a person, who words each or passes it over."""

from collections.abc import Sequence

from memorybot.records import Batch, Dropped, Lesson

MOST_CANDIDATES = 10


def top_candidates(lessons: Sequence[Lesson], batches: Sequence[Batch]) -> list[Dropped]:
    waiting = sorted((each for each in lessons if not each.is_passed), key=lambda each: -each.confidence)
    return [Dropped(lesson=each, why="candidate", detail="") for each in waiting[:MOST_CANDIDATES]]
