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
    """`files` are narrower ones than the root's that the lesson may belong in, each with when it is loaded."""

    lesson: Lesson
    passages: Sequence[Passage]
    files: Mapping[str, str] = field(default_factory=dict)


class Engine(Protocol):
    """What an engine left `unanswered` counts as read only by its `variant`, so that another model gets it.

    A cap kept it from what is `unread`.
    """

    name: str
    variant: str
    unanswered: set[str]
    unread: set[str]

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """The evidence that may hold a lesson."""

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        """Lessons with their quotes, and no ids yet."""

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[LessonGroup]:
        """Each found lesson, in exactly one group."""

    def compare(self, comparisons: Sequence[Comparison]) -> Sequence[Verdict | None]:
        """One verdict for each, or None where a model gave none."""
