"""Lessons that cannot both be followed. A change of mind is settled by date; a dispute is left to the reviewer."""

from collections.abc import Sequence

from memorybot.records import WINDOW, Dropped, Lesson, Quote
from memorybot.wording import opposite_rules, topics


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
