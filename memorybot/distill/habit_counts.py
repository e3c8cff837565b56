"""Counts the sessions in which agents showed a habit, and makes a lesson of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from memorybot.records import REPEATED, WINDOW, Action, Digest, Lesson, LessonKind, Origin, Quote, Turn
from memorybot.shell import CUT
from memorybot.text import fingerprint

Seen = TypeVar("Seen", bound=Action | Turn, covariant=True)
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Sighting(Generic[Seen]):
    """An action or a turn, and the session that it was seen in."""

    digest: Digest
    what: Seen

    @property
    def family(self) -> str:
        return self.digest.family

    def quote(self) -> Quote:
        digest, what = self.digest, self.what
        key = fingerprint(digest.session, what.line, what.text)
        origin = Origin.in_session(digest, "call", key, what.at, what.line)
        return Quote(text=what.text.partition(CUT)[0].strip(), origin=origin, explicit=False)


def recurring(sightings: Iterable[Sighting[Seen]]) -> list[Sighting[Seen]]:
    """Return each family's first sighting, from the latest `WINDOW` that has `REPEATED` families, if any has."""
    ordered = sorted(sightings, key=lambda seen: (seen.what.at, seen.digest.session, seen.what.line))
    start, families = len(ordered), Counter[str]()
    for end in range(len(ordered), REPEATED - 1, -1):
        last = ordered[end - 1]
        while start and last.what.at - ordered[start - 1].what.at <= WINDOW:
            start -= 1
            families[ordered[start].family] += 1
        if len(families) >= REPEATED:
            first: dict[str, Sighting[Seen]] = {}
            for sighting in ordered[start:end]:
                first.setdefault(sighting.family, sighting)
            return list(first.values())
        families -= Counter([last.family])
    return []


def grouped(
    sightings: Iterable[Sighting[Seen]], keys: Callable[[Seen], Iterable[Key]]
) -> dict[Key, list[Sighting[Seen]]]:
    """Group the sightings, each under every key that it has."""
    groups: dict[Key, list[Sighting[Seen]]] = defaultdict(list)
    for sighting in sightings:
        for key in keys(sighting.what):
            groups[key].append(sighting)
    return groups


def habit_lesson(
    kind: LessonKind, signature: object, text: str, reason: str, seen: Sequence[Sighting[Action]]
) -> Lesson:
    """Return a lesson whose id comes from the `signature`, and so stays the same as sightings are added."""
    return Lesson(
        id=fingerprint(kind, signature, length=8),
        text=text,
        reason=reason,
        confidence=min(0.9, 0.3 + 0.1 * len(seen)),
        engine="builtin",
        quotes=tuple(sighting.quote() for sighting in seen),
        kind=kind,
    )
