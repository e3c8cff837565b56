"""What an engine must do. Whatever it returns is checked by code afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from memorybot.records import Evidence, Lesson, Passage, Verdict


@dataclass(frozen=True)
class Group:
    """Lessons that state one rule, best wording first, and the stored lesson that they restate."""

    members: tuple[Lesson, ...]
    known: Lesson | None

    @property
    def rule(self) -> str:
        return (self.known or self.members[0]).text

    def joined_by(self, lesson: Lesson) -> "Group":
        return Group((*self.members, lesson), self.known)


@dataclass(frozen=True)
class Comparison:
    lesson: Lesson
    passages: Sequence[Passage]
    headings: Sequence[str]


class Engine(Protocol):
    name: str

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """The evidence that may hold a lesson."""

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        """Lessons with their quotes, and no ids yet."""

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        """Each found lesson, in exactly one group."""

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        """One verdict for each."""
