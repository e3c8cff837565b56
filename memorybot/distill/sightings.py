"""Counts the sessions in which something was seen, and makes a lesson of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

from memorybot.records import REPEATED, WINDOW, Action, Digest, Lesson, LessonKind, Origin, Quote, Turn
from memorybot.shell import CUT, Command
from memorybot.text import fingerprint

VERSION = re.compile(r"(?<!\d)\d+(?:\.\d+)+(?:-[a-z]+\.?\d*)?")
PLACEHOLDER = re.compile(r"<[a-z-]+>")

_LETTERS = {"-b": "branch", "-m": "message"}
_NAMES_IMAGE = ("-t", "--tag", "pull", "push", "tag")
_LEAD = re.compile(r"""["']?(?:[\w.-]+=|[\w./-]*[/:])|["']""")


def template(commands: Sequence[Command]) -> list[str]:
    """An option that only some of them have is left out."""
    shared = frozenset.intersection(*(each.switches for each in commands))
    rows = [_with_only(each, shared) for each in commands]
    if len({len(row) for row in rows}) > 1:
        return _merged(rows)
    words: list[str] = []
    for column in zip(*rows, strict=True):
        words.append(_generalised(column, words[-1] if words else ""))
    return words


def _with_only(command: Command, switches: frozenset[str]) -> list[str]:
    unwanted = command.switches - switches
    return [word for word in command.words if word.partition("=")[0] not in unwanted]


def _merged(rows: list[list[str]]) -> list[str]:
    words: list[str] = []
    for word in min(rows, key=len):
        if word != CUT and all(word in row for row in rows):
            words.append(word)
        elif not (words and PLACEHOLDER.fullmatch(words[-1])):
            words.append(_generalised([word, ""], words[-1] if words else ""))
    return words


def _generalised(column: Sequence[str], previous: str) -> str:
    if len(set(column)) == 1 and column[0] != CUT:
        return column[0]
    if len(versioned := {VERSION.sub("<version>", word) for word in column}) == 1 and CUT not in versioned:
        return versioned.pop()
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*column, strict=False))
    lead = found[0] if (found := _LEAD.match("".join(letters[0] for letters in alike))) else ""
    closing = lead[0] if lead.startswith(("'", '"')) else ""
    if lead.endswith("="):  # As in `--set image.tag=...`, where the key says more than the option.
        key = lead[:-1].removeprefix(closing).rpartition(".")[2]
        previous = key if key.startswith("-") else key.upper()
    elif lead.endswith(":") and previous in _NAMES_IMAGE:
        previous = "--tag"
    return f"{lead}<{_name(column, previous)}>{closing}"


def _name(column: Sequence[str], option: str) -> str:
    if option in _LETTERS:
        return _LETTERS[option]
    if re.fullmatch(r"--[a-z][a-z-]*|[A-Z][A-Z_]*", option):
        return option.strip("-_").lower().replace("_", "-")
    if all(word.isdecimal() for word in column):
        return "number"
    return "path" if all("/" in word or "." in word for word in column) else "name"


T_co = TypeVar("T_co", bound=Action | Turn, covariant=True)
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Sightings(Generic[T_co]):
    digest: Digest
    what: T_co

    def quote(self) -> Quote:
        digest, what = self.digest, self.what
        key = fingerprint(digest.session, what.line, what.text)
        origin = Origin.in_session(digest, "call", key, what.at, what.line)
        return Quote(text=what.text.partition(CUT)[0].strip(), origin=origin, explicit=False)


def sightings(seen: Iterable[Sightings[T_co]]) -> list[Sightings[T_co]]:
    """One for each family, oldest first, from the last 90 days that hold enough. Empty if none do."""
    ordered = sorted(seen, key=lambda each: (each.what.at, each.digest.session, each.what.line))
    start, families = len(ordered), Counter[str]()
    for end in range(len(ordered), REPEATED - 1, -1):
        last = ordered[end - 1]
        while start and last.what.at - ordered[start - 1].what.at <= WINDOW:
            start -= 1
            families[ordered[start].digest.family] += 1
        if len(families) >= REPEATED:
            first: dict[str, Sightings[T_co]] = {}
            for each in ordered[start:end]:
                first.setdefault(each.digest.family, each)
            return list(first.values())
        families -= Counter([last.digest.family])
    return []


def grouped(
    seen: Iterable[Sightings[T_co]], keys: Callable[[T_co], Iterable[Key]]
) -> dict[Key, list[Sightings[T_co]]]:
    groups: dict[Key, list[Sightings[T_co]]] = defaultdict(list)
    for each in seen:
        for key in keys(each.what):
            groups[key].append(each)
    return groups


def lesson(
    kind: LessonKind, signature: object, text: str, reason: str, seen: Sequence[Sightings[Action]]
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
