"""What an engine must do. Whatever it returns is checked by code afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from memorybot.records import Evidence, Lesson, Passage, Verdict


@dataclass(frozen=True)
class LessonGroup:
    """Lessons that state one rule, best wording first, and the stored lesson that they restate.

    `opposes` has the `rule` of each group that cannot be followed with it.
    """

    members: tuple[Lesson, ...]
    known: Lesson | None
    opposes: tuple[str, ...] = ()

    @property
    def rule(self) -> str:
        return (self.known or self.members[0]).text

    def joined_by(self, lesson: Lesson) -> "LessonGroup":
        return replace(self, members=(*self.members, lesson))


@dataclass(frozen=True)
class Comparison:
    """A lesson and the passages about its subject.

    `files` are narrower ones than the root's that the lesson may belong in, each with when it is loaded.
    """

    lesson: Lesson
    passages: Sequence[Passage]
    files: Mapping[str, str] = field(default_factory=dict)


class Engine(Protocol):
    """Turns evidence into lessons, and compares lessons with what is written.

    `unread` has the ids of the evidence that a cap kept it from. What it left `unanswered` counts as read only
    by its `variant`, so that another model gets it.
    """

    name: str
    variant: str
    unanswered: set[str]
    unread: set[str]

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """Return the evidence that may hold a lesson."""

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        """Return lessons with their quotes, and no ids yet."""

    def consolidate(self, new: Sequence[Lesson], known: Sequence[Lesson]) -> list[LessonGroup]:
        """Put each new lesson in exactly one group."""

    def compare(self, comparisons: Sequence[Comparison]) -> Sequence[Verdict | None]:
        """Return one verdict for each, or None where a model gave none."""
