"""Everything that a run may learn from, as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memorybot.config import Settings
from memorybot.gather import gather
from memorybot.git import Repository
from memorybot.github.connection import GitHub
from memorybot.records import Digest, Evidence, Origin


@dataclass(frozen=True)
class Scope:
    """`base` is the commit that proposals build on, and `until` is set by --as-of."""

    settings: Settings
    base: str
    now: datetime
    until: datetime | None
    bookmark: str


@dataclass(frozen=True)
class Gathered:
    """`bookmark` is to be saved with the lessons. `pulls` and `notes` count those that were read."""

    evidence: list[Evidence]
    bookmark: str
    pulls: int = 0
    notes: int = 0
    abandoned: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)

    def is_abandoned(self, origin: Origin) -> bool:
        return origin.sighting in self.abandoned


def gather_evidence(
    repository: Repository, github: GitHub | None, digests: Sequence[Digest], scope: Scope
) -> Gathered:
    return Gathered(gather(digests, scope.until), scope.bookmark)
