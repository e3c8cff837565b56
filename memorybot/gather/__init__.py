"""Turns digests into evidence, the one thing that distilling reads."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from memorybot.records import Digest, Evidence, Origin


def gather(digests: Iterable[Digest], until: datetime | None) -> list[Evidence]:
    """Oldest first, so that requests made from it stay the same as later evidence arrives."""
    # A script may repeat a headless run for ever, so it is no sighting.
    attended = [digest for digest in digests if digest.kind != "headless"]
    turns = (item for digest in attended for item in _turns(digest))
    found = {item.origin.id: item for item in (*turns, *_messages(attended))}
    current = (item for item in found.values() if until is None or item.origin.at <= until)
    return sorted(current, key=lambda item: (item.origin.at, item.origin.id))


def _name(digest: Digest) -> str:
    return f"{digest.agent} session {digest.session}"


def _turns(digest: Digest) -> Iterator[Evidence]:
    for turn in digest.turns:
        origin = Origin(
            id=turn.key,
            source=f"{_name(digest)}, line {turn.line}",
            sighting=digest.family,
            agent=digest.agent,
            speaker="human",
            at=turn.at,
        )
        yield Evidence(origin=origin, text=turn.text, context=turn.before)


def _messages(digests: list[Digest]) -> Iterator[Evidence]:
    """A message counts once, for the session that first wrote it, whoever amends or copies it later.

    An inferred link gives none: if the guess is wrong, the message and its real session would be two sightings.
    """
    links = [(each, digest) for digest in digests for each in digest.commits if each.basis != "inferred"]
    links.sort(key=lambda pair: (pair[0].at, -len(pair[0].became), pair[1].session))
    writers: dict[str, str] = {}
    for commit, digest in links:
        words = commit.message.partition("(cherry picked from commit")[0].strip()
        if not words or any(
            writers.get(name, digest.family) != digest.family for name in (commit.sha, words)
        ):
            continue
        for name in (commit.sha, words, *commit.became):
            writers.setdefault(name, digest.family)
        origin = Origin(
            id=commit.sha,
            source=f"commit {commit.sha[:10]}, from {_name(digest)}",
            sighting=digest.family,
            agent=digest.agent,
            speaker="agent",
            at=commit.at,
        )
        yield Evidence(origin=origin, text=commit.message)
