"""Counts the sessions in which something was seen, and makes a lesson of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from memorybot.records import REPEATED, WINDOW, Action, Digest, Lesson, LessonKind, Origin, Quote, Turn
from memorybot.shell import CUT
from memorybot.text import fingerprint

T_co = TypeVar("T_co", bound=Action | Turn, covariant=True)
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Seen(Generic[T_co]):
    digest: Digest
    what: T_co

    def quote(self) -> Quote:
        digest, what = self.digest, self.what
        key = fingerprint(digest.session, what.line, what.text)
        origin = Origin.in_session(digest, "call", key, what.at, what.line)
        return Quote(text=what.text.partition(CUT)[0].strip(), origin=origin, explicit=False)


def sightings(seen: Iterable[Seen[T_co]]) -> list[Seen[T_co]]:
    """One for each family, oldest first, from the last 90 days that hold enough. Empty if none do."""
    ordered = sorted(seen, key=lambda each: (each.what.at, each.digest.session, each.what.line))
    start, families = len(ordered), Counter[str]()
    for end in range(len(ordered), REPEATED - 1, -1):
        last = ordered[end - 1]
        while start and last.what.at - ordered[start - 1].what.at <= WINDOW:
            start -= 1
            families[ordered[start].digest.family] += 1
        if len(families) >= REPEATED:
            first: dict[str, Seen[T_co]] = {}
            for each in ordered[start:end]:
                first.setdefault(each.digest.family, each)
            return list(first.values())
        families -= Counter([last.digest.family])
    return []


def grouped(seen: Iterable[Seen[T_co]], keys: Callable[[T_co], Iterable[Key]]) -> dict[Key, list[Seen[T_co]]]:
    groups: dict[Key, list[Seen[T_co]]] = defaultdict(list)
    for each in seen:
        for key in keys(each.what):
            groups[key].append(each)
    return groups


def lesson(
    kind: LessonKind, signature: object, text: str, reason: str, seen: Sequence[Seen[Action]]
) -> Lesson:
    return Lesson(
        id=fingerprint(kind, signature, length=8),
        text=text,
        reason=reason,
        confidence=min(0.9, 0.3 + 0.1 * len(seen)),
        engine="builtin",
        quotes=tuple(each.quote() for each in seen),
        kind=kind,
    )
