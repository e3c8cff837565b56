"""Turns digests into evidence, the one thing that distilling reads."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from memorybot.records import Digest, Evidence, Origin


def gather(digests: Iterable[Digest], until: datetime | None) -> list[Evidence]:
    """Oldest first, so that requests made from it stay the same as later evidence arrives."""
    found = {item.origin.id: item for digest in digests for item in _evidence(digest)}
    current = (item for item in found.values() if until is None or item.origin.at <= until)
    return sorted(current, key=lambda item: (item.origin.at, item.origin.id))


def _evidence(digest: Digest) -> Iterator[Evidence]:
    if digest.kind == "headless":  # A script may repeat such a run for ever, so it is no sighting.
        return
    session = f"{digest.agent} session {digest.session}"
    for turn in digest.turns:
        origin = Origin(
            id=turn.key,
            source=f"{session}, line {turn.line}",
            sighting=digest.family,
            agent=digest.agent,
            speaker="human",
            at=turn.at,
        )
        yield Evidence(origin=origin, text=turn.text, context=turn.before)
    for commit in digest.commits:
        origin = Origin(
            id=commit.sha,
            source=f"commit {commit.sha[:10]}, from {session}",
            sighting=digest.family,
            agent=digest.agent,
            speaker="agent",
            at=commit.at,
        )
        yield Evidence(origin=origin, text=commit.message)
