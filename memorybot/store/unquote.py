"""Takes erased sessions' quotes out of the lessons and batches that the store holds."""

from collections.abc import Collection, Iterable, Sequence

from memorybot.records import Batch, Lesson
from memorybot.store import Store
from memorybot.store.erasure import session_name


def unquoted(lesson: Lesson, names: Collection[str]) -> Lesson:
    return lesson.quoting(lambda origin: session_name(origin.sighting) not in names)


def quotes_any(lesson: Lesson, names: Collection[str]) -> bool:
    return any(session_name(each.origin.sighting) in names for each in (*lesson.quotes, *lesson.objections))


def without_forgotten(lessons: Iterable[Lesson], names: Collection[str]) -> list[Lesson]:
    """Each that quotes a forgotten session is worded from its other quotes, or else left out."""

    def rest_of(lesson: Lesson) -> Lesson | None:
        rest = unquoted(lesson, names)
        return lesson if rest == lesson else rest.worded_from(rest.quotes)

    return list(filter(None, map(rest_of, lessons)) if names else lessons)


def without_quotes(batch: Batch, names: Collection[str]) -> Batch:
    return batch.but(
        proposals=tuple(each.but(lesson=unquoted(each.lesson, names)) for each in batch.proposals)
    )


def erase_lessons(store: Store, names: Collection[str], keep: Collection[str]) -> None:
    """A lesson may be in the erased session's words, so it is learned afresh from the others.

    One that was proposed keeps its id, by which its decision is remembered.
    """
    changed: Sequence[Lesson] = [
        rest for lesson in store.memory.lessons() if (rest := unquoted(lesson, names)) != lesson
    ]
    store.memory.revise_lessons(
        kept=[each for each in changed if each.id in keep],
        undone=[each for each in changed if each.id not in keep],
    )
